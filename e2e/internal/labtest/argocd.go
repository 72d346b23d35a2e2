package labtest

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"towline.io/towline/internal/toolcache"
)

// ArgoCD runs Argo CD's CLI against the hub. Like Push, it needs a lab that was started with --applicationsets.
func (l *Lab) ArgoCD(t testing.TB, args ...string) Result {
	t.Helper()
	argocd, err := toolcache.Bin("argocd")
	if err != nil {
		t.Fatal(err)
	}
	return run(t, "", []string{
		"HOME=" + filepath.Join(l.Dir, "state"),
		"ARGOCD_SERVER=" + strings.TrimSpace(l.read(t, ".", "argocd.address")),
		"ARGOCD_OPTS=--plaintext",
	}, argocd, args...)
}

// Push runs the hub's own application controller until stop is called or the test ends. It acts on every Application
// of the hub's Argo CD, so the test must own the lab.
func (l *Lab) Push(t testing.TB) (stop func()) {
	t.Helper()
	l.Do(t, "revive", "argocd/hub")
	stop = sync.OnceFunc(func() { l.Do(t, "kill", "argocd/hub") })
	t.Cleanup(stop)
	return stop
}

// WithAPI returns the first spoke, once Argo CD's API server runs there. The others stay core installs.
func (l *Lab) WithAPI(t testing.TB) *Cluster {
	t.Helper()
	l.Do(t, "argocd-api", l.Spokes[0].Name)
	return l.Spokes[0]
}

// PushConfig returns the values of a cluster Secret with which the hub's Argo CD administers a spoke.
func (*Lab) PushConfig(t testing.TB, spoke *Cluster) (server, config string) {
	t.Helper()
	text, err := json.Marshal(map[string]map[string][]byte{"tlsClientConfig": {
		"caData": spoke.Config.CAData, "certData": spoke.Config.CertData, "keyData": spoke.Config.KeyData,
	}})
	if err != nil {
		t.Fatal(err)
	}
	return spoke.Config.Host, string(text)
}
