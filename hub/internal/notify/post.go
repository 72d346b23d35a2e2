package notify

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"towline.io/towline/internal/version"
)

const (
	retries        = 3
	attemptTimeout = 10 * time.Second
	// deliveryTimeout also bounds what a Retry-After header can ask for.
	deliveryTimeout = time.Minute
)

func newHTTPClient() *retryablehttp.Client {
	c := retryablehttp.NewClient()
	// The library's own log lines and errors hold the URL, which is a credential.
	c.Logger, c.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	c.RetryMax = retries
	c.HTTPClient.Timeout = attemptTimeout
	c.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// post returns errors that hold no part of the URL, and none of the answer but its status code.
func (n *Notifier) post(ctx context.Context, url string, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "towline-hub/"+version.String())
	response, err := n.http.Do(request)
	if response != nil {
		defer response.Body.Close()
	}
	switch {
	case err != nil:
		return withoutAddress(err)
	case response.StatusCode/100 == 2:
		return nil
	case response.StatusCode/100 == 3:
		return fmt.Errorf("it answered %d, and redirects are not followed", response.StatusCode)
	}
	return fmt.Errorf("it answered %d", response.StatusCode)
}

// withoutAddress names only the kind of a failure, since the text of nearly every one has the host in it.
func withoutAddress(err error) error {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("its host name could not be resolved")
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("its certificate is not trusted, has expired or is for another name")
	}
	if slow, is := errors.AsType[net.Error](err); is && slow.Timeout() {
		return errors.New("it did not accept the request in time")
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New("it refused the connection")
	}
	return errors.New("the connection failed")
}
