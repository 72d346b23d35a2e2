// Package wire holds the timings and limits that both ends of the stream must agree on.
package wire

import (
	"strings"
	"time"
)

// The protocol versions that this build speaks.
const (
	MinProtocol = 1
	MaxProtocol = 1
)

const (
	// HeartbeatInterval is how often an agent proves that the link works.
	HeartbeatInterval = 10 * time.Second
	// StaleAfter is the silence after which either end calls the other stale. It leaves two of the promised
	// 30 seconds for saying so.
	StaleAfter = 28 * time.Second
)

const (
	// MaxMessageBytes is the largest message that either end accepts, once decompressed.
	MaxMessageBytes = 4 << 20
	// BatchBytes is where a sender starts a new message, so that a slow link still shows life well within StaleAfter.
	BatchBytes = 32 << 10
	// WindowBytes is the flow-control window. A fixed one turns off gRPC's bandwidth probes, which would
	// triple the traffic of an idle link.
	WindowBytes = 256 << 10
	// MaxApps is how many apps one cluster may hold.
	MaxApps = 2000
	// MaxTextBytes is the longest message in a status.
	MaxTextBytes = 512
)

// Clip makes text fit a status or a protobuf string: valid UTF-8 of at most limit bytes.
func Clip(text string, limit int) string {
	const ellipsis = "…"
	if len(text) > limit {
		text = text[:limit-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}
