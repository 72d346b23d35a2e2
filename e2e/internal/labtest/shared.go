package labtest

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Shared is a lab that serves many tests. It starts when the first of them needs it.
//
// A top-level test calls one of Join, Borrow and Own, once, in place of t.Parallel, and undoes its faults by its end.
type Shared struct {
	lab   Lab
	start func() error
	// idle holds the real spokes that no test has borrowed.
	idle chan *Cluster
	// seats holds a token for each guest that is running.
	seats chan struct{}
	// guests counts the tests that joined or borrowed. Owners wait for them all, then take turns.
	guests sync.WaitGroup
	owner  sync.Mutex
	// littered saves later owners a wait that has failed once.
	littered bool
}

// seatsPerCore bounds a lab's running guests. All at once, they starve its API server until requests time out.
const seatsPerCore = 5

// Share describes a lab by the flags of `up`. Pass it to Main.
func Share(flags ...string) *Shared {
	s := &Shared{seats: make(chan struct{}, seatsPerCore*runtime.GOMAXPROCS(0))}
	s.start = sync.OnceValue(func() error {
		var output strings.Builder
		if err := s.lab.up(&output, flags); err != nil {
			return fmt.Errorf("%w\n%s", err, &output)
		}
		s.idle = make(chan *Cluster, len(s.lab.Spokes))
		for _, spoke := range s.lab.Spokes {
			s.idle <- spoke
		}
		return nil
	})
	return s
}

// Main runs a package's tests and stops its labs. Call it from TestMain. If a test fails, the labs' folders are kept.
func Main(m *testing.M, labs ...*Shared) {
	flag.Parse()
	// Tests wait for a lab or for each other, and would deadlock if waiting used up the places.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		panic(err)
	}
	code := m.Run()
	keep := code != 0
	for _, s := range labs {
		if err := s.lab.down(os.Stderr, keep); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Join runs a test that disturbs no other.
func (s *Shared) Join(t *testing.T) *Lab {
	t.Helper()
	s.guests.Add(1) // before t.Parallel, so every guest is counted by the time that an owner runs
	t.Cleanup(s.guests.Done)
	t.Parallel()
	s.seats <- struct{}{}
	t.Cleanup(func() { <-s.seats })
	return s.running(t)
}

// Borrow runs a test that disturbs one real spoke, which no other borrower has meanwhile.
func (s *Shared) Borrow(t *testing.T) (*Lab, *Cluster) {
	t.Helper()
	l := s.Join(t)
	spoke := <-s.idle
	t.Cleanup(func() { s.idle <- spoke })
	return l, spoke
}

// Own runs a test alone in the lab: after all that joined or borrowed, and once every earlier test's apps are gone.
func (s *Shared) Own(t *testing.T) *Lab {
	t.Helper()
	t.Parallel()
	s.guests.Wait()
	s.owner.Lock()
	t.Cleanup(s.owner.Unlock)
	l := s.running(t)
	if s.littered {
		t.Fatal("earlier tests have left objects on the hub")
	}
	s.littered = true
	Eventually(t, func() error {
		left := l.Hub.Kubectl(t, "get", "fleetapplications,fleetrollouts,fleetinspections", "--all-namespaces", "--output=name")
		if left.Code != 0 || left.Stdout != "" {
			return fmt.Errorf("earlier tests have left:\n%s%s", left.Stdout, left.Stderr)
		}
		return nil
	})
	s.littered = false
	return l
}

func (s *Shared) running(t *testing.T) *Lab {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
	return &s.lab
}
