// Package answer holds the answers to FleetInspections, and the form in which they travel.
package answer

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// MaxBytes bounds an encoded answer.
	MaxBytes = 384 << 10
	// maxJSONBytes bounds a decoded one, since a cluster could send any bytes.
	maxJSONBytes = 16 << 20
	// MaxMessageBytes bounds the reason why there is no answer.
	MaxMessageBytes = 2048
	// Timeout is how long an answer may take.
	Timeout = 20 * time.Second
)

// ErrTooLarge is an answer that does not fit.
var ErrTooLarge = errors.New("the answer is too large: the limit is 16 MiB, and 384 KiB once compressed")

// Encode packs an answer.
func Encode(answer any) ([]byte, error) {
	text, err := json.Marshal(answer)
	if err != nil {
		return nil, fmt.Errorf("encode the answer: %w", err)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text) // a buffer cannot fail
	_ = w.Close()
	if len(text) > maxJSONBytes || packed.Len() > MaxBytes {
		return nil, ErrTooLarge
	}
	return packed.Bytes(), nil
}

// Decode unpacks an answer.
func Decode(data []byte, into any) error {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, maxJSONBytes)).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	return nil
}
