package check

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	requestIDHeader = "X-Request-Id"
	retries         = 2
	maxHeaderBytes  = 64 << 10
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// A call is one GET request, across its retries.
type call struct {
	id             string
	timeout, pause time.Duration

	attempts int
	// latency is the last attempt's, up to the answer's header.
	latency time.Duration
}

// send makes a new connection, so that an old Pod cannot answer for a new one. Its errors hold nothing that the server sent.
func (c *call) send(ctx context.Context, dial dialFunc, config *tls.Config, target *url.URL, header http.Header) (*http.Response, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	header.Set(requestIDHeader, c.id)
	header.Set("User-Agent", "towline-agent")
	request.Header = header

	transport := &http.Transport{ // with no Proxy, whatever the environment says
		// The transport would let a dial outlive its request.
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, dialError{err}
			}
			return conn, nil
		},
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    c.timeout,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	var began time.Time
	client := &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:       retries,
		RetryWaitMin:   c.pause,
		RetryWaitMax:   c.timeout,
		Backoff:        retryablehttp.DefaultBackoff,
		RequestLogHook: func(retryablehttp.Logger, *http.Request, int) { c.attempts, began = c.attempts+1, time.Now() },
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			c.latency = time.Since(began)
			return ctx.Err() == nil && connectionFailed(err), nil
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return response, nil
}

// receipt is empty if nothing was tried.
func (c *call) receipt() string {
	if c.attempts == 0 {
		return ""
	}
	attempt := ""
	if c.attempts > 1 {
		attempt = fmt.Sprintf(", attempt %d", c.attempts)
	}
	return fmt.Sprintf(" (%dms%s, request id %s)", c.latency.Milliseconds(), attempt, c.id)
}

type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// forbidden is an address that a check may not reach, however often it tries.
type forbidden string

func (f forbidden) Error() string { return string(f) }

func connectionFailed(err error) bool {
	_, dialing := errors.AsType[dialError](err)
	_, final := errors.AsType[forbidden](err)
	return dialing && !final || dropped(err)
}

func dropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// explain uses its own words: net/http quotes what it could not parse, and net names ports that differ at every run.
func (c *call) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", c.timeout)
	}
	if reason, ok := errors.AsType[forbidden](err); ok {
		return reason
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return fmt.Errorf("the cluster's DNS has no address for %s", dns.Name)
		}
		return fmt.Errorf("the cluster's DNS failed to look up %s", dns.Name)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted
	}
	if dropped(err) {
		return errors.New("the connection was closed without an answer")
	}
	if dial, ok := errors.AsType[dialError](err); ok {
		return fmt.Errorf("cannot connect: %w", dial.error)
	}
	return errors.New("the answer is not valid HTTP; check the port, and whether it expects TLS")
}
