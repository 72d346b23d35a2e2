//go:build e2e

package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// forge stands in for GitHub Enterprise's API on loopback, and returns its URL. It has an answer, in YAML, for each
// path. Any other request fails the test.
func (a *app) forge(answers map[string]string) string {
	a.t.Helper()
	routes := http.NewServeMux()
	for path, answer := range answers {
		body := a.json(answer)
		routes.HandleFunc("GET /api/v3"+a.expand(path), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a.t.Errorf("the forge has no answer to %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	server := httptest.NewServer(routes)
	a.t.Cleanup(server.Close)
	return server.URL
}

// announce tells the ApplicationSet controller of a push to the app's branch, as GitHub would.
func (a *app) announce(commit string) {
	a.t.Helper()
	push := fmt.Sprintf(`{"ref": "refs/heads/$APP", "after": %q, "repository": {"html_url": %q, "default_branch": "main"}}`,
		commit, strings.TrimSuffix(a.lab.RepoURL, ".git"))
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodPost, a.lab.WebhookURL, strings.NewReader(a.expand(push)))
	must(a.t, err)
	request.Header.Set("X-GitHub-Event", "push")
	response, err := http.DefaultClient.Do(request)
	must(a.t, err)
	must(a.t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		a.t.Fatalf("the webhook answered %s", response.Status)
	}
}
