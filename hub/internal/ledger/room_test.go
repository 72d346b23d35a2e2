package ledger

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
)

var onA = &Ledger{Members: map[string]*Assignment{"a": {}}}

func otherApp(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "other", Name: fmt.Sprint(i)}
}

func (r *Room) fill(apps int) {
	for i := range apps {
		r.follow(otherApp(i), nil, onA)
	}
}

func TestTwoPassesCannotBothTakeTheLastPlace(t *testing.T) {
	var r Room
	r.fill(wire.MaxApps - 1)
	first, second := otherApp(-1), otherApp(-2)
	want := func(app types.NamespacedName, want v1alpha1.Outcome) {
		t.Helper()
		if got := r.Reserve(app, "a"); got != want {
			t.Fatalf("%s: %+v, want %+v", app, got, want)
		}
	}
	want(first, v1alpha1.Outcome{})
	want(first, v1alpha1.Outcome{})
	want(second, noRoom)
	if r.Release(first) || !r.Release(second) {
		t.Error("only the second was refused")
	}

	want(second, v1alpha1.Outcome{}) // the first stored nothing
	r.follow(second, nil, onA)
	r.Release(second)
	want(first, noRoom)
	r.follow(second, onA, nil)
	want(first, v1alpha1.Outcome{})
}
