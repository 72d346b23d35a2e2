// Package evidence gathers the proof of an app's release from its clusters.
package evidence

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/answer"
)

// askedAtOnce leaves room in the namespace for others' questions.
const askedAtOnce = 16

// Report is the evidence of one app.
type Report struct {
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	GatheredAt time.Time `json:"gatheredAt"`
	// Revision is the one that the clusters should run.
	Revision int64 `json:"revision"`
	// Selected counts all of the app's clusters, whether or not they are listed.
	Selected int32 `json:"selected"`
	// Skipped are those of them that Towline does not deliver to.
	Skipped int32 `json:"skipped"`
	// Unsettled is the app's Stalled or Reconciling message. While it is set, the revision may not be what the spec asks for.
	Unsettled string    `json:"unsettled,omitempty"`
	Proven    int       `json:"proven"`
	Clusters  []Cluster `json:"clusters"`
}

// Cluster is the evidence from one cluster.
type Cluster struct {
	Name string `json:"name"`
	// Revision is what the hub gave the cluster, and State is how the hub finds it.
	Revision int64             `json:"revision,omitempty"`
	State    v1alpha1.AppState `json:"state"`
	Verdict  answer.Verdict    `json:"verdict"`
	Summary  string            `json:"summary"`
	answer.Evidence
}

// Gather asks the named clusters, or all of the app's. One that does not answer is listed as unproven.
func Gather(ctx context.Context, c *hub.Client, app *v1alpha1.FleetApplication, only []string) (Report, error) {
	ask := func(question v1alpha1.Question, cluster string, into any) error {
		return c.Ask(ctx, app.Namespace, v1alpha1.FleetInspectionSpec{Question: question, Application: app.Name, Cluster: cluster}, into)
	}
	var before, after answer.Clusters
	if err := ask(v1alpha1.QuestionClusters, "", &before); err != nil {
		return Report{}, err
	}
	members, err := choose(before.Clusters, only)
	if err != nil {
		return Report{}, err
	}
	report := Report{
		Namespace: app.Namespace, Name: app.Name, GatheredAt: c.Now().UTC().Truncate(time.Second),
		Revision: app.Status.Revision, Selected: app.Status.Summary.Selected, Skipped: app.Status.Summary.Skipped,
		Unsettled: unsettled(app.Status.Conditions), Clusters: make([]Cluster, len(members)),
	}
	seen, failures := make([]answer.Evidence, len(members)), make([]error, len(members))
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	for i, member := range members {
		group.Go(func() error {
			failures[i] = ask(v1alpha1.QuestionEvidence, member.Name, &seen[i])
			return nil
		})
	}
	_ = group.Wait() // each failure is kept
	if err := ask(v1alpha1.QuestionClusters, "", &after); err != nil {
		return Report{}, err
	}
	now := make(map[string]answer.Cluster, len(after.Clusters))
	for _, member := range after.Clusters {
		now[member.Name] = member
	}
	for i, member := range members {
		report.Clusters[i] = sumUp(report.Revision, member, now[member.Name], seen[i], failures[i])
		if report.Clusters[i].Verdict == answer.Proven {
			report.Proven++
		}
	}
	return report, nil
}

func unsettled(conditions []metav1.Condition) string {
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) {
		return "" // it is Reconciling only for clusters that leave
	}
	for _, c := range conditions {
		if c.Status == metav1.ConditionTrue && (c.Type == v1alpha1.ConditionStalled || c.Type == v1alpha1.ConditionReconciling) {
			return fmt.Sprintf("%s (%s): %s", c.Type, c.Reason, c.Message)
		}
	}
	return ""
}

// Passes reports whether the spec's release is proven on the listed clusters if they were named,
// or else on all that Towline delivers the app to.
func (r Report) Passes(named bool) bool {
	lacking := slices.ContainsFunc(r.Clusters, func(c Cluster) bool {
		return c.Verdict != answer.Proven && (named || c.State != v1alpha1.AppSkipped && c.Revision != 0)
	})
	return r.Unsettled == "" && r.Proven > 0 && !lacking && (named || r.Proven >= int(r.Selected-r.Skipped))
}

func choose(members []answer.Cluster, only []string) ([]answer.Cluster, error) {
	for _, name := range only {
		if !slices.ContainsFunc(members, func(c answer.Cluster) bool { return c.Name == name }) {
			return nil, fmt.Errorf("the app was not given to a cluster %q; the command \"why\" says what keeps it away", name)
		}
	}
	return slices.DeleteFunc(members, func(c answer.Cluster) bool { return len(only) > 0 && !slices.Contains(only, c.Name) }), nil
}

// sumUp takes the hub's view from before and after the cluster answered. Only if both are healthy at the revision
// is the answer known to be about that revision.
func sumUp(revision int64, before, after answer.Cluster, seen answer.Evidence, failure error) Cluster {
	c := Cluster{Name: before.Name, Revision: before.Revision, State: before.State, Verdict: answer.Unproven, Evidence: seen}
	failed := slices.IndexFunc(seen.Layers, func(p answer.Proof) bool { return p.Verdict == answer.Failed })
	lacking := slices.IndexFunc(seen.Layers, func(p answer.Proof) bool { return p.Verdict != answer.Proven && p.Verdict != answer.Absent })
	switch {
	case failure != nil:
		c.Summary, c.Evidence = failure.Error(), answer.Evidence{}
	case !slices.EqualFunc(seen.Layers, answer.EvidenceLayers[:], func(p answer.Proof, name string) bool { return p.Layer == name }):
		c.Summary, c.Evidence = "the agent did not answer with the six layers", answer.Evidence{}
	case before.Revision != revision:
		c.Summary = fmt.Sprintf("the cluster was not given revision %d", revision)
	case after.Revision != before.Revision:
		c.Summary = "the cluster's order changed while it was asked"
	case failed >= 0:
		c.Verdict, c.Summary = answer.Failed, seen.Layers[failed].Layer+": "+seen.Layers[failed].Summary
	case lacking >= 0:
		c.Summary = seen.Layers[lacking].Layer + ": " + seen.Layers[lacking].Summary
	case before.State != v1alpha1.AppHealthy || after.State != v1alpha1.AppHealthy:
		c.Summary = "the hub did not find the cluster healthy at its order throughout"
	default:
		c.Verdict, c.Summary = answer.Proven, "every layer that the cluster has is proven"
	}
	return c
}
