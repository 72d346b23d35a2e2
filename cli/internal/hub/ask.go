package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

// patience outlasts the hub's own verdict on a question that nothing answers.
const patience = 2 * answer.Timeout

// ErrStale is wrapped by the error about a cluster that the hub cannot hear.
var ErrStale = errors.New("stale")

// Ask puts a question to the hub, and decodes the answer. It needs rights on FleetInspections in that namespace only.
func (c *Client) Ask(ctx context.Context, namespace string, question v1alpha1.FleetInspectionSpec, into any) error {
	// With no hub running, nothing would say that the cluster is stale.
	if replicas, err := c.Replicas(ctx); err != nil {
		return err
	} else if replicas.Down() {
		return fmt.Errorf("no hub is running in namespace %q, so every cluster is %w; check its Pods, or set --hub-namespace", c.Namespace, ErrStale)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("the hub did not answer within %s; check that its Pods run in namespace %s", patience, c.Namespace))
	defer cancel()
	for {
		status, err := c.ask(ctx, namespace, question)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		case status.Outcome == v1alpha1.InspectionAnswered:
			return answer.Decode(status.Answer, into)
		case status.Outcome == v1alpha1.InspectionStale:
			return fmt.Errorf("cluster %s is %w: %s", question.Cluster, ErrStale, status.Message)
		case status.Outcome != v1alpha1.InspectionBusy:
			return errors.New(status.Message)
		}
		select {
		case <-ctx.Done():
			return errors.New(status.Message)
		case <-time.After(wait.Jitter(time.Second, 1)):
		}
	}
}

func (c *Client) ask(ctx context.Context, namespace string, question v1alpha1.FleetInspectionSpec) (v1alpha1.FleetInspectionStatus, error) {
	inspection := &v1alpha1.FleetInspection{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: strings.ToLower(string(question.Question)) + "-"},
		Spec:       question,
	}
	if err := c.api.Create(ctx, inspection, client.FieldOwner("towline"), client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
		return inspection.Status, c.explain(err, &v1alpha1.FleetInspectionList{})
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = c.Delete(ctx, inspection) // the hub collects what is left
	}()
	for inspection.Status.Outcome == "" {
		if err := c.awaitOutcome(ctx, inspection); err != nil {
			return inspection.Status, err
		}
	}
	return inspection.Status, nil
}

// awaitOutcome updates an inspection until it has an outcome or the watch ends.
func (c *Client) awaitOutcome(ctx context.Context, inspection *v1alpha1.FleetInspection) error {
	list := &v1alpha1.FleetInspectionList{}
	events, err := c.api.Watch(ctx, list, client.InNamespace(inspection.Namespace), client.MatchingFields{metav1.ObjectNameField: inspection.Name})
	if err != nil {
		return c.explain(err, list)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if seen, ok := event.Object.(*v1alpha1.FleetInspection); ok && seen.Status.Outcome != "" {
			inspection.Status = seen.Status
			return nil
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(firstRetry):
		return nil
	}
}
