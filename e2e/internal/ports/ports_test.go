package ports

import (
	"net"
	"testing"
)

func TestPoolsNeverShareAPort(t *testing.T) {
	pools := make([]Pool, 3)
	seen := map[int]bool{}
	for round := range 2 {
		for i := range pools {
			defer pools[i].Close()
			taken, err := pools[i].Take(blockSize - round)
			if err != nil {
				t.Fatal(err)
			}
			for _, port := range taken {
				if seen[port] || port >= end {
					t.Fatalf("port %d is ephemeral or was given twice", port)
				}
				seen[port] = true
			}
		}
	}
}

func TestPortInUseIsSkipped(t *testing.T) {
	var pool Pool
	defer pool.Close()
	taken, err := pool.Take(1)
	if err != nil {
		t.Fatal(err)
	}
	busy := taken[0] + 1
	if listener, err := net.Listen("tcp", Address(busy)); err == nil { // if not, it is in use already
		defer listener.Close()
	}
	if taken, err = pool.Take(1); err != nil || taken[0] == busy {
		t.Fatalf("took %v, %v; port %d is in use", taken, err, busy)
	}
}
