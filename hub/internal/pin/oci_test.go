package pin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// newRegistry holds shop/orders with the tags given, and returns their digests.
func newRegistry(t *testing.T, tags ...string) (http.Handler, map[string]string) {
	handler, digests := registry.New(registry.Logger(log.New(io.Discard, "", 0))), map[string]string{}
	for _, tag := range tags {
		manifest := fmt.Sprintf(`{"schemaVersion": 2, "annotations": {"tag": %q}}`, tag)
		request, response := httptest.NewRequest(http.MethodPut, "/v2/shop/orders/manifests/"+tag, strings.NewReader(manifest)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		if handler.ServeHTTP(response, request); response.Code != http.StatusCreated {
			t.Fatal(response.Body)
		}
		digests[tag] = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))
	}
	return handler, digests
}

func TestOCI(t *testing.T) {
	t.Parallel()
	handler, digests := newRegistry(t, "latest", "1.2.0", "1.10.0_build.7", "2.0.0", "2.x")
	server, ca := serveTLS(t, withPassword("ci", handler))
	host := server.Listener.Addr().String()

	artifact := target{url: "oci://" + host + "/shop/orders", access: login("ci"), trust: ca}
	for revision, tag := range map[string]string{"latest": "latest", "1.2.0": "1.2.0", "1.*": "1.10.0_build.7", "1.x": "1.10.0_build.7", "2.x": "2.x"} {
		artifact.pins(t, revision, digests[tag])
	}
	for _, revision := range []string{"gone", "3.*", "../../other/manifests/latest"} {
		artifact.fails(t, revision, "no tag matches")
	}
	target{url: artifact.url, access: login("other"), trust: ca}.fails(t, "latest", "401")
	target{url: artifact.url, access: login("ci")}.fails(t, "latest", certificatesName)
	target{url: artifact.url + ":latest"}.fails(t, "latest", "no tag or digest")

	charts := target{host + "/shop", "orders", login("ci"), ca}
	charts.pins(t, "1.*", "1.10.0+build.7")
	charts.access = login("other")
	charts.fails(t, "1.*", "401")
	charts.chart = "../other/orders"
	charts.fails(t, "1.*", `".."`)
}

func TestRegistryTokens(t *testing.T) {
	t.Parallel()
	handler, digests := newRegistry(t, "latest")
	routes := http.NewServeMux()
	routes.Handle("/token", withPassword("ci", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"token": "issued"}`) })))
	routes.HandleFunc("/v2/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer issued" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="test"`)
			http.Error(w, password, http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
	server, ca := serveTLS(t, routes)
	url := "oci://" + server.Listener.Addr().String() + "/shop/orders"
	target{url: url, access: login("ci"), trust: ca}.pins(t, "latest", digests["latest"])
	target{url: url, access: login("other"), trust: ca}.fails(t, "latest", "401")
}

func TestPlainHTTPRegistryNeedsConsent(t *testing.T) {
	t.Parallel()
	handler, digests := newRegistry(t, "latest")
	to := target{url: "oci://" + serve(t, withPassword("ci", handler)).Listener.Addr().String() + "/shop/orders", access: login("ci")}
	to.fails(t, "latest", "scheme")
	to.plainHTTP = true
	to.pins(t, "latest", digests["latest"])
}
