// Package manifests gives programs the files that install Towline.
package manifests

import "embed"

// Chart holds the Helm chart under chart, with the CustomResourceDefinitions under chart/crds.
//
//go:embed all:chart
var Chart embed.FS

// Defaults is the chart as it renders with its default values, without the CustomResourceDefinitions.
//
//go:embed kustomize/kubernetes/towline.yaml
var Defaults string
