// Package ports finds TCP ports for programs that cannot be handed a listener.
//
// Asking the kernel for a port and closing it again is a race with every outgoing connection. So ports come from
// below the ephemeral range, in blocks, and a pool claims a block by listening on its first port until it closes.
package ports

import (
	"errors"
	"net"
	"strconv"
	"sync"
)

const (
	first     = 20000
	end       = 32768 // Linux's ephemeral range starts here, and that of macOS later
	blockSize = 32
)

// Pool hands out ports that no other Pool on this machine has. The zero value is ready.
type Pool struct {
	mu          sync.Mutex
	claims      []net.Listener
	next, limit int
}

// Take returns n ports that nothing listens on.
func (p *Pool) Take(n int) ([]int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var taken []int
	for len(taken) < n {
		if p.next == p.limit {
			if err := p.claimBlock(); err != nil {
				return nil, err
			}
		}
		if probe, err := net.Listen("tcp", Address(p.next)); err == nil {
			probe.Close()
			taken = append(taken, p.next)
		}
		p.next++
	}
	return taken, nil
}

func (p *Pool) claimBlock() error {
	for start := max(first, p.limit); start+blockSize <= end; start += blockSize {
		if claim, err := net.Listen("tcp", Address(start)); err == nil {
			p.claims = append(p.claims, claim)
			p.next, p.limit = start+1, start+blockSize
			return nil
		}
	}
	return errors.New("no free ports on loopback; stop another lab or ask for fewer spokes")
}

// Close lets other pools have the ports.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, claim := range p.claims {
		claim.Close()
	}
}

// Address returns a port's address on loopback.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
