package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// receiptsSince returns, for each order or supply that a simulated spoke got after a moment, how long after it that was.
func (r *rig) receiptsSince(from time.Time) ([]time.Duration, error) {
	time.Sleep(500 * time.Millisecond) // the simulator writes its log every 100 ms
	log, err := os.ReadFile(r.path("logs/sim-receipts.log"))
	if err != nil {
		return nil, err
	}
	return receiptsSince(string(log), from)
}

func receiptsSince(log string, from time.Time) (delays []time.Duration, err error) {
	for line := range strings.Lines(log) {
		if !strings.HasSuffix(line, "\n") {
			break // it is still being written
		}
		field, _, _ := strings.Cut(line, " ")
		nanoseconds, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the simulator's receipts: %w", err)
		}
		if delay := time.Unix(0, nanoseconds).Sub(from); delay >= 0 {
			delays = append(delays, delay)
		}
	}
	return delays, nil
}
