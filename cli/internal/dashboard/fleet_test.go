package dashboard

import (
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"towline.io/towline/cli/internal/hub"
)

func TestAProbeThatHangsMakesTheDataOld(t *testing.T) {
	c, err := hub.New(&rest.Config{Host: "hub.invalid"}, "towline-system") // it makes no request
	if err != nil {
		t.Fatal(err)
	}
	m := newMirror(nil, "", "")
	f := &fleet{hub: c, clusters: m, labels: m, apps: m, enrollments: m, ledgers: m}
	last := c.Now().Add(-time.Minute)
	f.probed.Store(&probe{at: last})
	if state := f.look().state; state.Lost == "" || !state.LostSince.Equal(last) {
		t.Errorf("a minute after the last answer, the state is %+v", state)
	}
}
