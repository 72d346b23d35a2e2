// Package relay forwards TCP connections, and breaks them on request in the ways that networks do.
package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"towline.io/towline/internal/slowlink"
)

// State is the condition of a link.
type State int

const (
	// Open forwards.
	Open State = iota
	// Cut resets every connection, old or new.
	Cut
	// Frozen accepts connections, forwards nothing and closes nothing. What was sent arrives once the link is Open.
	Frozen
	// Slow forwards at 64 kbit/s each way, with a round trip of 600 ms.
	Slow
)

// side is whom one of the relay's sockets faces.
type side int

const (
	clientSide side = iota + 1
	serverSide
	// abandoned faces a server that must not learn that its client is gone.
	abandoned
)

// Relay listens on loopback and takes its targets in turn, skipping those that refuse.
type Relay struct {
	listener net.Listener
	targets  []string
	turn     atomic.Uint32
	up, down atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond
	state   State
	conns   map[*net.TCPConn]side
}

// Start returns an Open relay, which runs until ctx ends.
func Start(ctx context.Context, targets ...string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, targets: targets, conns: map[*net.TCPConn]side{}}
	r.changed = sync.NewCond(&r.mu)
	context.AfterFunc(ctx, func() {
		listener.Close()
		r.Set(Cut)
	})
	go r.accept()
	return r, nil
}

// Address is where the relay listens.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Traffic is bytes of TCP payload. Up is from those who dialled.
type Traffic struct{ Up, Down int64 }

// Carried is the traffic so far, but for that of a Slow link.
func (r *Relay) Carried() Traffic { return Traffic{r.up.Load(), r.down.Load()} }

// Set changes the link's state.
func (r *Relay) Set(state State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = state
	if state == Cut {
		r.resetAll()
	}
	r.changed.Broadcast()
}

// HangUp resets every connection, and leaves the state as it is.
func (r *Relay) HangUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resetAll()
	r.changed.Broadcast()
}

// Abandon resets every connection for its client alone. The server's end stays open until the server closes it.
func (r *Relay) Abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn, faces := range r.conns {
		if faces == clientSide {
			reset(conn)
			delete(r.conns, conn)
		} else {
			r.conns[conn] = abandoned
		}
	}
	r.changed.Broadcast()
}

func (r *Relay) resetAll() {
	for conn := range r.conns {
		reset(conn)
	}
	clear(r.conns)
}

func (r *Relay) isSlow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state == Slow
}

func (r *Relay) isAbandoned(conn *net.TCPConn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.conns[conn] == abandoned
}

func (r *Relay) accept() {
	for {
		conn, err := r.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go r.serve(conn.(*net.TCPConn))
		}
	}
}

func (r *Relay) serve(client *net.TCPConn) {
	defer r.release(client)
	if !r.track(client, clientSide) || !r.passes(client) {
		return
	}
	server := r.dial()
	if server == nil {
		return
	}
	defer r.release(server)
	if !r.track(server, serverSide) {
		return
	}
	done := make(chan struct{}, 2)
	go func() { r.forward(server, client, &r.up); done <- struct{}{} }()
	go func() { r.forward(client, server, &r.down); done <- struct{}{} }()
	<-done
	if r.isAbandoned(server) {
		_, _ = io.Copy(io.Discard, server)
	}
}

func (r *Relay) dial() *net.TCPConn {
	turn := int(r.turn.Add(1))
	for i := range r.targets {
		if conn, err := net.Dial("tcp", r.targets[(turn+i)%len(r.targets)]); err == nil {
			return conn.(*net.TCPConn)
		}
	}
	return nil
}

func (r *Relay) forward(to, from *net.TCPConn, carried *atomic.Int64) {
	buffer := make([]byte, 16<<10)
	for {
		n, readErr := from.Read(buffer)
		// A frozen link holds back the end of a connection as it does data.
		if !r.passes(from) || readErr != nil {
			return
		}
		carried.Add(int64(n))
		if r.isSlow() {
			slowlink.Copy(gated{r, to}, io.MultiReader(bytes.NewReader(buffer[:n]), from), r.isSlow)
			r.passes(from)
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			r.passes(from)
			return
		}
	}
}

// gated is a connection whose writes wait out a freeze.
type gated struct {
	relay *Relay
	conn  *net.TCPConn
}

func (g gated) Write(p []byte) (int, error) {
	g.relay.passes(g.conn)
	return g.conn.Write(p)
}

// passes waits out a freeze, and reports whether the connection has escaped every cut.
func (r *Relay) passes(conn *net.TCPConn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		if _, alive := r.conns[conn]; !alive || r.state != Frozen {
			return alive
		}
		r.changed.Wait()
	}
}

func (r *Relay) track(conn *net.TCPConn, faces side) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state == Cut {
		reset(conn)
		return false
	}
	r.conns[conn] = faces
	return true
}

func (r *Relay) release(conn *net.TCPConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, conn)
	conn.Close()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails only on a connection that is closed already
	conn.Close()
}
