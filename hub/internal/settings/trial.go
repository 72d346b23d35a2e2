package settings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/canary"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

const (
	reasonRolledOut = "RolledOut"
	// These bound the record.
	maxExcused = 100
	maxFormer  = 500

	wayBack = "the canaries keep the new settings until you correct them, or revert the spec, which takes effect at once"
)

// trial says which settings each of an enrollment's clusters is given.
type trial struct {
	// Enrollment is the name of the one that this was written for.
	Enrollment string `json:"enrollment"`
	// Stable is for every cluster but the canaries.
	Stable bundle `json:"stable,omitzero"`
	// Former were canaries. With nothing stable to go back to, they lose the keys that they tried.
	Former []string `json:"former,omitempty"`
	// Target is on trial. Without it, the rest is empty.
	Target   bundle   `json:"target,omitzero"`
	Canaries []string `json:"canaries,omitempty"`
	// Selector is the one that picked the canaries.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Excused are the apps that were not healthy on a canary when it was picked, and so prove nothing.
	Excused []string `json:"excused,omitempty"`
	// Since is when the trial began.
	Since time.Time `json:"since,omitzero"`
	// Well is when the canaries were first seen with the target and all their apps healthy, if none has failed since.
	Well time.Time `json:"well,omitzero"`
}

func (t trial) bundleFor(cluster string) bundle {
	if slices.Contains(t.Canaries, cluster) {
		return t.Target
	}
	if t.Stable.Digest == "" && slices.Contains(t.Former, cluster) {
		return bundle{Digest: noKeys.Digest, Sequence: t.Stable.Sequence}
	}
	return t.Stable
}

// step is what follows from one look at the clusters.
type step struct {
	trial
	cause     condition.Cause
	recheckIn time.Duration
}

// next takes a trial towards the enrollment's settings. members are its clusters, sorted by name.
func (t trial) next(spec v1alpha1.ArgoCD, members []fleet.Cluster, now time.Time) step {
	members = keep(members, func(c fleet.Cluster) bool { return canary.Eligible(c) && !c.Suspended() && !c.Autonomous() })
	var s step
	if spec.Settings == nil {
		s = t.withdraw(members)
	} else {
		s = t.advance(spec, members, now)
	}
	// The clock keeps the sequence rising when the record was lost, or restored from an older one.
	sequence := max(t.Stable.Sequence+1, t.Target.Sequence+1, now.UnixMilli())
	if s.Target.Digest != "" && (s.Target.Digest != t.Target.Digest || !slices.Equal(s.Canaries, t.Canaries)) {
		s.Target.Sequence = sequence
	}
	if s.Stable.Sequence = t.Stable.Sequence; s.Stable.Digest != t.Stable.Digest || !sets.New(s.Canaries...).HasAll(t.Canaries...) {
		s.Stable.Sequence = sequence
	}
	return s
}

// withdraw takes the canaries off settings that never passed, before an enrollment lets go. It then returns no cause.
func (t trial) withdraw(members []fleet.Cluster) step {
	t = trial{Stable: t.Stable, Former: t.former(nil)}
	waiting := keep(members, func(c fleet.Cluster) bool {
		b := t.bundleFor(c.Name)
		return slices.Contains(t.Former, c.Name) && !b.appliedOn(c) && !b.is(c, v1alpha1.SettingsSkipped)
	})
	if len(waiting) == 0 {
		return step{}
	}
	return t.report(0, "Reverting", "waiting for %d canaries (%s) to give up the settings that they tried; see status.settings of their FleetClusters", len(waiting), some(waiting))
}

// former is what Former becomes when the canaries change.
func (t trial) former(canaries []string) []string {
	former := slices.DeleteFunc(slices.Concat(t.Canaries, t.Former), func(name string) bool { return slices.Contains(canaries, name) })
	return former[:min(len(former), maxFormer)]
}

func (t trial) advance(spec v1alpha1.ArgoCD, members []fleet.Cluster, now time.Time) step {
	wanted, err := compile(*spec.Settings)
	if err != nil {
		t.Well = time.Time{} // nobody watches the canaries meanwhile
		return t.report(0, "Invalid", "every cluster keeps what it has, since spec.argoCD.settings cannot be used: %v", err)
	}
	if t.Stable.Digest == wanted.Digest {
		return rolledOut(wanted, members)
	}
	if t.Target.Digest != wanted.Digest {
		// The canaries stay, and so do their excuses: what the last target broke, this one must mend.
		t.Target, t.Since, t.Well = wanted, now, time.Time{}
	}
	rollout := spec.SettingsRollout
	canaries := keep(members, func(c fleet.Cluster) bool { return slices.Contains(t.Canaries, c.Name) })
	if len(canaries) == 0 || !equality.Semantic.DeepEqual(t.Selector, rollout.CanarySelector) {
		wait := max(t.Since.Add(canary.Gathering).Sub(now), 0)
		if canaries, err = canary.Pick(members, rollout.CanarySelector, wait > 0); err != nil {
			return t.report(0, "NoCanary", "spec.argoCD.settingsRollout.canarySelector is invalid: %v", err)
		}
		if len(canaries) == 0 {
			return t.report(wait, "NoCanary", "no cluster is ready to be a canary; if this lasts, check spec.argoCD.settingsRollout.canarySelector")
		}
		t.Excused, t.Former = t.excuses(canaries), t.former(fleet.Names(canaries))
		t.Canaries, t.Selector, t.Well = fleet.Names(canaries), rollout.CanarySelector, time.Time{}
	}
	s := t.judge(canaries, rollout.Soak, now)
	if s.cause.Reason == "" {
		return rolledOut(wanted, members)
	}
	return s
}

