package inspect

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/answer"
)

// serveAPI stands in for argocd-server, for the faults that the real one cannot be made to have.
func serveAPI(t *testing.T, handler http.HandlerFunc) (*api, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	app := &argo.Application{Spec: json.RawMessage(`{"project":"shop"}`)}
	app.Name = "orders"
	a := connect(access{server: server.URL, token: "t0ken", tls: pinned([][]byte{server.Certificate().Raw})}, app)
	a.client.RetryWaitMin, a.client.RetryWaitMax = 0, 0
	t.Cleanup(a.close)
	return a, &requests
}

func TestAPIFaults(t *testing.T) {
	for _, c := range []struct {
		status   int
		requests int32
		noAPI    bool
		want     string
	}{
		{http.StatusServiceUnavailable, 3, false, "503 Service Unavailable: why"},
		{http.StatusInternalServerError, 1, false, "500 Internal Server Error: why"},
		{http.StatusTemporaryRedirect, 1, false, "307"},
		{http.StatusUnauthorized, 1, true, "refuses the token"},
		{http.StatusForbidden, 1, true, "RBAC"},
	} {
		a, requests := serveAPI(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, `{"error":"why","message":"why"}`)
		})
		_, err := a.Tree(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNoAPI) != c.noAPI || requests.Load() != c.requests {
			t.Errorf("status %d: %v after %d requests, want %+v", c.status, err, requests.Load(), c)
		}
	}
}

func TestTheTokenGoesOnlyToArgoCDsCertificate(t *testing.T) {
	a, requests := serveAPI(t, func(http.ResponseWriter, *http.Request) {})
	for _, config := range []*tls.Config{pinned(nil), pinned([][]byte{[]byte("another")})} {
		other := connect(access{server: a.server, token: a.token, tls: config}, a.app)
		other.client.RetryMax = 0
		if _, err := other.Tree(t.Context()); !errors.Is(err, ErrNoAPI) || !strings.Contains(err.Error(), "certificate") || requests.Load() != 0 {
			t.Errorf("%v, after %d requests", err, requests.Load())
		}
	}
}

func TestOfALargeAppOnlyWhatDiffersIsRead(t *testing.T) {
	a, _ := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("name") == "small" {
			fmt.Fprint(w, `{"items":[{"kind":"K","name":"small"},{"group":"other","kind":"K","name":"small"}]}`)
			return
		}
		fmt.Fprint(w, `{"items":[{"liveState":"`, strings.Repeat("x", maxResponseBytes), `"}]}`)
	})
	a.app.Status.Resources = []argo.Resource{{Kind: "K", Name: "small", Status: "OutOfSync"}, {Kind: "K", Name: "large", Status: "Synced"}}
	if managed, err := a.Managed(t.Context()); err != nil || len(managed) != 1 {
		t.Errorf("%+v, %v", managed, err)
	}
	a.app.Status.Resources[1].Status = "OutOfSync"
	got, err := Diff(t.Context(), &Subject{Application: a.app, ArgoCD: a})
	if diff, _ := got.(answer.Diff); err != nil || len(diff.Changes) != 2 || !strings.Contains(fmt.Sprint(diff.Notes), "at most 16 MiB") {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestNamingAnObjectDoesNotMakeItTheApps(t *testing.T) {
	var status argo.Status
	status.Sync.ComparedTo = json.RawMessage(`{"destination":{"namespace":"own"}}`)
	status.Resources = []argo.Resource{
		{Name: "yes", Namespace: "own", Status: "OutOfSync"},
		{Name: "yes", Namespace: "second", Status: "Synced"},
		{Name: "yes", Namespace: "second", Status: "OutOfSync", Health: argo.Health{Status: "Degraded"}},
		{Name: "no", Namespace: "own", Status: "Unknown"},
		{Name: "no", Namespace: "theirs", Status: "OutOfSync"},
		{Name: "no", Namespace: "theirs", Status: "OutOfSync", Health: argo.Health{Status: "Missing"}},
		{Name: "no", Status: "OutOfSync"},
	}
	if got := permitted(status); !slices.Equal(got, status.Resources[:3]) {
		t.Errorf("%+v", got)
	}
}

func TestALogCanFailAfterItsStatus(t *testing.T) {
	for _, last := range []string{`{"error":{"message":"broken"}}`, `{"result":{"content":"broken","podName":""}}`} {
		a, _ := serveAPI(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, `{"result":{"content":"one","podName":"p"}}`, last)
		})
		var lines []string
		err := a.log(t.Context(), Node{Resource: answer.Resource{Name: "p"}}, url.Values{}, func(line string) { lines = append(lines, line) })
		if err == nil || err.Error() != "broken" || !slices.Equal(lines, []string{"one"}) {
			t.Errorf("%s: %q, %v", last, lines, err)
		}
	}
}

