package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// sample is an Application that real Argo CD has synced. The others are copies of it.
type sample struct{ Spec, Status json.RawMessage }

// renamed makes JSON about the sample into JSON about another app.
func renamed(text []byte, name string) []byte {
	return bytes.ReplaceAll(text, []byte(appName(0)), []byte(name))
}

func (s sample) application(namespace, name string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"namespace":%q,"name":%q},"spec":%s}`,
		namespace, name, renamed(s.Spec, name))
}

// replaceArgoCD has real Argo CD sync the first app, and then ends its controller, whose work on hundreds of apps
// would be all that a small machine measured.
func (p *pair) replaceArgoCD(ctx context.Context, r *rig) error {
	first := []string{appName(0)}
	if _, err := p.towline.reported.time(ctx, first, shows(healthy), each(ctx, first, p.towline.create)); err != nil {
		return err
	}
	text, err := p.towline.target.client.Get().AbsPath(p.towline.target.path, appName(0)).DoRaw(ctx)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &p.sample); err != nil {
		return err
	}
	pidFile, err := r.read("pids/argocd-controller-" + realSpoke)
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(pidFile)
	if err != nil {
		return err
	}
	go p.answerProbes(ctx)
	return syscall.Kill(pid, syscall.SIGKILL)
}

// answerProbes gives the agent the signs of life that it asks of Argo CD.
func (p *pair) answerProbes(ctx context.Context) {
	answer := p.towline.target.patch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"argocd.argoproj.io/refresh":null}}}`))
	names := appNames(0, maxApps)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, name := range p.towline.arrived.passing(names, func(s state) bool { return s.refresh == "towline-probe" }) {
			_ = answer(ctx, name) // the next round tries again
		}
	}, time.Second)
}

// settle writes what Argo CD would on apps that it finds synced and healthy, until the route reports them so.
func (p *pair) settle(ctx context.Context, via *route, names []string) error {
	answer := func(ctx context.Context, name string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"argocd.argoproj.io/refresh":null}},"status":%s}`, renamed(p.sample.Status, name))
		return via.target.patch(types.MergePatchType, patch)(ctx, name)
	}
	var lagging []string
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		due := via.arrived.passing(names, func(s state) bool { return s.refresh != "" || s.health != healthy })
		lagging = names
		if len(due) == 0 {
			lagging = via.reported.passing(names, func(s state) bool { return s.health != healthy })
		}
		return len(lagging) == 0, each(ctx, due, answer)()
	})
	if err != nil {
		return fmt.Errorf("wait for %d apps to be healthy, among them %s: %w", len(lagging), lagging[0], err)
	}
	return nil
}
