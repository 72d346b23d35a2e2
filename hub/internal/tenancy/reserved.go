package tenancy

import (
	"cmp"
	"context"
	"errors"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

const defaultAgentNamespace = "open-cluster-management-agent-addon"

// reservations know where Argo CD and the agent run on each cluster. Whoever can write in those namespaces can leave
// any project. Nothing is forgotten when its object goes, as in a restore, since the programs stay where they are.
type reservations struct {
	enrollmentsSynced, addonsSynced toolscache.InformerSynced

	mu sync.RWMutex
	// argoCD is by enrollment, and agent by cluster.
	argoCD, agent map[string]string
	subscribers   []func()
}

// followReservations needs a cache that holds only Towline's own addons and enrollments.
func followReservations(ctx context.Context, informers cache.Informers) (*reservations, error) {
	r := &reservations{argoCD: map[string]string{}, agent: map[string]string{}}
	enrollments, enrollmentsErr := fleet.Follow(ctx, informers, &v1alpha1.FleetEnrollment{}, func(_, e *v1alpha1.FleetEnrollment) {
		if e != nil {
			r.note(r.argoCD, e.Name, e.Spec.ArgoCD.Namespace)
		}
	})
	addons, addonsErr := fleet.Follow(ctx, informers, &addonv1beta1.ManagedClusterAddOn{}, func(_, a *addonv1beta1.ManagedClusterAddOn) {
		if a != nil {
			r.note(r.agent, a.Namespace, a.Status.Namespace)
		}
	})
	r.enrollmentsSynced, r.addonsSynced = enrollments, addons
	return r, errors.Join(enrollmentsErr, addonsErr)
}

func (r *reservations) note(table map[string]string, key, namespace string) {
	r.mu.Lock()
	before, subscribers := table[key], r.subscribers
	table[key] = cmp.Or(namespace, before)
	r.mu.Unlock()
	if namespace != "" && namespace != before {
		for _, f := range subscribers {
			f()
		}
	}
}

func (r *reservations) subscribe(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = append(r.subscribers, f)
}

func (r *reservations) on(c fleet.Cluster) (namespaces []string, known bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	argoCD := r.argoCD[c.Enrollment()]
	return []string{argoCD, cmp.Or(r.agent[c.Name], defaultAgentNamespace)}, argoCD != ""
}