// excuses never grows by a cluster that is a canary already, whose apps the target may have broken.
func (t trial) excuses(canaries []fleet.Cluster) []string {
	excused := sets.New(t.Excused...)
	for _, c := range canaries {
		for _, app := range c.Fleet.Status.Apps {
			if unwell(app) && app.State != v1alpha1.AppStale && !slices.Contains(t.Canaries, c.Name) && len(excused) < maxExcused {
				excused.Insert(app.Name)
			}
		}
	}
	return sets.List(excused)
}

func unwell(app v1alpha1.AppStatus) bool {
	return app.State == v1alpha1.AppFailed || app.State == v1alpha1.AppProgressing || app.State == v1alpha1.AppStale
}

// judge returns no cause once the canaries have passed.
func (t trial) judge(canaries []fleet.Cluster, soak *metav1.Duration, now time.Time) step {
	well := t.Well
	t.Well = time.Time{}
	if failed := keep(canaries, t.Target.failedOn); len(failed) > 0 {
		return t.report(0, "Halted", "canary %s cannot take the settings; %s. %s", failed[0].Name, wayBack, failed[0].Fleet.Status.Settings.Message)
	}
	if missing := keep(canaries, func(c fleet.Cluster) bool { return !t.Target.appliedOn(c) }); len(missing) > 0 {
		return t.report(0, "AwaitingCanaries", "waiting for %d of %d canaries (%s) to be fresh and have the settings", len(missing), len(canaries), some(missing))
	}
	var unsettled string
	for _, c := range canaries {
		for _, app := range c.Fleet.Status.Apps {
			switch {
			case !unwell(app) || slices.Contains(t.Excused, app.Name):
			case app.State == v1alpha1.AppFailed:
				return t.report(0, "Halted", "app %s fails on canary %s; %s. %s: %s", app.Name, c.Name, wayBack, app.Layer, app.Message)
			case unsettled == "":
				unsettled = app.Name + " to be healthy on canary " + c.Name
			}
		}
	}
	// An app that is on its way, as in any rollout of its own, puts off the end of the soak but does not restart it.
	if t.Well = well; unsettled != "" {
		return t.report(0, "AwaitingCanaries", "waiting for app %s", unsettled)
	}
	if t.Well.IsZero() {
		t.Well = now
	}
	if end := canary.SoakEnd(canaries, t.Well, soak); end.After(now) {
		return t.report(end.Sub(now), "Soaking", "the canaries (%s) have the settings, and must stay well until %s", some(canaries), end.UTC().Format(time.RFC3339))
	}
	return step{}
}

func rolledOut(b bundle, members []fleet.Cluster) step {
	t := trial{Stable: b}
	if failed := keep(members, b.failedOn); len(failed) > 0 {
		return t.report(0, "NotApplied", "%d clusters cannot take the settings, such as %s: %s", len(failed), failed[0].Name, failed[0].Fleet.Status.Settings.Message)
	}
	// No count, which would cost a write whenever one of thousands of clusters answered.
	if slices.ContainsFunc(members, func(c fleet.Cluster) bool { return c.Fresh && !b.appliedOn(c) && !b.is(c, v1alpha1.SettingsSkipped) }) {
		return t.report(0, "Applying", "every cluster is given settings %s, and some have yet to apply them; see status.settings of the FleetClusters", b.Digest)
	}
	return t.report(0, reasonRolledOut, "every cluster is given settings %s, and the fresh ones have them", b.Digest)
}

func (b bundle) appliedOn(c fleet.Cluster) bool { return b.is(c, v1alpha1.SettingsApplied) }

func (b bundle) failedOn(c fleet.Cluster) bool { return b.is(c, v1alpha1.SettingsFailed) }

func (b bundle) is(c fleet.Cluster, state v1alpha1.SettingsState) bool {
	return c.Fresh && c.Fleet.Status.Settings.Digest == b.Digest && c.Fleet.Status.Settings.State == state
}

func (t trial) report(recheckIn time.Duration, reason, format string, args ...any) step {
	return step{trial: t, cause: condition.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}, recheckIn: recheckIn}
}

func keep(clusters []fleet.Cluster, wanted func(fleet.Cluster) bool) (kept []fleet.Cluster) {
	for _, c := range clusters {
		if wanted(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

func some(clusters []fleet.Cluster) string {
	return strings.Join(fleet.Names(clusters[:min(len(clusters), 5)]), ", ")
}
