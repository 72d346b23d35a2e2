package labtest

import (
	"testing"
	"time"
)

const (
	// Patience is generous because it only bounds a failure: no test measures speed.
	Patience = 3 * time.Minute
	interval = 300 * time.Millisecond
)

// Eventually fails the test unless check comes to return nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(interval)
	}
}

// Consistently fails the test if check returns an error at any time during the period, or at its end.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	began := time.Now()
	for {
		elapsed := time.Since(began)
		if err := check(); err != nil {
			t.Fatalf("after %s of %s: %v", elapsed.Round(time.Millisecond), period, err)
		}
		if elapsed >= period {
			return
		}
		time.Sleep(interval)
	}
}
