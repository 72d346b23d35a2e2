//go:build e2e

package tests

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
)

func (a *app) workload() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: "web"}}
}

// read fills in an object that has only its name.
func (a *app) read(c *labtest.Cluster, object client.Object) error {
	if err := c.Get(a.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	return nil
}

// runs checks that a version of the Deployment is available on a spoke.
func runs(spoke *labtest.Cluster, version string) check {
	return func(a *app) error {
		web := a.workload()
		if err := a.read(spoke, web); err != nil {
			return err
		}
		if image := web.Spec.Template.Spec.Containers[0].Image; image != "web:"+version || web.Status.AvailableReplicas == 0 {
			return fmt.Errorf("%s has %d available replicas of %s, want %s", spoke.Name, web.Status.AvailableReplicas, image, version)
		}
		return nil
	}
}

// hasPath checks the source of the Application on a spoke.
func hasPath(spoke *labtest.Cluster, want string) check {
	return func(a *app) error {
		object := a.application()
		if err := a.read(spoke, object); err != nil {
			return err
		}
		if path, _, _ := unstructured.NestedString(object.Object, "spec", "source", "path"); path != a.name+"/"+want {
			return fmt.Errorf("the Application on %s has the path %q, want %s", spoke.Name, path, want)
		}
		return nil
	}
}

// sameWorkload returns a check that a spoke's Deployment is still the one of now: not deleted, made again or edited.
func (a *app) sameWorkload(spoke *labtest.Cluster) check {
	a.t.Helper()
	before := a.workload()
	must(a.t, a.read(spoke, before))
	return func(*app) error {
		now := a.workload()
		if err := a.read(spoke, now); err != nil {
			return err
		}
		if now.UID != before.UID || now.Generation != before.Generation || now.DeletionTimestamp != nil {
			return fmt.Errorf("the Deployment on %s went from %s at generation %d to %s at %d, deleted at %v",
				spoke.Name, before.UID, before.Generation, now.UID, now.Generation, now.DeletionTimestamp)
		}
		return nil
	}
}

// intact is sameWorkload, and also checks that the Application was not deleted.
func (a *app) intact(spoke *labtest.Cluster) check {
	a.t.Helper()
	before, workload := a.application(), a.sameWorkload(spoke)
	must(a.t, a.read(spoke, before))
	return func(*app) error {
		now := a.application()
		if err := a.read(spoke, now); err != nil {
			return err
		}
		if now.GetUID() != before.GetUID() || now.GetDeletionTimestamp() != nil {
			return fmt.Errorf("the Application on %s was deleted", spoke.Name)
		}
		return workload(a)
	}
}

func noApplication(spoke *labtest.Cluster) check {
	return func(a *app) error { return a.lacks(spoke, "Application", a.application()) }
}

func noWorkload(spoke *labtest.Cluster) check {
	return func(a *app) error { return a.lacks(spoke, "Deployment", a.workload()) }
}

func (a *app) lacks(spoke *labtest.Cluster, kind string, object client.Object) error {
	err := a.read(spoke, object)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err == nil {
		return fmt.Errorf("%s has the %s", spoke.Name, kind)
	}
	return err
}

// hubLink checks what a spoke's agent says about its link.
func hubLink(spoke *labtest.Cluster, want string) check {
	return func(a *app) error {
		status := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "towline-agent-status"}}
		if err := a.read(spoke, status); err != nil {
			return err
		}
		if status.Data["hubLink"] != want || status.Data["lastContact"] == "" {
			return fmt.Errorf("the agent of %s says %v, want %s and a last contact", spoke.Name, status.Data, want)
		}
		return nil
	}
}
