package pin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/net/http/httpproxy"

	"towline.io/towline/internal/proxyurl"
)

const maxRedirects = 5

// site sends the requests of one look-up. Credentials, the client certificate and insecure hold for its own host alone.
type site struct {
	access
	scheme, host  string
	authorization string
	trust         trust

	mu         sync.Mutex
	transports map[string]*http.Transport // by host
}

// newSite returns a transport that retries, and whose connections close when ctx ends.
func newSite(ctx context.Context, s *site) http.RoundTripper {
	s.transports = map[string]*http.Transport{}
	context.AfterFunc(ctx, s.close)
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		RetryMax:   2, RetryWaitMin: 100 * time.Millisecond, RetryWaitMax: 300 * time.Millisecond,
		Backoff: retryablehttp.LinearJitterBackoff, CheckRetry: worthRetrying, ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// worthRetrying leaves a server that asks for fewer requests alone until the next poll.
func worthRetrying(ctx context.Context, response *http.Response, err error) (bool, error) {
	if isFault(err) || err == nil && response.StatusCode == http.StatusTooManyRequests {
		return false, nil
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

func (s *site) owns(u *url.URL) bool {
	return strings.EqualFold(strings.TrimSuffix(u.Host, ":443"), strings.TrimSuffix(s.host, ":443"))
}

// RoundTrip sees every request, including those that a redirect or a registry's challenge leads to.
func (s *site) RoundTrip(request *http.Request) (*http.Response, error) {
	own := s.owns(request.URL)
	if request.URL.Scheme != "https" && (!own || request.URL.Scheme != s.scheme) {
		return nil, errNotHTTPS
	}
	request = request.Clone(request.Context())
	request.Header.Del("Referer") // it would show another host the query, which may be a token
	if own && s.authorization != "" {
		request.Header.Set("Authorization", s.authorization)
	} else if !own && request.Response != nil {
		request.Header.Del("Authorization") // net/http keeps it for another port or a subdomain
	}
	transport, err := s.transport(request.URL)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{&bounded{Reader: response.Body}, response.Body}
	return response, nil
}

const errNotHTTPS = fault("the server sent the hub on to an address that is not HTTPS")

func (s *site) transport(u *url.URL) (*http.Transport, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.transports[u.Host]; t != nil {
		return t, nil
	}
	config, err := s.tlsConfig(u)
	if err != nil {
		return nil, err
	}
	t := &http.Transport{
		TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, MaxResponseHeaderBytes: 1 << 20,
		TLSHandshakeTimeout: lookupTimeout, IdleConnTimeout: lookupTimeout,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return faultf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
			}
			return nil
		},
	}
	if s.proxy != "" {
		if _, err := proxyurl.Parse(s.proxy); err != nil && !strings.HasPrefix(s.proxy, "socks5") {
			return nil, fault(err.Error())
		}
		proxyFor := (&httpproxy.Config{HTTPProxy: s.proxy, HTTPSProxy: s.proxy, NoProxy: s.noProxy}).ProxyFunc()
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	}
	s.transports[u.Host] = t
	return t, nil
}

func (s *site) tlsConfig(u *url.URL) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: s.insecure && s.owns(u)} //nolint:gosec // the administrator's choice
	if bundle := s.trust.certificates[u.Hostname()]; bundle != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(bundle, "\ufeff"))) {
			return nil, fault("the server's entry in the hub's " + certificatesName + " has no PEM certificate")
		}
	}
	if s.clientCert != "" && s.owns(u) {
		pair, err := tls.X509KeyPair([]byte(s.clientCert), []byte(s.clientKey))
		if err != nil {
			return nil, fault("tlsClientCertData and tlsClientCertKey in the repository's Secret are not a PEM certificate and its key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s *site) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.transports {
		t.CloseIdleConnections()
	}
}

// fetch returns the body of a successful answer.
func (s *site) fetch(ctx context.Context, method, path, query string) ([]byte, error) {
	address := url.URL{Scheme: s.scheme, Host: s.host, Path: path, RawQuery: query}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return nil, errAddress
	}
	request.Header.Set("User-Agent", "git/towline-hub") // some Git servers tell clients from browsers by this prefix
	response, err := (&http.Client{Transport: newSite(ctx, s), CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return faultf("the server redirected the hub more than %d times", maxRedirects)
		}
		return nil
	}}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		return nil, statusFault(response.StatusCode)
	}
	return io.ReadAll(response.Body)
}

func (c *client) site(trusted trust, authorization string) *site {
	return &site{access: c.access, scheme: c.scheme, host: c.host, authorization: authorization, trust: trusted}
}

func basicAuth(username, password string) string {
	if username == "" && password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}
