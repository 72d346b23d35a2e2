package settings

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

const maxDigestBytes = 64

var states = map[towlinev1.SettingsState]v1alpha1.SettingsState{
	towlinev1.SettingsState_SETTINGS_STATE_APPLIED: v1alpha1.SettingsApplied,
	towlinev1.SettingsState_SETTINGS_STATE_FAILED:  v1alpha1.SettingsFailed,
	towlinev1.SettingsState_SETTINGS_STATE_SKIPPED: v1alpha1.SettingsSkipped,
}

// Options are what the package reads.
type Options struct {
	// Namespace is Towline's, the only one whose FleetEnrollments the manager caches.
	Namespace string
	Fleet     *fleet.View
}

// topic gives each agent its settings, on every replica.
type topic struct {
	enrollmentOf func(cluster string) string
	// trials has a *trial for each enrollment, nil if it has no settings.
	trials sync.Map
	// open is the set of *exchange.
	open sync.Map
}

// Setup runs the trials while mgr leads, and returns the topic that carries their outcome.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (stream.Topic, error) {
	t := &topic{enrollmentOf: func(cluster string) string { return o.Fleet.Cluster(cluster).Enrollment() }}
	_, enrollmentsErr := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetEnrollment{}, t.enrollmentChanged)
	_, clustersErr := fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetCluster{}, t.clusterChanged)
	return t, errors.Join(enrollmentsErr, clustersErr, setupController(mgr, o))
}

func (t *topic) enrollmentChanged(before, after *v1alpha1.FleetEnrollment) {
	if after == nil {
		t.trials.Delete(before.Name)
		return
	}
	if before != nil && before.UID == after.UID && before.Generation == after.Generation &&
		before.Annotations[v1alpha1.AnnotationSettingsTrial] == after.Annotations[v1alpha1.AnnotationSettingsTrial] {
		return
	}
	var current *trial
	if after.KeepsSettings() {
		current = new(trialOf(after))
	}
	t.trials.Store(after.Name, current)
	t.wake(func(string) bool { return true })
}

func (t *topic) clusterChanged(before, after *v1alpha1.FleetCluster) {
	if before != nil && after != nil && before.Labels[v1alpha1.LabelEnrollment] != after.Labels[v1alpha1.LabelEnrollment] {
		t.wake(func(cluster string) bool { return cluster == after.Name })
	}
}

func (t *topic) wake(concerns func(cluster string) bool) {
	for key := range t.open.Range {
		if e := key.(*exchange); concerns(e.cluster) && e.behind() {
			e.wake()
		}
	}
}

// wanted is nil while it is not known what a cluster should have.
func (t *topic) wanted(cluster string) *towlinev1.ArgoCDSettings {
	found, known := t.trials.Load(t.enrollmentOf(cluster))
	if !known {
		return nil
	}
	current := found.(*trial)
	if current == nil {
		return &towlinev1.ArgoCDSettings{}
	}
	if b := current.bundleFor(cluster); b.Digest != "" {
		return &towlinev1.ArgoCDSettings{Digest: b.Digest, Keys: b.Keys, Enrollment: current.Enrollment, Sequence: b.Sequence}
	}
	return nil
}

func (t *topic) Open(cluster string, wake func()) stream.Exchange {
	e := &exchange{topic: t, cluster: cluster, wake: wake}
	t.open.Store(e, nil)
	return e
}

// version has more than the digest, since an agent may have refused the same keys under an older sequence.
type version struct {
	digest, enrollment string
	sequence           int64
}

func versionOf(s *towlinev1.ArgoCDSettings) version {
	return version{s.GetDigest(), s.GetEnrollment(), s.GetSequence()}
}

// exchange is the settings of one stream.
type exchange struct {
	topic   *topic
	cluster string
	wake    func()

	mu sync.Mutex
	// held is what the agent's Hello named until settings are sent. A later report may be older than that.
	held     version
	sent     bool
	reported v1alpha1.SettingsStatus
}

func (e *exchange) Absorb(update *towlinev1.Status) error {
	report := update.GetArgocdSettings()
	if report == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reported = v1alpha1.SettingsStatus{}
	if report.Digest != "" {
		e.reported = v1alpha1.SettingsStatus{
			Digest:  wire.Clip(report.Digest, maxDigestBytes),
			State:   cmp.Or(states[report.State], v1alpha1.SettingsPending),
			Message: wire.Clip(report.Message, wire.MaxTextBytes),
		}
	}
	if !e.sent {
		e.held = version{report.Digest, report.Enrollment, report.Sequence}
	}
	return nil
}

func (e *exchange) Fill(batch *towlinev1.Orders) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if due := e.due(); due != nil {
		batch.ArgocdSettings, e.held, e.sent = due, versionOf(due), true
	}
}

func (e *exchange) behind() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.due() != nil
}

func (e *exchange) due() *towlinev1.ArgoCDSettings {
	if wanted := e.topic.wanted(e.cluster); versionOf(wanted) != e.held {
		return wanted
	}
	return nil
}

func (e *exchange) Describe(status *v1alpha1.FleetClusterStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	status.Settings = e.reported
}

func (e *exchange) Close() { e.topic.open.Delete(e) }
