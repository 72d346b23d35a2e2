package demo

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// Facts come from the API servers, and never from the output that the demo shows.

const (
	hub            = "hub"
	agentNamespace = "open-cluster-management-agent-addon"
)

func (s *stage) appKey() client.ObjectKey { return client.ObjectKey{Namespace: "demo", Name: s.app} }

func (s *stage) applicationKey() client.ObjectKey {
	return client.ObjectKey{Namespace: "argocd", Name: s.app}
}

func (s *stage) workloadKey() client.ObjectKey {
	return client.ObjectKey{Namespace: s.app, Name: s.app}
}

// each is true if something is true of every cluster.
func each(clusters []string, holds func(cluster string) error) fact {
	return func() error {
		for _, name := range clusters {
			if err := holds(name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}

// fresh is true if the hub shows the clusters as connected and fresh or, given false, as neither.
func (s *stage) fresh(want bool, clusters ...string) fact {
	return each(clusters, func(name string) error {
		var cluster v1alpha1.FleetCluster
		if err := s.clusters[hub].Get(s.ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
			return err
		}
		for _, condition := range []string{v1alpha1.ConditionConnected, v1alpha1.ConditionFresh} {
			if meta.IsStatusConditionTrue(cluster.Status.Conditions, condition) != want {
				return fmt.Errorf("%s is %t", condition, !want)
			}
		}
		return nil
	})
}

// summary is true if the hub counts the app's clusters so, at its current generation.
func (s *stage) summary(want v1alpha1.Summary) fact {
	return func() error {
		var app v1alpha1.FleetApplication
		if err := s.clusters[hub].Get(s.ctx, s.appKey(), &app); err != nil {
			return err
		}
		if status := app.Status; status.ObservedGeneration != app.Generation || status.Summary != want {
			return fmt.Errorf("generation %d of %d has %+v, with %+v", status.ObservedGeneration, app.Generation, status.Summary, status.Clusters)
		}
		return nil
	}
}

// hubLink is true if the agent says this of its link.
func (s *stage) hubLink(cluster, want string) fact {
	return func() error {
		var status corev1.ConfigMap
		if err := s.clusters[cluster].Get(s.ctx, client.ObjectKey{Namespace: agentNamespace, Name: "towline-agent-status"}, &status); err != nil {
			return err
		}
		if got := status.Data["hubLink"]; got != want {
			return fmt.Errorf("hubLink is %q", got)
		}
		return nil
	}
}

// runs is true if every replica of the workload is available, with this image.
func (s *stage) runs(image string, clusters ...string) fact {
	return each(clusters, func(name string) error {
		var d appsv1.Deployment
		if err := s.clusters[name].Get(s.ctx, s.workloadKey(), &d); err != nil {
			return err
		}
		if got := d.Spec.Template.Spec.Containers[0].Image; got != image {
			return fmt.Errorf("the image is %s", got)
		}
		n, status := *d.Spec.Replicas, d.Status
		if status.ObservedGeneration != d.Generation || status.Replicas != n || status.UpdatedReplicas != n || status.AvailableReplicas != n {
			return fmt.Errorf("of %d replicas, %d are updated and %d available", status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
		}
		return nil
	})
}

// samePods is true while the workload has the Pods that it had when samePods was called.
func (s *stage) samePods(cluster string) fact {
	before, beforeErr := s.pods(cluster)
	return func() error {
		now, err := s.pods(cluster)
		if err := cmp.Or(beforeErr, err); err != nil {
			return err
		}
		if len(now) == 0 || !slices.Equal(now, before) {
			return fmt.Errorf("the Pods were %v and are %v", before, now)
		}
		return nil
	}
}

func (s *stage) pods(cluster string) (ids []string, err error) {
	var pods corev1.PodList
	err = s.clusters[cluster].List(s.ctx, &pods, client.InNamespace(s.workloadKey().Namespace))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			ids = append(ids, pod.Name+"/"+string(pod.UID))
		}
	}
	slices.Sort(ids)
	return ids, err
}

// removed is true if the hub has no app, and the clusters neither its Application nor its workload.
func (s *stage) removed(clusters ...string) fact {
	fromSpokes := each(clusters, func(name string) error {
		application := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "argoproj.io/v1alpha1", Kind: "Application"}}
		return cmp.Or(s.absent(name, s.applicationKey(), application), s.absent(name, s.workloadKey(), &appsv1.Deployment{}))
	})
	return func() error { return cmp.Or(s.absent(hub, s.appKey(), &v1alpha1.FleetApplication{}), fromSpokes()) }
}

func (s *stage) absent(cluster string, key client.ObjectKey, object client.Object) error {
	if err := s.clusters[cluster].Get(s.ctx, key, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	return fmt.Errorf("%s still exists", key)
}
