package sim

import (
	"context"
	"errors"
	"net"
	"sync"
)

// The faults that a line can have.
const (
	cut    = "cut"
	freeze = "freeze"
)

var errCut = errors.New("the link is cut")

// line is one cluster's network path to the hub. It carries one connection at a time.
type line struct {
	mu     sync.Mutex
	fault  string
	thawed chan struct{} // nil unless frozen
	conn   *conn
}

func (l *line) set(fault string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fault == l.fault {
		return
	}
	l.fault = fault
	if fault == cut && l.conn != nil {
		_ = l.conn.Close()
	}
	if fault == freeze {
		l.thawed = make(chan struct{})
	} else if l.thawed != nil {
		close(l.thawed)
		l.thawed = nil
		if c := l.conn; c != nil {
			go func() { _, _ = c.Write(nil) }()
		}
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
	l.conn = &conn{Conn: raw, line: l, closed: make(chan struct{})}
	return l.conn, nil
}

// conn behaves like a socket whose packets are held up while its line is frozen: writes succeed, and nothing arrives.
type conn struct {
	net.Conn
	line    *line
	closed  chan struct{}
	closing sync.Once

	writing sync.Mutex
	unsent  []byte
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.line.pass(c.closed) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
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

func (c *conn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
