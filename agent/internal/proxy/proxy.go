// Package proxy reaches the hub through an HTTP or HTTPS proxy. gRPC's own dialer cannot speak TLS to a proxy, and
// takes its address from the environment, where it would also divert requests to the cluster's API server.
package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"towline.io/towline/internal/proxyurl"
)

const maxAnswerBytes = 64 << 10

// Dialer opens tunnels. Its errors hold no credential, and no text that the proxy sent, which might echo one.
type Dialer struct {
	// Dir holds the file url and optionally ca.crt. They are read at every dial, so a new password needs no restart.
	Dir string
}

// Dial returns a connection to a host:port, which the proxy resolves.
func (d Dialer) Dial(ctx context.Context, address string) (net.Conn, error) {
	text, err := os.ReadFile(filepath.Join(d.Dir, "url"))
	if err != nil {
		return nil, fmt.Errorf("read the proxy's URL: %w", err)
	}
	proxy, err := proxyurl.Parse(string(text))
	if err != nil {
		return nil, err
	}
	return d.tunnel(ctx, proxy, address)
}

// Through returns a connection to address through the plain HTTP proxy at via. Both are a host:port.
func Through(ctx context.Context, via, address string) (net.Conn, error) {
	return Dialer{}.tunnel(ctx, &url.URL{Scheme: "http", Host: via}, address)
}

func (d Dialer) tunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	conn, err := d.open(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("reach the proxy %s: %w", proxy.Host, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = connect(conn, address, proxy.User)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("tunnel to %s through the proxy %s: %w", address, proxy.Host, err)
	}
	return conn, nil
}

func (d Dialer) open(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	if proxy.Scheme == "http" {
		return new(net.Dialer).DialContext(ctx, "tcp", proxy.Host)
	}
	roots, err := d.roots()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}).DialContext(ctx, "tcp", proxy.Host)
}

// roots are the public CAs and those in ca.crt. They vouch for the proxy alone, never for the hub.
func (d Dialer) roots() (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(d.Dir, "ca.crt")
	switch bundle, err := os.ReadFile(file); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !roots.AppendCertsFromPEM(bundle):
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

func connect(conn net.Conn, address string, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	request.Header.Set("User-Agent", "towline-agent")
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The buffer takes nothing from the tunnel, since in TLS and HTTP the client speaks first.
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswerBytes)), request) //nolint:bodyclose // the body is the tunnel
	if broken, ok := errors.AsType[*net.OpError](err); ok {
		return broken
	}
	switch {
	case err != nil:
		return errors.New("its answer is missing, too long or not HTTP; check the scheme and port of its URL")
	case answer.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}
