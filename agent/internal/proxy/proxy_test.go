package proxy

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const hub = "hub.invalid:443"

var credentials = base64.StdEncoding.EncodeToString([]byte("agent:hunter2/@"))

// tunnel wants credentials, and plays a hub that echoes.
func tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.RequestURI != hub || r.Header.Get("Proxy-Authorization") != "Basic "+credentials {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	answer("HTTP/1.1 200 Connection established\r\n\r\n")(w, r)
}

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, text)
			_, _ = io.Copy(conn, conn)
		}
	}
}

func write(t *testing.T, d Dialer, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(d.Dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, scheme string, handler http.HandlerFunc) (Dialer, *httptest.Server) {
	d, server := Dialer{Dir: t.TempDir()}, httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	if scheme == "http" {
		server.Start()
	} else {
		server.StartTLS()
		write(t, d, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	}
	write(t, d, "url", fmt.Sprintf("%s://agent:hunter2%%2F%%40@%s\n", scheme, server.Listener.Addr()))
	return d, server
}

func refused(t *testing.T, d Dialer, want string) {
	t.Helper()
	_, err := d.Dial(t.Context(), hub)
	if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") || strings.Contains(text, credentials) {
		t.Errorf("want %q and no password, got %v", want, err)
	}
}

func TestTunnelOutlivesItsDial(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			d, _ := start(t, scheme, tunnel)
			ctx, cancel := context.WithCancel(t.Context())
			conn, err := d.Dial(ctx, hub)
			cancel()
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_, sendErr := io.WriteString(conn, "hello")
			if echo, err := io.ReadAll(io.LimitReader(conn, 5)); string(echo) != "hello" {
				t.Errorf("got %q: %v", echo, errors.Join(sendErr, err))
			}
		})
	}
}

func TestFilesAreReadAtEveryDial(t *testing.T) {
	d, server := start(t, "https", tunnel)
	write(t, d, "url", "https://agent:hunter2-old@"+server.Listener.Addr().String())
	refused(t, d, "407 Proxy Authentication Required")
	write(t, d, "ca.crt", "no certificate")
	refused(t, d, "no PEM certificate")
	if err := os.Remove(filepath.Join(d.Dir, "ca.crt")); err != nil {
		t.Fatal(err)
	}
	refused(t, d, "failed to verify certificate")
	write(t, d, "url", "https://agent:hunter2/@"+server.Listener.Addr().String())
	refused(t, d, "percent-encode")
}

func TestNothingThatTheProxySaysIsRepeated(t *testing.T) {
	for text, want := range map[string]string{
		"HTTP/1.1 403 not for hunter2\r\n\r\n":                     "403 Forbidden",
		"echo " + credentials + "\r\n\r\n":                         "not HTTP",
		"HTTP/1.1 200 OK\r\nLong: " + strings.Repeat("x", 128<<10): "too long",
	} {
		d, _ := start(t, "http", answer(text))
		refused(t, d, want)
	}
}

func TestSilentProxyIsLeftWhenTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	d, _ := start(t, "http", func(w http.ResponseWriter, r *http.Request) {
		cancel()
		answer("")(w, r)
	})
	if _, err := d.Dial(ctx, hub); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
