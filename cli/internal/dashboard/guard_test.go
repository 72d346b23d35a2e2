package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGuard(t *testing.T) {
	const admitted = http.StatusTeapot
	guarded := guard("TOKEN", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(admitted) }))
	for _, c := range []struct {
		name, method, address, header string
		want                          int
	}{
		{"the page", "GET", "127.0.0.1:3100/TOKEN/", "", admitted},
		{"a link to it", "GET", "127.0.0.1:3100/TOKEN/", "Sec-Fetch-Site: cross-site", admitted},
		{"a tunnel", "GET", "localhost:8080/TOKEN/", "", admitted},
		{"a tunnel over IPv6", "GET", "[::1]:8080/TOKEN/", "", admitted},
		{"its own action", "POST", "127.0.0.1:3100/TOKEN/api/actions", "Sec-Fetch-Site: same-origin", admitted},
		{"a rebound name", "GET", "example.test:3100/TOKEN/", "", http.StatusMisdirectedRequest},
		{"a name that starts alike", "GET", "localhost.example.test/TOKEN/", "", http.StatusMisdirectedRequest},
		{"no token", "GET", "127.0.0.1:3100/", "", http.StatusForbidden},
		{"part of the token", "GET", "127.0.0.1:3100/TOKE/", "", http.StatusForbidden},
		{"more than the token", "GET", "127.0.0.1:3100/TOKENS/", "", http.StatusForbidden},
		{"another site", "POST", "127.0.0.1:3100/TOKEN/api/actions", "Sec-Fetch-Site: cross-site", http.StatusForbidden},
		{"another port", "POST", "127.0.0.1:3100/TOKEN/api/actions", "Sec-Fetch-Site: same-site", http.StatusForbidden},
		{"another port, in an old browser", "POST", "127.0.0.1:3100/TOKEN/api/actions", "Origin: http://127.0.0.1:9", http.StatusForbidden},
	} {
		request, response := httptest.NewRequest(c.method, "http://"+c.address, nil), httptest.NewRecorder()
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			request.Header.Set(name, value)
		}
		guarded.ServeHTTP(response, request)
		if response.Code != c.want || strings.Contains(response.Body.String(), "TOKEN") {
			t.Errorf("%s: status %d, want %d: %s", c.name, response.Code, c.want, response.Body)
		}
		if policy := response.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", c.name, policy)
		}
	}
}
