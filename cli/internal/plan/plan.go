package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/internal/answer"
)

// Result is what a change would do.
type Result struct {
	// Changes is true if any cluster would gain, change or lose an app, or be refused it.
	Changes bool             `json:"changes"`
	Apps    []answer.AppPlan `json:"apps"`
	// Notes say what was left out.
	Notes []string `json:"notes,omitempty"`
}

// Make asks the hub about each namespace that a change concerns. With an error, the result has what could be planned.
func Make(ctx context.Context, c *hub.Client, change Change) (Result, error) {
	r := Result{Apps: []answer.AppPlan{}}
	proposals, err := r.propose(ctx, c, change)
	if err != nil {
		return r, err
	}
	var errs []error
	unseen := map[string]int{}
	for _, namespace := range slices.Sorted(maps.Keys(proposals)) {
		proposals[namespace].Labels = change.Labels
		plan, err := ask(ctx, c, namespace, change.App, proposals[namespace])
		errs = append(errs, err)
		for _, cluster := range plan.Unseen {
			if unseen[cluster]++; unseen[cluster] == len(proposals) {
				errs = append(errs, fmt.Errorf("cluster %q is in no set that is bound to a namespace which was planned; check its name, and -n", cluster))
			}
		}
		for _, app := range plan.Apps {
			if app.Error != "" {
				errs = append(errs, fmt.Errorf("%s/%s: %s", app.Namespace, app.Name, app.Error))
			}
			r.Apps, r.Changes = append(r.Apps, app), r.Changes || app.Changes()
		}
	}
	return r, errors.Join(errs...)
}

// propose returns a proposal for each namespace to ask.
func (r *Result) propose(ctx context.Context, c *hub.Client, change Change) (map[string]*answer.Proposal, error) {
	objects, notes, err := change.sift()
	if r.Notes = notes; err != nil {
		return nil, err
	}
	proposals := map[string]*answer.Proposal{}
	include := func(namespace string) *answer.Proposal {
		if proposals[namespace] == nil {
			proposals[namespace] = &answer.Proposal{}
		}
		return proposals[namespace]
	}
	for _, o := range objects {
		if err := add(include(o.Metadata.Namespace), o); err != nil {
			return nil, err
		}
		if err := validate(ctx, c, o); apierrors.IsForbidden(err) {
			r.Notes = append(r.Notes, fmt.Sprintf("%s: the API server has not validated this %s: %v", where(o), o.Kind, err))
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", where(o), err)
		}
	}
	if slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.Kind == kindPlacement }) {
		r.Notes = append(r.Notes, "ApplicationSets and enrollments that read these Placements are not planned")
	}
	if len(change.Labels) > 0 {
		namespaces, err := r.reach(ctx, c, change)
		if err != nil {
			return nil, err
		}
		for _, namespace := range namespaces {
			include(namespace)
		}
	}
	if len(proposals) == 0 {
		include(change.Namespace)
	}
	return proposals, nil
}

// reach lists the namespaces in which to plan a label edit: as a cluster's labels belong to no namespace, all that have an app.
func (r *Result) reach(ctx context.Context, c *hub.Client, change Change) ([]string, error) {
	const besides = "ApplicationSets and enrollments that read these labels are not planned"
	var apps metav1.PartialObjectMetadataList
	apps.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kindApp + "List"))
	narrow := change.Chosen || change.App != ""
	if !narrow {
		err := c.List(ctx, &apps)
		if narrow = apierrors.IsForbidden(err); err != nil && !narrow {
			return nil, err
		}
	}
	if narrow {
		r.Notes = append(r.Notes, "other namespaces' apps, "+besides)
		return []string{change.Namespace}, nil
	}
	r.Notes = append(r.Notes, besides)
	var namespaces []string
	for _, app := range apps.Items {
		namespaces = append(namespaces, app.Namespace)
	}
	return namespaces, nil
}

// validate has the API server try the object's spec, so that what it would refuse is not planned.
func validate(ctx context.Context, c *hub.Client, o manifest.Object) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(o.JSON); err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	api, dryRun := c.Dynamic.Resource(resource).Namespace(o.Metadata.Namespace), []string{metav1.DryRunAll}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := api.Get(ctx, o.Metadata.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			object.SetResourceVersion("")
			_, err = api.Create(ctx, &object, metav1.CreateOptions{DryRun: dryRun})
		} else if err == nil {
			stored.Object["spec"] = object.Object["spec"]
			_, err = api.Update(ctx, stored, metav1.UpdateOptions{DryRun: dryRun})
		}
		return err
	})
}

func ask(ctx context.Context, c *hub.Client, namespace, app string, proposal *answer.Proposal) (plan answer.Plan, err error) {
	text, err := json.Marshal(proposal)
	if err != nil {
		return plan, err
	}
	if len(text) > answer.MaxProposalBytes {
		return plan, fmt.Errorf("the change to namespace %q is over the limit of %d KiB; plan fewer objects at a time", namespace, answer.MaxProposalBytes>>10)
	}
	err = c.Ask(ctx, namespace, v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionPlan, Application: app, Proposal: string(text)}, &plan)
	return plan, err
}
