//go:build e2e

package tests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// counts checks the whole summary.
func counts(want v1alpha1.Summary) check {
	return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		if s.Summary != want {
			return fmt.Errorf("the summary is %+v, want %+v; clusters: %+v", s.Summary, want, s.Clusters)
		}
		return nil
	})
}

// healthy checks that the app is ready, and healthy at its newest revision on just so many clusters.
func healthy(clusters int) check {
	n := int32(clusters)
	return func(a *app) error {
		return errors.Join(
			counts(v1alpha1.Summary{Selected: n, Updated: n, Healthy: n})(a),
			condition(v1alpha1.ConditionReady, metav1.ConditionTrue, "RolledOut")(a))
	}
}

// condition checks one of the app's conditions, and that its message has each fragment.
func condition(kind string, status metav1.ConditionStatus, reason string, fragments ...string) check {
	return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		return hasCondition(s.Conditions, kind, status, reason, fragments...)
	})
}

func hasCondition(conditions []metav1.Condition, kind string, status metav1.ConditionStatus, reason string, fragments ...string) error {
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil || c.Status != status || c.Reason != reason {
		return fmt.Errorf("%s is %v, want %s for reason %s", kind, c, status, reason)
	}
	return mentions(c.Message, fragments...)
}

func mentions(text string, fragments ...string) error {
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			return fmt.Errorf("%q does not mention %q", text, fragment)
		}
	}
	return nil
}

// failed checks that the app's status blames a layer on a cluster, in a message that has each fragment.
func failed(cluster string, layer v1alpha1.Layer, fragments ...string) check {
	return listed(cluster, v1alpha1.AppFailed, layer, fragments)
}

// stale checks that the app's status calls a cluster stale, and says since when.
func stale(cluster string, fragments ...string) check {
	return listed(cluster, v1alpha1.AppStale, "", fragments)
}

func listed(cluster string, state v1alpha1.AppState, layer v1alpha1.Layer, fragments []string) check {
	return onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		for _, c := range s.Clusters {
			if c.Name == cluster && c.State == state && c.Layer == layer && (state != v1alpha1.AppStale || !c.Since.IsZero()) {
				return mentions(c.Message, fragments...)
			}
		}
		return fmt.Errorf("want %s to be %s %s; the status lists %+v", cluster, state, layer, s.Clusters)
	})
}

// deleted checks that the hub has let the FleetApplication go.
func deleted(a *app) error {
	if a.hub != nil {
		return fmt.Errorf("the hub still has the app: %+v", a.hub.Status)
	}
	return nil
}

// onCluster makes a check of a FleetCluster.
func onCluster(name string, f func(*app, v1alpha1.FleetClusterStatus) error) check {
	return func(a *app) error {
		var cluster v1alpha1.FleetCluster
		err := a.lab.Hub.Get(a.t.Context(), client.ObjectKey{Name: name}, &cluster)
		if err == nil {
			err = f(a, cluster.Status)
		}
		if err != nil {
			return fmt.Errorf("FleetCluster %s: %w", name, err)
		}
		return nil
	}
}

// clusterCondition checks one of a FleetCluster's conditions.
func clusterCondition(cluster, kind string, status metav1.ConditionStatus, reason string) check {
	return onCluster(cluster, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		return hasCondition(s.Conditions, kind, status, reason)
	})
}

// unclaimed checks that a cluster reports the app although no ledger gives it that.
func unclaimed(cluster string) check {
	return onCluster(cluster, func(a *app, s v1alpha1.FleetClusterStatus) error {
		if !slices.ContainsFunc(s.Apps, func(r v1alpha1.AppStatus) bool { return r.Name == a.id() && r.Unclaimed }) {
			return fmt.Errorf("%s is not unclaimed in %+v", a.id(), s.Apps)
		}
		return nil
	})
}
