package spoke

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/store"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	// retryRejected is how soon a rejected write is tried again: a CRD or a Role may have changed.
	retryRejected = 30 * time.Second
	// The agent undoes repairBurst changes at once, then one each repairEvery, so that a fight with another controller is slow.
	repairBurst = 10
	repairEvery = 10 * time.Second
)

// apply enforces the desired Application or, if the API server will not have it, the one that it last took.
func (s *Spoke) apply(ctx context.Context, a *app, uncached bool) (judge.Verdict, error) {
	if err := s.mayEnforce(a); err != nil {
		return judge.Verdict{}, err
	}
	if !time.Now().Before(a.retryAt) {
		verdict, rejected, err := s.tryDesired(ctx, a, uncached)
		if !rejected {
			return verdict, err
		}
		a.rejection, a.retryAt = verdict, time.Now().Add(retryRejected)
	}
	s.queue.AddAfter(a.record.App, time.Until(a.retryAt))
	if err := s.keepPrevious(ctx, a, uncached); raced(err) {
		return judge.Verdict{}, err
	} else if err != nil {
		s.queue.AddAfter(a.record.App, repairEvery)
	}
	return a.rejection, nil
}

func (s *Spoke) tryDesired(ctx context.Context, a *app, uncached bool) (verdict judge.Verdict, rejected bool, err error) {
	want := a.record.Desired
	if problems := validation.IsDNS1123Subdomain(want.Name); len(problems) > 0 {
		return judge.Failed(pb.Layer_LAYER_SPEC, fmt.Sprintf("%q cannot name an Application: %s", want.Name, problems[0])), true, nil
	}
	if !json.Valid([]byte(want.Spec)) || !strings.HasPrefix(strings.TrimSpace(want.Spec), "{") {
		return judge.Failed(pb.Layer_LAYER_SPEC, "the spec is not a JSON object"), true, nil
	}
	verdict, err = s.enforce(ctx, a, want, uncached)
	if refusal, refused := judge.Refusal(err); refused {
		return refusal, true, nil
	}
	if err != nil {
		return verdict, false, err
	}
	runs := a.accepted == want
	rejected, waiting := a.record.Rejected && !runs, !runs && verdict.Layer == pb.Layer_LAYER_CONFLICT
	if rejected != a.record.Rejected || waiting != a.record.Waiting {
		a.record.Rejected, a.record.Waiting = rejected, waiting
		err = s.store.Save(ctx, a.record)
	}
	return verdict, false, err
}

// keepPrevious protects what was running. It needs evidence that the desired Application never ran,
// or a passing refusal of that one would take the cluster backwards.
func (s *Spoke) keepPrevious(ctx context.Context, a *app, uncached bool) error {
	previous := a.record.Previous
	if previous == nil || a.accepted != previous {
		return nil
	}
	if !a.record.Rejected {
		live, err := s.read(ctx, a, previous.Name, uncached)
		if live == nil || live.Annotations[annotationDigest] != previous.Digest {
			return err
		}
		a.record.Rejected = true
	}
	if err := s.store.Save(ctx, a.record); err != nil {
		return err
	}
	_, err := s.enforce(ctx, a, previous, uncached)
	return err
}

// enforce writes want, if it differs, and judges the result if it is the desired Application.
func (s *Spoke) enforce(ctx context.Context, a *app, want *store.Application, uncached bool) (judge.Verdict, error) {
	key := a.record.App
	live, err := s.read(ctx, a, want.Name, uncached)
	switch {
	case err != nil:
		return judge.Verdict{}, err
	case live == nil:
		if other := s.occupant(key, want.Name); other != "" {
			return conflict(want.Name, belongsElsewhere(key, other)), nil
		}
	case !belongsTo(live, key):
		if a.accepted != nil && a.accepted.Name == want.Name {
			a.accepted = nil
		}
		if why := s.barToAdoption(key, live, want); why != "" {
			return conflict(want.Name, why), nil
		}
		if other := s.occupant(key, want.Name); other != "" {
			return conflict(want.Name, belongsElsewhere(key, other)), nil
		}
	case live.DeletionTimestamp != nil && Owner(live) == "":
		return judge.Application(live, live.Spec, false), nil // whoever began this did so with Towline away
	case live.DeletionTimestamp != nil:
		return judge.Application(live, live.Spec, false), s.patch(ctx, a, live, awaitDeletion(live))
	case live.Annotations[annotationDigest] == want.Digest && argo.SameSpec(live.Spec, json.RawMessage(want.Spec)):
		a.accepted = want
	}

	lacks := s.supplier.Lacks(argo.NeedsOf(json.RawMessage(want.Spec)))
	if change := a.plan(live, want); change.needed {
		// A repair does not wait: what it puts back has run before.
		if a.accepted != want && lacks != (judge.Verdict{}) {
			return lacks, nil
		}
		if change.repair && a.accepted == want && !a.mayRepair() {
			s.queue.AddAfter(key, repairEvery)
			return judge.Awaiting(pb.Layer_LAYER_CONFLICT, "something on the cluster keeps changing the Application; its managedFields say what"), nil
		}
		if change.adopts && !a.mayRepair() {
			s.queue.AddAfter(key, repairEvery)
			return contested, nil
		}
		if change.refresh {
			a.refreshed = "" // before the write, which may land even if its answer is lost
		}
		if err := s.write(ctx, a, live, change); err != nil {
			return judge.Verdict{}, err
		}
		if change.adopts {
			s.log.Info("adopted an Application", "app", key, "application", want.Name)
		}
		live, a.accepted = a.newest, want
	}
	if refreshDone(live) {
		a.refreshed = live.UID
	}
	if want != a.record.Desired {
		return judge.Verdict{}, nil
	}
	if lacks.State == pb.State_STATE_FAILED {
		return lacks, nil
	}
	a.judged = live
	return s.advance(ctx, a, live)
}

func (a *app) mayRepair() bool {
	if a.repairs == nil {
		a.repairs = rate.NewLimiter(rate.Every(repairEvery), repairBurst)
	}
	return a.repairs.Allow()
}

// occupant returns the other app, if any, that is about to make its deleted Application again under this name.
func (s *Spoke) occupant(key, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, a := range s.apps {
		if other != key && a.occupies == name {
			return other
		}
	}
	return ""
}

func (s *Spoke) write(ctx context.Context, a *app, live *argo.Application, c change) error {
	if live != nil {
		return s.patch(ctx, a, live, c.operations())
	}
	if err := s.mayWrite(nil); err != nil {
		return err
	}
	created, err := s.clients.Applications.Create(ctx, &argo.Application{ObjectMeta: c.meta, Spec: c.spec},
		metav1.CreateOptions{FieldManager: kube.Manager, FieldValidation: metav1.FieldValidationStrict})
	if err == nil {
		a.remember(created)
	}
	return err
}

// patch fails for an Application that is spared, even with nothing to write.
func (s *Spoke) patch(ctx context.Context, a *app, live *argo.Application, operations []operation) error {
	if err := s.mayWrite(live); err != nil || len(operations) == 0 {
		return err
	}
	patched, err := s.send(ctx, live, operations)
	if err == nil {
		a.remember(patched)
	}
	return err
}
