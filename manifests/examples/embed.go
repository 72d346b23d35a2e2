// Package examples holds the example manifests, so that the demo and the benchmarks ship the files that people copy.
package examples

import "embed"

// Orders is orders.yaml, for the hub, and the folder orders, for Git.
//
//go:embed orders.yaml orders
var Orders embed.FS
