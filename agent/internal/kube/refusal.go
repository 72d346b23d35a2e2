package kube

import (
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
)

var errNotReady = errors.New("the API server refused the request, but is not ready")

// DoubtEarlyRefusals makes a 403 from an API server that is not ready an error like a lost connection.
// One that has just started refuses everything until it has read its Roles, which must not fail an app or a command.
func DoubtEarlyRefusals(config *rest.Config) error {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	plain, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return doubter{next: next, plain: plain, readyz: server.JoinPath("readyz").String()}
	})
	return nil
}

type doubter struct {
	next   http.RoundTripper
	plain  *http.Client
	readyz string
}

func (d doubter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusForbidden || d.ready(request) {
		return response, err
	}
	return nil, errors.Join(errNotReady, response.Body.Close())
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
