package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	pb "towline.io/towline/proto/towline/v1"
)

const maxAnswerBytes = 1 << 20

// query runs a Prometheus check.
func (r *Runner) query(ctx context.Context, call *call, check *pb.PrometheusCheck) (string, error) {
	bounds, err := parseBounds(check)
	if err != nil {
		return "", err
	}
	target, err := r.queryURL(check.GetQuery())
	if err != nil {
		return "", err
	}
	config, header, err := r.credentials()
	if err != nil {
		return "", err
	}
	response, err := call.send(ctx, new(net.Dialer).DialContext, config, target, header)
	if err != nil {
		return "", fmt.Errorf("query Prometheus: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read Prometheus's answer: %w", call.explain(ctx, err))
	case len(body) > maxAnswerBytes:
		return "", errors.New("the query's result is over 1 MiB; aggregate it, as with max()")
	}
	values, err := valuesOf(response.StatusCode, body)
	if err != nil {
		return "", err
	}
	return "the query's result is within bounds", bounds.hold(values)
}

func (r *Runner) queryURL(query string) (*url.URL, error) {
	if r.opts.PrometheusURL == "" {
		return nil, errors.New("this cluster has no Prometheus to ask; an administrator sets spec.checks.prometheus in its FleetEnrollment")
	}
	base, err := url.Parse(r.opts.PrometheusURL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the address of Prometheus is not an http or https URL")
	case base.Scheme == "http" && r.opts.PrometheusTokenFile != "":
		return nil, errors.New("the address of Prometheus must be https, since a token goes there")
	}
	target := base.JoinPath("api/v1/query")
	target.RawQuery = url.Values{
		"query":   {query},
		"timeout": {fmt.Sprintf("%dms", r.timeout.Milliseconds())},
		// Otherwise Thanos answers from the stores that it can reach. Prometheus ignores this.
		"partial_response": {"false"},
	}.Encode()
	return target, nil
}

func (r *Runner) credentials() (*tls.Config, http.Header, error) {
	config, header := &tls.Config{MinVersion: tls.VersionTLS12}, http.Header{}
	if file := r.opts.PrometheusCAFile; file != "" {
		bundle, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, fmt.Errorf("read the CAs for Prometheus: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	if file := r.opts.PrometheusTokenFile; file != "" {
		token, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, fmt.Errorf("read the token for Prometheus: %w", err)
		}
		header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	return config, header, nil
}
