// Package proxyurl reads the address of a proxy, which may hold a password.
package proxyurl

import (
	"errors"
	"net"
	"net/url"
	"strings"
)

// Parse returns an http or https URL that has a port. Its errors quote nothing of the text.
func Parse(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	// A bare / ? or # in a password ends the host early, and would pass part of the password off as a port.
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the proxy's URL is not scheme://[user:password@]host[:port]; percent-encode any special character in the password")
	}
	port, known := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !known {
		return nil, errors.New("the proxy's URL must start with http:// or https://")
	}
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	return u, nil
}
