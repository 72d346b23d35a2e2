package inspection

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// maxPerNamespace bounds a namespace's open questions and stored answers together.
const maxPerNamespace = 64

// work comes to an encoded answer.
type work func(context.Context) ([]byte, error)

// refusal is an outcome that is no answer.
type refusal struct {
	outcome v1alpha1.InspectionOutcome
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(outcome v1alpha1.InspectionOutcome, format string, args ...any) error {
	return refusal{outcome, fmt.Sprintf(format, args...)}
}

// route returns this replica's part in an open question, which may be none.
func (r *reconciler) route(ctx context.Context, in *v1alpha1.FleetInspection, age time.Duration) (work, error) {
	if err := r.Ledgers.WaitForSync(ctx); err != nil {
		return nil, err
	}
	if len(in.Finalizers) > 0 {
		return nil, refuse(v1alpha1.InspectionFailed, "a FleetInspection with a finalizer is not answered, since the answer could not be deleted")
	}
	var all v1alpha1.FleetInspectionList
	if err := r.client.List(ctx, &all, client.InNamespace(in.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	if ahead(all.Items, in) >= maxPerNamespace {
		return nil, refuse(v1alpha1.InspectionBusy, "namespace %s has %d FleetInspections already; delete those that were read, and ask again", in.Namespace, maxPerNamespace)
	}
	if answerer := r.Answerers[in.Spec.Question]; answerer != nil {
		if age > answer.Timeout {
			return nil, refuse(v1alpha1.InspectionFailed, "the hub found no answer within %s; ask again", answer.Timeout)
		}
		if !r.leads() {
			return nil, nil
		}
		return func(ctx context.Context) ([]byte, error) { return r.think(ctx, answerer, in) }, nil
	}

	c := r.Fleet.Cluster(in.Spec.Cluster)
	question, err := r.question(ctx, in, c)
	switch {
	case err != nil:
		return nil, err
	case !c.Fresh:
		return nil, refuse(v1alpha1.InspectionStale, "%s", rollout.Staleness(c).Message)
	case meta.IsStatusConditionFalse(c.Fleet.Status.Conditions, v1alpha1.ConditionConnected): // its last report still counts, for a while
		return nil, refuse(v1alpha1.InspectionStale, "its link to the hub has just closed")
	case age > answer.Timeout:
		return nil, refuse(v1alpha1.InspectionFailed, "the agent on %s did not answer within %s; it may be busy or older than the hub, or its link may have stalled", c.Name, answer.Timeout)
	case c.Fleet.Status.Link.Replica != r.Replica:
		return nil, nil
	}
	return func(ctx context.Context) ([]byte, error) { return r.Spokes.ask(ctx, in.Namespace, c.Name, question) }, nil
}

// ahead counts the inspections that have a better claim to a place. Every replica counts alike.
func ahead(all []v1alpha1.FleetInspection, in *v1alpha1.FleetInspection) (n int) {
	for i := range all {
		other := &all[i]
		older := cmp.Or(other.CreationTimestamp.Compare(in.CreationTimestamp.Time), strings.Compare(other.Name, in.Name)) < 0
		if other.Status.Outcome == v1alpha1.InspectionAnswered || older && other.Status.Outcome == "" {
			n++
		}
	}
	return n
}

func (r *reconciler) think(ctx context.Context, answerer Answerer, in *v1alpha1.FleetInspection) (encoded []byte, err error) {
	release, err := r.thinking.take(ctx, in.Namespace)
	if err != nil {
		return nil, err
	}
	defer release()
	// A reconciler's panic is recovered too. Here any team's input could otherwise stop each leader in turn.
	defer func() {
		if p := recover(); p != nil {
			log.FromContext(ctx).Error(fmt.Errorf("%v", p), "A question caused a panic", "stack", string(debug.Stack()))
			err = errors.New("the hub failed on this question; its log says why")
		}
	}()
	value, err := answerer(ctx, in)
	if err != nil {
		return nil, err
	}
	return answer.Encode(value)
}

// question is what the agent is sent, if the inspection's namespace may ask that of the cluster.
func (r *reconciler) question(ctx context.Context, in *v1alpha1.FleetInspection, c fleet.Cluster) (*towlinev1.Question, error) {
	spec, err := json.Marshal(in.Spec)
	if err != nil {
		return nil, err
	}
	if in.Spec.Question == v1alpha1.QuestionUpgrade {
		switch {
		case in.Namespace != r.Namespace:
			return nil, refuse(v1alpha1.InspectionFailed, "a question about a whole cluster is an administrator's; ask it in namespace %s", r.Namespace)
		case c.Enrollment() == "":
			return nil, refuse(v1alpha1.InspectionFailed, "cluster %q is not enrolled", c.Name)
		}
		return &towlinev1.Question{Spec: spec}, nil
	}
	l, err := r.ledger(in)
	if err != nil {
		return nil, err
	}
	bound, err := membership.Bound(ctx, r.client, in.Namespace, c)
	if err != nil {
		return nil, err
	}
	// The same words for a cluster that does not exist, and for one of another team's.
	if !bound || l.Members[c.Name] == nil {
		return nil, refuse(v1alpha1.InspectionFailed, "%s was not given to a cluster %q in its namespace's cluster sets; see why with: towline why %s %s -n %s",
			l.App, c.Name, l.App.Name, c.Name, l.App.Namespace)
	}
	order, err := l.Order(c.Name)
	if err != nil {
		return nil, refuse(v1alpha1.InspectionFailed, "%s", err)
	}
	// A removal names no Application, so the usual name is tried. The agent checks whose it is.
	return &towlinev1.Question{App: order.App, Application: cmp.Or(order.GetApply().GetName(), l.App.Name), Spec: spec}, nil
}

func (r *reconciler) ledger(in *v1alpha1.FleetInspection) (*ledger.Ledger, error) {
	app := types.NamespacedName{Namespace: in.Namespace, Name: in.Spec.Application}
	stored, err := r.Ledgers.Get(app)
	switch {
	case err != nil:
		return nil, refuse(v1alpha1.InspectionFailed, "the ledger of %s cannot be read: %s", app, err)
	case stored.Ledger == nil:
		return nil, refuse(v1alpha1.InspectionFailed, "the hub has given %s to no cluster; see why with: towline status %s -n %s", app, app.Name, app.Namespace)
	}
	return stored.Ledger, nil
}
