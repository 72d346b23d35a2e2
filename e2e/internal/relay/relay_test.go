package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// server greets each connection with its name, then echoes.
func server(t *testing.T, name string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, name)
				_, _ = io.CopyN(conn, conn, 2)
			}()
		}
	}()
	return listener
}

func start(t *testing.T, targets ...string) *Relay {
	t.Helper()
	r, err := Start(t.Context(), targets...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func dial(t *testing.T, r *Relay) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", r.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func read(conn net.Conn, patience time.Duration) (string, error) {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	b := make([]byte, 1)
	n, err := conn.Read(b)
	return string(b[:n]), err
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if got, err := read(conn, time.Minute); got != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := read(conn, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q, %v; want a closed connection", got, err)
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := read(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q, %v; want silence", got, err)
	}
}

func TestCutClosesAndRefuses(t *testing.T) {
	r := start(t, server(t, "a").Addr().String())
	old := dial(t, r)
	expect(t, old, "a")

	r.Set(Cut)
	expectClosed(t, old)
	if conn, err := net.Dial("tcp", r.Address()); err == nil {
		expectClosed(t, conn)
		conn.Close()
	}

	r.Set(Open)
	expect(t, dial(t, r), "a")
}

func TestFreezeHoldsDataAndClosesUntilHealed(t *testing.T) {
	r := start(t, server(t, "a").Addr().String())
	old := dial(t, r)
	expect(t, old, "a")

	r.Set(Frozen)
	fresh := dial(t, r)
	if _, err := io.WriteString(old, "xy"); err != nil {
		t.Fatal(err)
	}
	expectSilence(t, old)
	expectSilence(t, fresh)

	r.Set(Open)
	expect(t, fresh, "a")
	expect(t, old, "x")
	expect(t, old, "y")
	expectClosed(t, old)
}

func TestFreezeHidesThatThePeerClosed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	r := start(t, listener.Addr().String())
	conn := dial(t, r)
	peer, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}

	r.Set(Frozen)
	peer.Close()
	expectSilence(t, conn)
	r.Set(Cut)
	expectClosed(t, conn)
}

func TestTargetsTakeTurnsAndDeadOnesAreSkipped(t *testing.T) {
	a, b := server(t, "a"), server(t, "b")
	r := start(t, a.Addr().String(), b.Addr().String())
	for _, want := range []string{"b", "a", "b"} {
		expect(t, dial(t, r), want)
	}
	a.Close()
	for range 2 {
		expect(t, dial(t, r), "b")
	}
}

// pair returns both ends of one connection through a relay.
func pair(t *testing.T) (r *Relay, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	r = start(t, listener.Addr().String())
	client = dial(t, r)
	if server, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	_, _ = io.WriteString(server, "a")
	expect(t, client, "a")
	return r, client, server
}

func TestAbandonClosesOnlyTheClient(t *testing.T) {
	r, client, server := pair(t)
	r.Abandon()
	expectClosed(t, client)
	_, _ = io.WriteString(server, "b")
	expectSilence(t, server)
	r.HangUp()
	expectClosed(t, server)
}

func TestSlowDelaysAnOpenConnection(t *testing.T) {
	r, client, server := pair(t)
	r.Set(Slow)
	began := time.Now()
	_, _ = io.WriteString(client, "b")
	expect(t, server, "b")
	_, _ = io.WriteString(server, "c")
	expect(t, client, "c")
	if took := time.Since(began); took < 600*time.Millisecond {
		t.Errorf("the round trip took %s", took)
	}

	r.Set(Frozen)
	_, _ = io.WriteString(server, "d")
	expectSilence(t, client)
	r.Set(Open)
	expect(t, client, "d")
}
