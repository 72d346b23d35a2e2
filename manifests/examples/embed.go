// Package examples holds the example manifests, so that the demo and the benchmarks ship the files that people copy.
package examples

import "embed"

// Orders is orders.yaml, for the hub, and the folder orders, for Git.
//
//go:embed orders.yaml orders
var Orders embed.FS

// Canary is canary.yaml, for the hub, and the folder payments, for Git.
//
//go:embed canary.yaml payments
var Canary embed.FS
