package pin

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestChartVersions(t *testing.T) {
	t.Parallel()
	const index = `# An index.
apiVersion: v1
entries:
  orders:
  - {version: 1.2.0, urls: [orders-1.2.0.tgz]}
  - {version: 1.10.1+build.7}
  - {version: 1.2.9}
  - {version: 1.11.0-rc.1}
  - {version: 2.10}
  - {version: nightly}
  other:
  - {version: 1.99.0}
`
	files := map[string]string{
		"/clean/index.yaml":         index,
		"/windows/index.yaml?sig=1": "\ufeff" + strings.ReplaceAll(index, "\n", "\r\n"),
		"/json/index.yaml":          `{"entries": {"orders": [{"version": "1.10.1+build.7", "urls": ["a\/b"]}]}}`,
	}
	server, ca := serveTLS(t, withPassword("ci", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, files[r.URL.RequestURI()])
	})))
	at := func(path, chart string) target { return target{server.URL + path, chart, login("ci"), ca} }
	for revision, want := range map[string]string{"1.*": "1.10.1+build.7", "~1.2.0": "1.2.9", "1.2": "1.2.9", "^1.0.0-0": "1.11.0-rc.1", "*": "2.10"} {
		at("/clean/", "orders").pins(t, revision, want)
	}
	at("/windows?sig=1", "orders").pins(t, "1.*", "1.10.1+build.7")
	at("/json", "orders").pins(t, "1.*", "1.10.1+build.7")
	at("/clean", "orders").fails(t, "3.*", "no version")
	at("/clean", "orders").fails(t, "", "needs a targetRevision")
	at("/clean", "gone").fails(t, "1.*", "no such chart")
}
