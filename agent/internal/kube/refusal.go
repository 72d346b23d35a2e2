package kube

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// doubtFor bounds the doubt, so that a /readyz that never passes hides no refusal for long.
const doubtFor = time.Minute

var errNotReady = errors.New("the API server refused the request, but is not ready")

// DoubtEarlyRefusals makes a 403 from an API server that is still starting an error like a lost connection.
// It refuses everything until it has read its Roles, which must not fail an app or a command.
func DoubtEarlyRefusals(config *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	plain, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	var away atomic.Pointer[time.Time]
	away.Store(new(time.Now())) // the agent may be starting with its cluster
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return doubter{next: next, plain: plain, readyz: server.JoinPath("readyz").String(), away: &away}
	})
	return nil
}

type doubter struct {
	next   http.RoundTripper
	plain  *http.Client
	readyz string
	// away is when the server last gave no answer to any of the agent's clients.
	away *atomic.Pointer[time.Time]
}

func (d doubter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	switch {
	case err != nil:
		d.away.Store(new(time.Now()))
	case response.StatusCode == http.StatusForbidden && time.Since(*d.away.Load()) < doubtFor && !d.ready(request):
		return nil, errors.Join(errNotReady, response.Body.Close())
	}
	return response, err
}

func (d doubter) ready(refused *http.Request) bool {
	request, err := http.NewRequestWithContext(refused.Context(), http.MethodGet, d.readyz, nil)
	if err != nil {
		return false
	}
	response, err := d.plain.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
