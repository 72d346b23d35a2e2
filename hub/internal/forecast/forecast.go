// Package forecast answers what a change would do, by running the planner on copies. It writes nothing.
package forecast

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/application"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/answer"
)

// The bounds of the FleetApplication's schema on what a pass repeats for each cluster. No schema has seen a proposal.
const (
	maxOverrides = 64
	maxWaves     = 20
)

// Forecaster has what the controller of FleetApplications plans from.
type Forecaster struct {
	Client  client.Reader
	Fleet   *fleet.View
	Ledgers *ledger.Store
	// Pins is nil if pinning is off.
	Pins    application.Pins
	Tenancy application.Tenancy
}

// scenario is a namespace as a proposal would leave it.
type scenario struct {
	Forecaster
	now        time.Time
	placements map[string]*clusterv1beta1.Placement
	relabelled map[string]*clusterv1.ManagedCluster
	// The rest is read once and shared between scenarios, so that they differ only by the proposal.
	sources  *sources
	clusters map[string]fleet.Cluster
}

// Answer answers the question Plan.
func (f Forecaster) Answer(ctx context.Context, question *v1alpha1.FleetInspection) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, answer.Timeout*3/4) // while the reason can still be told
	defer cancel()
	namespace, only := question.Namespace, question.Spec.Application
	proposal, err := readProposal(question.Spec.Proposal)
	if err != nil {
		return nil, err
	}
	var stored v1alpha1.FleetApplicationList
	if err := errors.Join(f.Ledgers.WaitForSync(ctx), f.Tenancy.WaitForSync(ctx), f.Client.List(ctx, &stored, client.InNamespace(namespace))); err != nil {
		return nil, err
	}
	asIs := scenario{Forecaster: f, now: time.Now(), sources: newSources(f.Pins), clusters: map[string]fleet.Cluster{}}
	changed, plan := asIs, answer.Plan{Apps: []answer.AppPlan{}}
	if plan.Unseen, err = changed.propose(ctx, namespace, proposal); err != nil {
		return nil, err
	}
	apps, named := overlay(namespace, stored.Items, proposal.Apps)
	for name := range changed.placements {
		if !slices.ContainsFunc(slices.Collect(maps.Values(apps)), func(app *v1alpha1.FleetApplication) bool { return app.Spec.PlacementRef.Name == name }) {
			return nil, fmt.Errorf("no FleetApplication in namespace %q names Placement %q; what else may read it is not planned", namespace, name)
		}
	}
	if only != "" {
		if apps[only] == nil {
			return nil, fmt.Errorf("there is no FleetApplication %q in namespace %q; choose another with -n", only, namespace)
		}
		apps, named = map[string]*v1alpha1.FleetApplication{only: apps[only]}, map[string]bool{only: true}
	}
	maps.DeleteFunc(apps, func(name string, app *v1alpha1.FleetApplication) bool { return !named[name] && !changed.touches(app) })
	for {
		for _, name := range slices.Sorted(maps.Keys(apps)) {
			p, err := changed.tell(ctx, &asIs, apps[name], named[name])
			if ctx.Err() != nil {
				return nil, fmt.Errorf("the plan ran out of time at app %q; name one app, and check that its repositories answer", name)
			}
			if err == nil {
				delete(apps, name)
			}
			if p != nil {
				plan.Apps = append(plan.Apps, *p)
			}
		}
		if len(apps) == 0 {
			slices.SortFunc(plan.Apps, func(a, b answer.AppPlan) int { return strings.Compare(a.Name, b.Name) })
			return plan, nil
		}
		changed.sources.lookUp(ctx, namespace) // what the remaining apps wait for
	}
}

// touches reports whether the scenario could change which clusters an app has, or what it renders for them.
func (s *scenario) touches(app *v1alpha1.FleetApplication) bool {
	return app.DeletionTimestamp == nil && (len(s.relabelled) > 0 || s.placements[app.Spec.PlacementRef.Name] != nil)
}

func readProposal(text string) (p answer.Proposal, err error) {
	if text == "" {
		return p, nil
	}
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return p, fmt.Errorf("read the proposal: %w", err)
	}
	if len(p.Labels) > answer.MaxLabelEdits {
		return p, fmt.Errorf("%d label edits are over the limit of %d; plan fewer at a time", len(p.Labels), answer.MaxLabelEdits)
	}
	for _, app := range p.Apps {
		if len(validation.IsDNS1123Subdomain(app.Name)) > 0 {
			return p, fmt.Errorf("%.100q is not a valid name for a FleetApplication", app.Name)
		}
		if r := app.Spec.Rollout; len(app.Spec.Overrides) > maxOverrides || r != nil && len(r.Waves) > maxWaves {
			return p, fmt.Errorf("FleetApplication %q is over the limit of %d overrides or %d waves", app.Name, maxOverrides, maxWaves)
		}
	}
	return p, nil
}

// overlay takes nothing from a proposed app but its name, spec and annotations, so none can speak for another namespace.
func overlay(namespace string, stored, proposed []v1alpha1.FleetApplication) (apps map[string]*v1alpha1.FleetApplication, named map[string]bool) {
	apps, named = map[string]*v1alpha1.FleetApplication{}, map[string]bool{}
	for i := range stored {
		apps[stored[i].Name] = &stored[i]
	}
	for _, p := range proposed {
		app := apps[p.Name]
		if app == nil {
			app = &v1alpha1.FleetApplication{}
			app.Namespace, app.Name, app.UID = namespace, p.Name, "proposed"
		}
		app.Spec, app.Annotations = p.Spec, labels.Merge(app.Annotations, p.Annotations)
		apps[p.Name], named[p.Name] = app, true
	}
	return apps, named
}

// propose takes in the Placements and labels. A cluster outside the bound sets is answered like one that does not exist.
func (s *scenario) propose(ctx context.Context, namespace string, p answer.Proposal) (unseen []string, err error) {
	s.placements, s.relabelled = map[string]*clusterv1beta1.Placement{}, map[string]*clusterv1.ManagedCluster{}
	for i := range p.Placements {
		s.placements[p.Placements[i].Name] = &p.Placements[i]
	}
	for _, edit := range p.Labels {
		c := s.Fleet.Cluster(edit.Cluster)
		bound, err := membership.Bound(ctx, s.Client, namespace, c)
		if err != nil {
			return nil, err
		}
		if bound {
			s.relabel(c, edit)
			continue
		}
		if mayEnter, err := membership.MayAdmit(ctx, s.Client, namespace, edit.Key, edit.Value); err != nil {
			return nil, err
		} else if mayEnter {
			return nil, fmt.Errorf("label %q may bring cluster %q into a set that is bound to namespace %q; a plan sees only the clusters that are in one already",
				edit.Key, edit.Cluster, namespace)
		}
		unseen = append(unseen, edit.Cluster)
	}
	slices.Sort(unseen)
	return slices.Compact(unseen), nil
}

func (s *scenario) relabel(c fleet.Cluster, edit answer.LabelEdit) {
	managed := s.relabelled[c.Name]
	if managed == nil {
		managed = c.Managed.DeepCopy()
		s.relabelled[c.Name] = managed
	}
	if edit.Value == nil {
		delete(managed.Labels, edit.Key)
	} else {
		managed.Labels = labels.Merge(managed.Labels, labels.Set{edit.Key: *edit.Value})
	}
}

func (s *scenario) cluster(name string) fleet.Cluster {
	c, seen := s.clusters[name]
	if !seen {
		c = s.Fleet.Cluster(name)
		s.clusters[name] = c
	}
	if managed := s.relabelled[name]; managed != nil {
		c.Managed = managed
	}
	return c
}
