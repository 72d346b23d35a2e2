// Package tenancy decides whether a team may give a cluster an Application, once that is rendered.
//
// The hub sees only the Application's spec. What its manifests hold is for the cluster's own Argo CD to judge, by its
// copy of the project. Which clusters a team reaches at all is decided in package membership.
package tenancy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/project"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Rules implements application.Tenancy.
type Rules struct {
	projects *project.Store
	fleet    *fleet.View
	reserved *reservations
}

// New returns Rules that follow a cache which has not been started yet.
func New(ctx context.Context, informers cache.Informers, projects *project.Store, view *fleet.View) (*Rules, error) {
	reserved, err := followReservations(ctx, informers)
	if err != nil {
		return nil, err
	}
	return &Rules{projects: projects, fleet: view, reserved: reserved}, nil
}

// WaitForSync waits until the first read of the rules has ended, well or badly.
func (r *Rules) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), r.projectsRead, r.reserved.enrollmentsSynced, r.reserved.addonsSynced) {
		return fmt.Errorf("read the rules of tenancy: %w", ctx.Err())
	}
	return nil
}

func (r *Rules) projectsRead() bool {
	_, err := r.projects.Read()
	return !errors.Is(err, argocd.ErrLoading)
}

// Subscribe adds a function to call when Permit may answer differently.
func (r *Rules) Subscribe(f func()) {
	r.projects.Subscribe(f)
	r.reserved.subscribe(f)
}

// applicationSpec is the part of Argo CD's that the rules read.
type applicationSpec struct {
	Project     string `json:"project"`
	Destination struct {
		Namespace string `json:"namespace"`
	} `json:"destination"`
}

// Permit returns why the apps of a namespace may not give a cluster an Application, or the zero value.
// Until WaitForSync returns, it permits nothing.
func (r *Rules) Permit(namespace, cluster string, apply *towlinev1.Apply) v1alpha1.Outcome {
	var spec applicationSpec
	// Like the API server, and unlike encoding/json, this decoder never takes "Project" for "project".
	if json.Unmarshal(apply.GetSpec(), &spec) != nil {
		return refuse(v1alpha1.LayerSpec, "spec.project and spec.destination.namespace must be strings; put them in quotes")
	}
	allowed, err := r.projects.For(namespace, cmp.Or(spec.Project, "default"))
	if err != nil {
		return refuse(v1alpha1.LayerProject, err.Error())
	}
	c := r.fleet.Cluster(cluster)
	reserved, known := r.reserved.on(c)
	if !known {
		return v1alpha1.Outcome{State: v1alpha1.AppProgressing, Message: "the cluster's FleetEnrollment is missing, so the hub cannot tell which namespace is Argo CD's"}
	}
	if err := allowed.PermitDestination(c, spec.Destination.Namespace, slices.Contains(reserved, spec.Destination.Namespace)); err != nil {
		return refuse(v1alpha1.LayerProject, err.Error())
	}
	return v1alpha1.Outcome{}
}

func refuse(layer v1alpha1.Layer, why string) v1alpha1.Outcome {
	return v1alpha1.Outcome{State: v1alpha1.AppFailed, Layer: layer, Message: why}
}
