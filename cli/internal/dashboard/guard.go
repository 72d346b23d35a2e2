package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// headers let the page load only its own files and take no text for markup. They keep it out of frames, and keep its
// address, which holds the token, from other sites.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// ownHosts are names that no other site can point at this machine, as it can its own by DNS rebinding.
// The port is free, since a tunnel may change it.
var ownHosts = []string{"127.0.0.1", "::1", "localhost"}

// guard admits only the user's own page, since whoever gets past it has the user's rights on the hub.
// The token keeps out the machine's other users. It is the path's first segment, since a cookie goes to every port.
func guard(token string, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !slices.Contains(ownHosts, (&url.URL{Host: r.Host}).Hostname()):
			fail(w, refusal{http.StatusMisdirectedRequest, "the dashboard answers only as 127.0.0.1 or localhost"})
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			fail(w, refusal{http.StatusForbidden, "open the whole address that towline dashboard printed; it is new for each run"})
		case origins.Check(r) != nil:
			fail(w, refusal{http.StatusForbidden, "the request came from another site"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}
