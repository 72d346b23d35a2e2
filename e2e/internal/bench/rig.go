package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/lab"
	"towline.io/towline/e2e/internal/relay"
)

// patience only bounds a failure, so it allows for a slow machine.
const patience = 3 * time.Minute

// rig is a running lab, as a step sees it.
type rig struct {
	Options
	dir string
	hub client.WithWatch
	// spokes are the real ones, spoke-1 first.
	spokes []client.WithWatch
	// spenders are the processes whose CPU time is counted.
	spenders []string
}

func newRig(dir string, o Options, fleet lab.Options) (r *rig, err error) {
	r = &rig{Options: o, dir: dir, spenders: spenders, spokes: make([]client.WithWatch, fleet.Spokes)}
	for i := range r.spokes {
		if r.spokes[i], err = r.connect(fmt.Sprintf("spoke-%d", i+1)); err != nil {
			return nil, err
		}
	}
	r.hub, err = r.connect("hub")
	return r, err
}

func (r *rig) connect(cluster string) (client.WithWatch, error) {
	config, err := lab.Config(r.dir, cluster)
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: lab.Scheme()})
}

func restClient(config *rest.Config) (*rest.RESTClient, error) {
	return rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
}

// traffic returns what the real spoke's link has carried so far.
func (r *rig) traffic(ctx context.Context) (relay.Traffic, error) {
	return lab.Traffic(ctx, r.dir, realSpoke)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// read returns one of the lab's files, trimmed.
func (r *rig) read(name string) (string, error) {
	text, err := os.ReadFile(r.path(name))
	return strings.TrimSpace(string(text)), err
}
