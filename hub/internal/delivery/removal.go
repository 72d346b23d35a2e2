package delivery

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/wire"
)

// setGrace outlasts the three minutes for which the ApplicationSet controller does not look at a generator again.
const setGrace = 5 * time.Minute

// absence names one spell in which a cluster is not to have an Application, so that a grant fits no later one.
func absence(l *ledger.Ledger, cluster string, since int64) string {
	return fmt.Sprintf("%s %s %d", cluster, l.App.Name, since)
}

// keeperOf returns the key of the ledger that grants an Application's removals: its ApplicationSet's, or its namespace's.
// It is zero for any other ledger.
func keeperOf(l *ledger.Ledger) types.NamespacedName {
	if kind, _ := ledger.Subject(l.App); kind != v1alpha1.KindApplication {
		return types.NamespacedName{}
	}
	if l.Origin.Set == "" {
		return ledger.Key(v1alpha1.KindNamespace, types.NamespacedName{Namespace: l.App.Namespace, Name: l.App.Namespace})
	}
	return ledger.Key(v1alpha1.KindApplicationSet, types.NamespacedName{Namespace: l.App.Namespace, Name: l.Origin.Set})
}

// grant applies grace and budget to the Applications that share a keeper, and records the result in that.
// Grace is time that this leader has watched. It returns when the next one ends, or zero.
func grant(keeper *ledger.Ledger, apps []*ledger.Ledger, approved string, leading, now time.Time) time.Duration {
	kind, subject := ledger.Subject(keeper.App)
	q := membership.Query{
		Owner:   &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: types.UID(keeper.Epoch)}},
		Subject: fmt.Sprintf("an Application of %s %q", kind, subject.Name), Approved: approved, Record: keeper.Removals,
	}
	q.Record.Restored = false
	var granted []string
	absent := map[string]membership.Absence{}
	for _, l := range apps {
		for _, cluster := range l.Staying() {
			since, unwanted := l.Origin.Absent[cluster]
			name := absence(l, cluster, since)
			if slices.Contains(keeper.Granted, name) {
				granted = append(granted, name)
				continue
			}
			if q.Members = append(q.Members, name); !unwanted {
				continue
			}
			limits := l.Origin.Limits
			if limits.Grace == nil && kind == v1alpha1.KindApplicationSet {
				limits.Grace = &metav1.Duration{Duration: setGrace}
			}
			absent[name] = membership.Absence{Since: time.UnixMilli(max(since, leading.UnixMilli())), Limits: limits}
			q.Record.Restored = q.Record.Restored || l.Origin.Restored
		}
	}

	removal := membership.Decide(q, absent, now)
	keeper.Removals, keeper.Held = removal.Record, nil
	keeper.Granted = slices.Sorted(slices.Values(append(granted, removal.Leave...)))
	if removal.Held != nil {
		clusters := map[string]bool{}
		for _, name := range removal.Held.Clusters {
			clusters[strings.Fields(name)[0]] = true
		}
		removal.Held.Clusters = slices.Sorted(maps.Keys(clusters))
		keeper.Held = &v1alpha1.HeldApplications{HeldRemoval: *removal.Held, Message: wire.Clip(removal.HeldCause.Message, wire.MaxTextBytes)}
	}
	return removal.RecheckIn
}
