// Package manifests gives programs the files that install Towline.
package manifests

import "embed"

// CRDs holds Towline's CustomResourceDefinitions, under chart/crds.
//
//go:embed chart/crds/*.yaml
var CRDs embed.FS
