// Package settings keeps the hub's keys in Argo CD's configuration, beside those of others.
package settings

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/standing"
	pb "towline.io/towline/proto/towline/v1"
)

// Settings change rarely and one of their kinds may be absent, so the agent looks now and then, and keeps no cache.
const (
	firstPause   = 500 * time.Millisecond
	longestPause = 30 * time.Second
)

// Keeper holds the settings in memory. After a restart, what it wrote stays as it is until the hub sends them again.
type Keeper struct {
	place   place
	report  func(*pb.SettingsReport)
	log     *slog.Logger
	changed chan struct{}

	mu     sync.Mutex
	wanted *pb.ArgoCDSettings
	// spared is why nothing may be written.
	spared string
	last   *pb.SettingsReport
}

// New returns a keeper for the Argo CD in a namespace. report must not block.
func New(clients *kube.Clients, namespace string, report func(*pb.SettingsReport), log *slog.Logger) *Keeper {
	return &Keeper{
		place: newPlace(clients, namespace), report: report, log: log, changed: make(chan struct{}, 1),
		spared: "the agent is starting",
	}
}

// Configure takes the hub's settings.
func (k *Keeper) Configure(wanted *pb.ArgoCDSettings) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.wanted = wanted
	report := reportOn(wanted, pb.SettingsState_SETTINGS_STATE_UNSPECIFIED, "")
	if k.last.GetDigest() == report.Digest && k.last.GetState() == pb.SettingsState_SETTINGS_STATE_APPLIED {
		report.State, report.Message = k.last.State, k.last.Message // a new sequence alone should cost the hub no write
	}
	k.publish(report) // at once, so that the next Hello names what is held
	k.wake()
}

// Stand says whether the agent may write.
func (k *Keeper) Stand(s standing.Standing) {
	spared := s.Suspension
	if s.Autonomous {
		spared = "the cluster is autonomous"
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if spared != k.spared {
		k.spared = spared
		k.wake()
	}
}

func (k *Keeper) wake() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// Run works until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	for pause := longestPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-k.changed:
			pause = firstPause
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		}
		k.reconcile(ctx)
	}
}

func (k *Keeper) reconcile(ctx context.Context) {
	k.mu.Lock()
	wanted, spared := k.wanted, k.spared
	k.mu.Unlock()
	if wanted.GetDigest() == "" {
		return
	}
	state, message := pb.SettingsState_SETTINGS_STATE_SKIPPED, spared
	if spared == "" {
		work, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		var err error
		if state, message, err = k.place.write(work, wanted); err != nil {
			state, message = stateAfter(err), err.Error()
		}
	}
	report := reportOn(wanted, state, message)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.wanted == wanted && ctx.Err() == nil && !proto.Equal(report, k.last) {
		k.log.Info("settings of Argo CD", "digest", report.Digest, "state", report.State, "message", report.Message)
		k.publish(report)
	}
}

// stateAfter keeps an API server that gives no answer from being blamed on the settings.
func stateAfter(err error) pb.SettingsState {
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return pb.SettingsState_SETTINGS_STATE_UNSPECIFIED
	}
	return pb.SettingsState_SETTINGS_STATE_FAILED
}

func reportOn(s *pb.ArgoCDSettings, state pb.SettingsState, message string) *pb.SettingsReport {
	return &pb.SettingsReport{
		Digest: s.GetDigest(), Enrollment: s.GetEnrollment(), Sequence: s.GetSequence(), State: state, Message: judge.Clean(message),
	}
}

func (k *Keeper) publish(report *pb.SettingsReport) {
	k.last = report
	k.report(report)
}