func TestServerOf(t *testing.T) {
	for want, text := range map[string]string{
		"https://argocd-server.ns.svc": `[]`,
		"https://gitops-server.ns.svc": `[{"metadata":{"name":"gitops"}}]`,
		"http://gitops-server.ns.svc":  `[{"metadata":{"name":"gitops"},"spec":{"server":{"insecure":true}}}]`,
	} {
		var instances []instance
		if err := json.Unmarshal([]byte(text), &instances); err != nil || serverOf(instances, "ns") != want {
			t.Errorf("%s: %s, %v", text, serverOf(instances, "ns"), err)
		}
	}
}

func TestATailKeepsTheNewestThatFit(t *testing.T) {
	last := tail{room: maxLineBytes + 5}
	for _, line := range []string{"old", strings.Repeat("x", 2*maxLineBytes), "new"} {
		last.add(line)
	}
	if len(last.lines) != 2 || !strings.HasSuffix(last.lines[0], "x…") || last.lines[1] != "new" || !last.dropped {
		t.Errorf("%+v", last)
	}
}

func TestArrangeShowsEachObjectOnce(t *testing.T) {
	node := func(name string, owners ...string) Node {
		n := Node{Resource: answer.Resource{Kind: "K", Name: name}}
		for _, owner := range owners {
			n.Parents = append(n.Parents, answer.Resource{Kind: "K", Name: owner})
		}
		return n
	}
	var got []string
	for _, n := range arrange([]argo.Resource{{Kind: "K", Name: "missing", Status: "OutOfSync"}, {Kind: "K", Name: "top", Status: "Synced"}},
		[]Node{node("x", "y"), node("y", "x"), node("leaf", "gone", "child", "top"), node("child", "top"), node("top"), node("orphan", "gone")}) {
		got = append(got, fmt.Sprint(n.Depth, n.Name, n.Sync))
	}
	if want := []string{"0missingOutOfSync", "0orphan", "0topSynced", "1child", "2leaf", "0x", "1y"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASecretsDiffHasNoValueEvenIfArgoCDMasksNone(t *testing.T) {
	for _, desired := range []string{
		`{"data":{"a":"planted-2","b":"planted"}}`,
		`{"stringData":{"a":{"nested":"planted"}}}`,
		`{"data":"planted"}`,
		`{"stringdata":{"a":"planted"}}`,
		`{"metadata":{"annotations":{"copy":"planted"}}}`,
		`null`,
	} {
		live := `{"data":{"a":"planted-1"},"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"planted"}}}`
		text, err := unified(Managed{Resource: answer.Resource{Kind: "Secret"}, NormalizedLive: live, PredictedLive: desired})
		if err != nil || strings.Contains(text, "planted") || !strings.Contains(text, "(hidden") {
			t.Errorf("%s: %v\n%s", desired, err, text)
		}
	}
}

func TestALargeDiffStillNamesEveryResource(t *testing.T) {
	var status argo.Status
	var managed []Managed
	for name, value := range map[string]string{"a-large": strings.Repeat("x", maxDiffBytes), "b-small": "x", "c-long": strings.Repeat(`x\n`, maxDiffLines)} {
		r := argo.Resource{Kind: "ConfigMap", Name: name, Status: "OutOfSync"}
		status.Resources = append(status.Resources, r, argo.Resource{Kind: "Service", Name: name, Status: "Synced"})
		managed = append(managed, Managed{Resource: resourceOf(r), NormalizedLive: `{"n":9007199254740992}`, PredictedLive: `{"n":9007199254740993,"v":"` + value + `"}`})
	}
	diff := changes(status, managed)
	if c := diff.Changes; len(c) != 3 || c[0].Lines != nil || c[2].Lines != nil || len(diff.Notes.Notes) != 2 || !slices.Contains(c[1].Lines, `+"n": 9007199254740993`) {
		t.Errorf("%+v", diff)
	}
}
