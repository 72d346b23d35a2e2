package bundle

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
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

func TestANamespacesBundleHasNoOthersApps(t *testing.T) {
	items := map[string]string{
		"fleetclusters": `{"kind":"FleetCluster","status":{"apps":[{"name":"shop/orders"},{"name":"application:shop/web"},{"name":"shop-bank/loans"}]}}`,
		"fleetrollouts": `{"kind":"FleetRollout","spec":{"application":{"namespace":"shop","name":"cart"}}},
			{"kind":"FleetRollout","spec":{"application":{"namespace":"bank"}}}`,
		"appprojects": `{"kind":"AppProject","spec":{"sourceNamespaces":["sho*"],"roles":[{"name":"hunter2"}]}},
			{"kind":"AppProject","spec":{"sourceNamespaces":["bank"]}}`,
		"events":               `{"kind":"Event","reason":"RolledBack","message":"password: hunter2"}`,
		"managedclusteraddons": `{"kind":"ManagedClusterAddOn"}`,
		"managedclustersets":   `{"kind":"ManagedClusterSet"}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"List","items":[%s]}`, items[path.Base(r.URL.Path)])
	}))
	defer server.Close()
	for namespace, banks := range map[string]int{"shop": 0, "": 3} {
		var written bytes.Buffer
		index, err := Write(t.Context(), &rest.Config{Host: server.URL}, Options{Namespace: namespace, HubNamespace: "towline"}, &written)
		if err != nil {
			t.Fatal(err)
		}
		archive, err := zip.NewReader(bytes.NewReader(written.Bytes()), int64(written.Len()))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, name := range index.Files {
			text, err := fs.ReadFile(archive, name)
			if err != nil {
				t.Fatal(err)
			}
			got += string(text)
		}
		if strings.Count(got, "bank") != banks || strings.Contains(got, "hunter2") {
			t.Errorf("namespace %q: want no secret and %d of the bank's entries in\n%s", namespace, banks, got)
		}
		for _, want := range []string{"shop/orders", "shop/web", "cart", "sho*", "RolledBack", "ManagedClusterAddOn", "ManagedClusterSet"} {
			if !strings.Contains(got, want) {
				t.Errorf("namespace %q: %q is missing", namespace, want)
			}
		}
	}
}
