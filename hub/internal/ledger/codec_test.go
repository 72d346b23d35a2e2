package ledger

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/render"
)

// fleetOf returns a ledger in which every cluster has a random name and a label of its own, of that many words.
func fleetOf(clusters, words int) *Ledger {
	random := rand.New(rand.NewPCG(1, 2))
	l := &Ledger{
		App: types.NamespacedName{Namespace: "shop", Name: "orders"}, Epoch: "e1", Sequence: 9, Members: map[string]*Assignment{},
		Rollout: Rollout{ID: "r1", Revision: 3, Waves: map[string]int{"not-a-member-yet": 2}},
		Revisions: []*Revision{{Number: 3, Content: Content{Name: "orders", Template: v1alpha1.ApplicationTemplate{
			Spec: runtime.RawExtension{Raw: []byte(`{"project":"<shop>","source":{"path":"{{ .cluster.labels.id }}"}}`)},
		}}}},
	}
	for i := range clusters {
		a := &Assignment{Sequence: int64(i%9 + 1), Revision: 3, Inputs: render.Inputs{Labels: map[string]string{}}}
		for range words {
			a.Inputs.Labels["id"] += fmt.Sprintf("%016x", random.Uint64())
		}
		if i%100 == 0 {
			a = &Assignment{Sequence: 9, Remove: v1alpha1.RemovalOrphan}
		}
		name := fmt.Sprintf("store-%016x", random.Uint64())
		if l.Members[name] = a; i%7 > 0 {
			l.Rollout.Waves[name] = i % 3
		}
	}
	return l
}

func TestTenThousandClustersFitAndComeBackTheSame(t *testing.T) {
	l := fleetOf(10000, 2)
	spec, err := Encode(l)
	if err != nil {
		t.Fatal(err)
	}
	back, err := Decode(spec)
	if err != nil {
		t.Fatal(err)
	}
	if back.App != l.App || len(back.Members) != len(l.Members) || !back.Revision(3).Equal(l.Revision(3).Content) || !maps.Equal(back.Rollout.Waves, l.Rollout.Waves) {
		t.Fatalf("came back as %v with %d members", back.App, len(back.Members))
	}
	for name := range l.Members {
		want, err := l.Order(name)
		got, errBack := back.Order(name)
		if err != nil || errBack != nil || got.String() != want.String() {
			t.Fatalf("%s: %v (%v), want %v (%v)", name, got, errBack, want, err)
		}
	}
}

func TestALedgerPastTheLimitIsRefused(t *testing.T) {
	if _, err := Encode(fleetOf(10000, 12)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("error: %v", err)
	}
}

func TestADamagedPayloadIsAnErrorAndNeverAnEmptyLedger(t *testing.T) {
	spec, err := Encode(fleetOf(5, 1))
	if err != nil {
		t.Fatal(err)
	}
	whole := spec.Payload
	for n := range whole {
		spec.Payload = whole[:n]
		if _, err := Decode(spec); err == nil {
			t.Fatalf("the first %d of %d bytes decoded", n, len(whole))
		}
	}
}

func TestATakeOverDoesNotOutliveARestore(t *testing.T) {
	l := fleetOf(1, 1)
	l.TakeOver, l.StoredAs = true, "original"
	spec, err := Encode(l)
	if err != nil {
		t.Fatal(err)
	}
	for uid, want := range map[types.UID]bool{"original": true, "restored": false} {
		object := &v1alpha1.FleetRollout{Spec: spec}
		object.UID = uid
		if got := open(object, nil).TakeOver; got != want {
			t.Errorf("%s: take-over is %t", uid, got)
		}
	}
}
