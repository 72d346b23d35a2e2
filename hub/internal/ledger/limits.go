package ledger

import (
	"errors"
	"fmt"
)

// MaxClusters is how many one app may select.
const MaxClusters = 20_000

const (
	// maxFootprint bounds the estimate of a decoded payload's memory. "{}," is three bytes of JSON and can be hundreds decoded.
	maxFootprint = 128 << 20
	itemBytes    = 256
	fieldBytes   = 64
	// maxWaves counts the implicit last one.
	maxWaves = 21
)

// checkExpansion refuses JSON that is too large, or would be once decoded. Encode and Decode share it, so that what
// is written can be read.
func checkExpansion(plain []byte) error {
	if len(plain) > maxDecodedBytes {
		return fmt.Errorf("its JSON is over the limit of %d MiB", maxDecodedBytes>>20)
	}
	values, fields, quoted := 0, 0, false
	for i := 0; i < len(plain); i++ {
		switch c := plain[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == ',' || c == '[' || c == '{':
			values++
		case c == ':':
			fields++
		}
	}
	if items := values - fields; items*itemBytes+fields*fieldBytes > maxFootprint {
		return fmt.Errorf("its %d list items and %d fields are over the limit of %d MiB in memory", items, fields, maxFootprint>>20)
	}
	return nil
}

// checkWaves refuses what the planner would use as an index.
func (r Rollout) checkWaves() error {
	valid := r.Passed >= 0 && r.Passed <= maxWaves
	for _, index := range r.Waves {
		valid = valid && index >= 0 && index < maxWaves
	}
	if !valid {
		return errors.New("it names a wave that no rollout can have")
	}
	return nil
}
