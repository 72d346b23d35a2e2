package sim

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"towline.io/towline/internal/slowlink"
)

var errCut = errors.New("the link is cut")

// line is one cluster's network path to the hub. It carries one connection at a time.
type line struct {
	mu     sync.Mutex
	fault  string
	thawed chan struct{} // nil unless frozen
	conn   *conn
	// offset is how far the cluster's clock is ahead.
	offset time.Duration
}

func (l *line) set(fault string, offset time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only a new connection is slowed, and only a handshake reads the clock.
	if (fault == cut || fault == slow || offset != l.offset) && l.conn != nil {
		_ = l.conn.Close()
	}
	l.fault, l.offset = fault, offset
	if fault == freeze && l.thawed == nil {
		l.thawed = make(chan struct{})
	} else if fault != freeze && l.thawed != nil {
		close(l.thawed)
		l.thawed = nil
		if c := l.conn; c != nil {
			go func() { _, _ = c.Write(nil) }()
		}
	}
}

func (l *line) now() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Add(l.offset)
}

// hangUp closes the connection, and allows the next.
func (l *line) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		_ = l.conn.Close()
	}
}

// abandon breaks the connection for the agent alone. The hub's end stays open until the hub closes it.
func (l *line) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.conn.abandoned.Store(true)
		_ = l.conn.SetReadDeadline(time.Now()) // fails only on a connection that is closed already
		l.conn = nil
	}
}

func (l *line) state() (fault string, thawed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault, l.thawed
}

// pass waits while the line is frozen. It reports false if stop comes first.
func (l *line) pass(stop <-chan struct{}) bool {
	for {
		_, thawed := l.state()
		if thawed == nil {
			return true
		}
		select {
		case <-thawed:
		case <-stop:
			return false
		}
	}
}

func (l *line) dial(ctx context.Context, address string) (net.Conn, error) {
	if !l.pass(ctx.Done()) {
		return nil, ctx.Err()
	}
	if fault, _ := l.state(); fault == cut {
		return nil, errCut
	}
	raw, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault == cut {
		return nil, errors.Join(errCut, raw.Close())
	}
	if l.fault == slow {
		raw = l.slowed(raw)
	}
	l.conn = &conn{Conn: raw, line: l, closed: make(chan struct{})}
	return l.conn, nil
}

func (l *line) slowed(raw net.Conn) net.Conn {
	near, far := net.Pipe()
	carry := func(to, from net.Conn) {
		defer raw.Close()
		defer far.Close()
		slowlink.Copy(to, from, func() bool {
			fault, _ := l.state()
			return fault == slow
		})
	}
	go carry(raw, far)
	go carry(far, raw)
	return near
}

// conn behaves like a socket whose packets are held up while its line is frozen: writes succeed, and nothing arrives.
type conn struct {
	net.Conn
	line    *line
	closed  chan struct{}
	closing sync.Once
	// abandoned keeps the end of the connection from the hub.
	abandoned atomic.Bool

	writing sync.Mutex
	unsent  []byte
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.abandoned.Load() || !c.line.pass(c.closed) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.abandoned.Load() {
		return 0, net.ErrClosed
	}
	if fault, _ := c.line.state(); fault == freeze {
		c.unsent = append(c.unsent, p...)
		return len(p), nil
	}
	if unsent := c.unsent; unsent != nil {
		c.unsent = nil
		if _, err := c.Conn.Write(unsent); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() (err error) {
	c.closing.Do(func() {
		close(c.closed)
		if !c.abandoned.Load() {
			err = c.Conn.Close()
			return
		}
		go func() {
			defer c.Conn.Close()
			_ = c.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, c.Conn)
		}()
	})
	return err
}
