package stream

import (
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/condition"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// messagesKept bounds the size of a status in which everything fails.
const messagesKept = 50

var (
	states = map[towlinev1.State]v1alpha1.AppState{
		towlinev1.State_STATE_PROGRESSING: v1alpha1.AppProgressing,
		towlinev1.State_STATE_WAITING:     v1alpha1.AppWaiting,
		towlinev1.State_STATE_HEALTHY:     v1alpha1.AppHealthy,
		towlinev1.State_STATE_FAILED:      v1alpha1.AppFailed,
		towlinev1.State_STATE_SKIPPED:     v1alpha1.AppSkipped,
		towlinev1.State_STATE_REMOVING:    v1alpha1.AppRemoving,
		towlinev1.State_STATE_REMOVED:     v1alpha1.AppRemoved,
	}
	layers = map[towlinev1.Layer]v1alpha1.Layer{
		towlinev1.Layer_LAYER_CONFLICT:   v1alpha1.LayerConflict,
		towlinev1.Layer_LAYER_SPEC:       v1alpha1.LayerSpec,
		towlinev1.Layer_LAYER_PROJECT:    v1alpha1.LayerProject,
		towlinev1.Layer_LAYER_REPOSITORY: v1alpha1.LayerRepository,
		towlinev1.Layer_LAYER_RENDER:     v1alpha1.LayerRender,
		towlinev1.Layer_LAYER_PERMISSION: v1alpha1.LayerPermission,
		towlinev1.Layer_LAYER_APPLY:      v1alpha1.LayerApply,
		towlinev1.Layer_LAYER_WORKLOAD:   v1alpha1.LayerWorkload,
		towlinev1.Layer_LAYER_CHECK:      v1alpha1.LayerCheck,
	}
)

// observation is what a session knows at one moment.
type observation struct {
	link       v1alpha1.Link
	agent      v1alpha1.Agent
	argocd     *towlinev1.ArgoCD
	components []v1alpha1.Component
	standing   *towlinev1.Standing
	settings   settings
	released   bool
	reports    []*towlinev1.Report
	lastHeard  time.Time
	// ended is why the stream is gone, and silent is true once that has lasted long enough to be staleness.
	ended  error
	silent bool
	// order returns the version of the cluster's standing order for an app, if it has one.
	order func(app string) (epoch string, sequence int64, ok bool)
}

// describe returns the status that follows prev.
func describe(prev v1alpha1.FleetClusterStatus, o observation, now time.Time) v1alpha1.FleetClusterStatus {
	next := v1alpha1.FleetClusterStatus{Link: o.link, Agent: o.agent, ArgoCD: o.components, Apps: describeApps(o), Conditions: slices.Clone(prev.Conditions)}
	// Kept until the agent says otherwise, or a lock would seem to lapse whenever an agent starts.
	if next.Mode, next.ModeLocked, next.CommandsAllowed = prev.Mode, prev.ModeLocked, prev.CommandsAllowed; o.standing != nil {
		next.Mode, next.ModeLocked, next.CommandsAllowed = modes[o.standing.Mode], o.standing.Locked, o.standing.CommandsAllowed
	}
	next.Command, next.Local = o.settings.outcome(o.standing), *prev.Local.DeepCopy()
	if o.released {
		condition.Set(&next.Conditions, 0, v1alpha1.ConditionReleased, metav1.ConditionTrue, condition.Cause{Reason: "AgentConfirmed"})
	} else {
		meta.RemoveStatusCondition(&next.Conditions, v1alpha1.ConditionReleased)
	}

	if o.ended == nil {
		condition.Set(&next.Conditions, 0, v1alpha1.ConditionConnected, metav1.ConditionTrue, condition.Cause{Reason: "StreamOpen"})
	} else {
		next.Link.LastContact = metav1.NewTime(o.lastHeard).Rfc3339Copy()
		condition.Set(&next.Conditions, 0, v1alpha1.ConditionConnected, metav1.ConditionFalse,
			condition.Cause{Reason: "StreamEnded", Message: status.Convert(o.ended).Message()})
	}

	since := metav1.NewTime(now).Rfc3339Copy()
	switch {
	case errors.Is(o.ended, errRevoked):
		markStale(&next, condition.Cause{Reason: "Revoked", Message: status.Convert(o.ended).Message()})
	case errors.Is(o.ended, errUnenrolled):
		markStale(&next, condition.Cause{Reason: "NotEnrolled", Message: status.Convert(o.ended).Message()})
	case o.silent:
		since = next.Link.LastContact
		markStale(&next, condition.Cause{Reason: "LinkSilent", Message: "the agent is not heard from: " + status.Convert(o.ended).Message()})
	case !o.argocd.GetReconciling():
		markStale(&next, condition.Cause{Reason: "ArgoCDNotReconciling", Message: "Argo CD is not reconciling: " + o.argocd.GetMessage()})
	default:
		condition.Set(&next.Conditions, 0, v1alpha1.ConditionFresh, metav1.ConditionTrue, condition.Cause{Reason: "AgentReporting"})
	}
	date(next.Apps, prev.Apps, since)
	return next
}

func describeApps(o observation) []v1alpha1.AppStatus {
	var apps []v1alpha1.AppStatus
	for _, r := range o.reports {
		epoch, sequence, ordered := o.order(r.App)
		if !ordered && r.State == towlinev1.State_STATE_REMOVED {
			continue
		}
		app := v1alpha1.AppStatus{Name: r.App, Epoch: r.Version.GetEpoch(), Sequence: r.Version.GetSequence(), Unclaimed: !ordered}
		app.Adopted, app.Command = r.Adopted, command.Outcome(r.Command)
		switch state, known := states[r.State]; {
		case ordered && r.Refused.GetEpoch() == epoch && r.Refused.GetSequence() == sequence:
			app.State, app.Message = v1alpha1.AppAhead, "the cluster holds an order that this hub does not know, and keeps it"
		case known:
			app.State, app.Layer, app.Message, app.Soaked = state, layers[r.Layer], r.Message, r.Soaked
		default:
			app.State = v1alpha1.AppStale
		}
		apps = append(apps, app)
	}
	slices.SortFunc(apps, func(a, b v1alpha1.AppStatus) int { return strings.Compare(a.Name, b.Name) })
	trimMessages(apps)
	return apps
}

// trimMessages keeps the first few messages, those of failures before the rest.
func trimMessages(apps []v1alpha1.AppStatus) {
	left := messagesKept
	for _, failures := range []bool{true, false} {
		for i := range apps {
			if app := &apps[i]; app.Message != "" && (app.State == v1alpha1.AppFailed) == failures {
				if left--; left < 0 {
					app.Message = ""
				}
			}
		}
	}
	left = messagesKept
	for i := range apps {
		if answer := &apps[i].Command; answer.Message != "" {
			if left--; left < 0 {
				answer.Message = ""
			}
		}
	}
}

// markStale leaves no verdict in the status for a careless reader to find. A removal that is done stays done.
func markStale(s *v1alpha1.FleetClusterStatus, cause condition.Cause) {
	condition.Set(&s.Conditions, 0, v1alpha1.ConditionFresh, metav1.ConditionFalse, cause)
	for i := range s.Apps {
		if s.Apps[i].State != v1alpha1.AppRemoved {
			s.Apps[i].Outcome, s.Apps[i].Soaked = v1alpha1.Outcome{State: v1alpha1.AppStale}, false
		}
	}
	MarkLocalStale(&s.Local)
}

// MarkLocalStale leaves no verdict on a cluster's own Applications.
func MarkLocalStale(local *v1alpha1.Local) {
	local.Healthy = 0
	for i, app := range local.Applications {
		local.Applications[i] = v1alpha1.LocalApplication{Name: app.Name, Project: app.Project, Revision: app.Revision, Sync: "Unknown", Health: "Unknown"}
	}
}

// date gives each app the time at which its state began. Both lists are sorted by name.
func date(apps, prev []v1alpha1.AppStatus, now metav1.Time) {
	for i := range apps {
		app := &apps[i]
		for len(prev) > 0 && prev[0].Name < app.Name {
			prev = prev[1:]
		}
		app.Since = now
		if len(prev) > 0 && prev[0].Name == app.Name && prev[0].Sequence == app.Sequence && prev[0].State == app.State {
			app.Since = prev[0].Since
		}
	}
}
