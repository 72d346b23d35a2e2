package pin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// fault is an error in this package's own words, with no credential and nothing that a server sent.
type fault string

func (f fault) Error() string { return string(f) }

func faultf(format string, args ...any) fault { return fault(fmt.Sprintf(format, args...)) }

// explain replaces an error with a fault. Libraries quote URLs and response bodies, and the port of each connection
// would rewrite an app's status at every poll.
func explain(ctx context.Context, err error) fault {
	if known, ok := errors.AsType[fault](err); ok {
		return known
	}
	if refused, ok := errors.AsType[*transport.Error](err); ok {
		return statusFault(refused.StatusCode)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateFault(err)
	}
	peer := "the server"
	network, _ := errors.AsType[*net.OpError](err)
	if network != nil && (network.Op == "proxyconnect" || strings.HasPrefix(network.Op, "socks")) {
		peer = "the proxy"
	}
	_, unnamed := errors.AsType[*net.DNSError](err)
	errno, system := errors.AsType[syscall.Errno](err)
	switch {
	case unnamed:
		return faultf("the hub cannot find %s in DNS", peer)
	case ctx.Err() != nil:
		return faultf("%s did not answer within %s", peer, lookupTimeout)
	case network != nil && network.Op == "remote error":
		return faultf("%s refused the TLS handshake (%v); it may want a client certificate", peer, network.Err)
	case system:
		return faultf("the connection to %s failed: %v", peer, errno)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return faultf("%s closed the connection early", peer)
	}
	return faultf("the hub did not understand %s; check the URL's scheme and port, and any proxy", peer)
}

func certificateFault(err error) fault {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the server's certificate is for another name"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the server's certificate has expired, or is not valid yet"
	}
	return "the server's certificate is not trusted; add its CA to the hub's " + certificatesName
}

func statusFault(code int) fault {
	advice := ""
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check the repository's Secret in the hub's Argo CD namespace"
	case http.StatusNotFound:
		advice = "; it does not exist, or is hidden from the hub's credentials"
	}
	return faultf("the server answered %d %s%s", code, http.StatusText(code), advice)
}

// maxResponseBytes bounds a list of refs or tags, and an index of charts, after decompression.
const maxResponseBytes = 64 << 20

// bounded fails where io.LimitReader would end, since half a list names the wrong version.
type bounded struct {
	io.Reader
	read int
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.read += n; b.read > maxResponseBytes {
		return 0, faultf("the server's answer is larger than %d MiB, which is the limit", maxResponseBytes>>20)
	}
	return n, err
}

func isFault(err error) bool {
	_, ok := errors.AsType[fault](err)
	return ok
}
