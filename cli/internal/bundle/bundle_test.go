package bundle

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// The lab's hub is no Pod, so a stand-in serves these logs.
func TestLogsAreScrubbedAndGapsAreNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/v1/namespaces/towline/pods":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"hub-1"},
				"spec":{"containers":[{"env":[{"value":"hunter2"}]}]},"status":{"containerStatuses":[{"restartCount":1}]}}]}`)
		case "/api/v1/namespaces/towline/pods/hub-1/log":
			fmt.Fprintf(w, "previous:%t proxy https://me:hunter2@proxy\n", r.URL.Query().Has("previous"))
		default:
			http.Error(w, "no", http.StatusForbidden)
		}
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	var written bytes.Buffer
	if _, err := Write(t.Context(), config, Options{HubNamespace: "towline"}, &written); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(written.Bytes()), int64(written.Len()))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"logs/hub-1.log": "previous:false", "logs/hub-1.previous.log": "previous:true", "hub/pods.yaml": "restartCount", "index.yaml": "clusters/fleetclusters.yaml: ",
	} {
		if text, err := fs.ReadFile(archive, name); err != nil || !strings.Contains(string(text), want) || strings.Contains(string(text), "hunter2") {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
	if _, err := Write(t.Context(), config, Options{HubNamespace: "elsewhere"}, io.Discard); err == nil {
		t.Error("a bundle of nothing was written")
	}
}
