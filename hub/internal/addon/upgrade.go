package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/canary"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

const defaultTimeout = 10 * time.Minute

// upgrade says which image each of an enrollment's clusters is given.
type upgrade struct {
	// UID is the enrollment's when this was written. A restore changes it.
	UID types.UID `json:"uid"`
	// Stable is for every cluster but the canaries. It is empty if the hub cannot know it: each then keeps what it has.
	Stable string `json:"stable,omitempty"`
	// Target is on trial. Without it, the rest is empty.
	Target   string   `json:"target,omitempty"`
	Canaries []string `json:"canaries,omitempty"`
	// Selector is the one that picked the canaries.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Since is when the canaries were given the target or, while there are none, when the search for them began.
	Since time.Time `json:"since,omitzero"`
	// AllBack is when all the canaries were first seen back, if they still are.
	AllBack time.Time `json:"allBack,omitzero"`
}

func (u upgrade) imageFor(cluster string) string {
	if slices.Contains(u.Canaries, cluster) {
		return u.Target
	}
	return u.Stable
}

// step is what follows from one look at the canaries.
type step struct {
	upgrade
	cause     condition.Cause
	recheckIn time.Duration
}

// next takes an upgrade towards the hub's image. members are the enrollment's clusters, sorted by name.
func (u upgrade) next(image string, spec v1alpha1.AgentUpgrade, members []fleet.Cluster, now time.Time) step {
	if u.Stable == image {
		return rolledOut(image)
	}
	if u.Target != image {
		// The canaries stay: if the last image broke them, they need this one most, and no others are put at risk.
		u.Target, u.Since, u.AllBack = image, now, time.Time{}
	}
	members = slices.DeleteFunc(slices.Clone(members), func(c fleet.Cluster) bool { return !canary.Eligible(c) })
	canaries := slices.DeleteFunc(slices.Clone(members), func(c fleet.Cluster) bool { return !slices.Contains(u.Canaries, c.Name) })
	if len(canaries) > 0 && equality.Semantic.DeepEqual(u.Selector, spec.CanarySelector) {
		return u.judge(spec, canaries, now)
	}

	wait := max(u.Since.Add(canary.Gathering).Sub(now), 0)
	canaries, err := canary.Pick(members, spec.CanarySelector, wait > 0)
	if err != nil {
		return u.report(0, "NoCanary", "spec.agentUpgrade.canarySelector is invalid: %v", err)
	}
	u.Canaries, u.AllBack = fleet.Names(canaries), time.Time{}
	if len(canaries) == 0 {
		return u.report(wait, "NoCanary", "no cluster is ready to be a canary; if this lasts, check spec.agentUpgrade.canarySelector")
	}
	u.Selector, u.Since = spec.CanarySelector, now
	return u.judge(spec, canaries, now)
}

func (u upgrade) judge(spec v1alpha1.AgentUpgrade, canaries []fleet.Cluster, now time.Time) step {
	missing := slices.DeleteFunc(slices.Clone(canaries), u.isBack)
	if len(missing) > 0 {
		u.AllBack = time.Time{}
		who := fmt.Sprintf("%d of %d canaries (%s)", len(missing), len(canaries), strings.Join(fleet.Names(missing[:min(len(missing), 5)]), ", "))
		timeout := cmp.Or(spec.Timeout, &metav1.Duration{Duration: defaultTimeout}).Duration
		if left := u.Since.Add(timeout).Sub(now); left > 0 {
			return u.report(left, "AwaitingCanaries", "waiting for %s to come back", who)
		}
		return u.report(0, "Halted", "%s are not back and fresh after %s; look at their Deployment %s, "+
			"or give the hub another agent image", who, timeout, agentName)
	}

	if u.AllBack.IsZero() {
		u.AllBack = now
	}
	if end := canary.SoakEnd(canaries, u.AllBack, spec.Soak); end.After(now) {
		return u.report(end.Sub(now), "Soaking", "all %d canaries are back, and must stay so until %s", len(canaries), end.UTC().Format(time.RFC3339))
	}
	return rolledOut(u.Target)
}

// isBack goes by the image, since an old agent reconnects too, and two images may have one version.
func (u upgrade) isBack(c fleet.Cluster) bool {
	return c.Fresh && c.Fleet.Status.Agent.Image == u.Target && connected(c)
}

func (u upgrade) report(recheckIn time.Duration, reason, format string, args ...any) step {
	message := fmt.Sprintf(format, args...) + fmt.Sprintf(". The new image is %s; the other clusters keep %s", u.Target, cmp.Or(u.Stable, "what they have"))
	return step{upgrade: u, cause: condition.Cause{Reason: reason, Message: message}, recheckIn: recheckIn}
}

func rolledOut(image string) step {
	return step{upgrade: upgrade{Stable: image}, cause: condition.Cause{Reason: "RolledOut", Message: "every cluster is given " + image}}
}

// restored is what can be believed of a record from a backup. The fleet may have moved on since, so any stable image
// but the hub's could be a downgrade. The hub's may yet be one that failed, so it goes on trial.
func (u upgrade) restored(image string) upgrade {
	if u.Stable == image {
		return upgrade{Stable: image}
	}
	return upgrade{Canaries: u.Canaries, Selector: u.Selector}
}

// firstUpgrade is for an enrollment that is new or has lost its record. given are the images in its clusters' ManifestWorks.
// No cluster's image is taken for another's, since a cluster can say what it likes and can edit its own ManifestWork.
func firstUpgrade(image string, given, stableElsewhere []string) upgrade {
	switch {
	case slices.ContainsFunc(given, func(g string) bool { return g != image }):
		return upgrade{}
	case len(given) == 0 && len(stableElsewhere) > 0 && !slices.Contains(stableElsewhere, image):
		return upgrade{Stable: slices.Max(stableElsewhere)} // an image on trial there must not spread through here
	}
	return upgrade{Stable: image}
}

func connected(c fleet.Cluster) bool {
	return meta.IsStatusConditionTrue(c.Fleet.Status.Conditions, v1alpha1.ConditionConnected)
}
