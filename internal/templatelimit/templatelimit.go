// Package templatelimit holds the limits that the hub enforces on a template and the CLI checks beforehand.
package templatelimit

// The limits, as docs/limits.md lists them.
const (
	// Bytes bounds the template with its overrides, any one value, and the result.
	Bytes = 256 << 10
	// Depth bounds the nesting of objects and lists.
	Depth = 32
	// Dollars bounds the variables of one value before it is parsed, which takes time in their square.
	Dollars = 2000
	// Arguments bounds those of one function.
	Arguments = 64
)
