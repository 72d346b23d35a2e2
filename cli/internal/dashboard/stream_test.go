package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
)

const fleetSize = 10_000

func largeFleet(t testing.TB) sight {
	store := func() cache.Store { return cache.NewStore(cache.MetaNamespaceKeyFunc) }
	s := sight{clusters: store(), labels: store(), apps: store(), enrollments: store(), ledgers: store()}
	for i := range fleetSize {
		name := metav1.ObjectMeta{Name: fmt.Sprintf("store-%05d", i), Labels: map[string]string{"region": "eu-west", "ring": "rest"}}
		if err := errors.Join(s.clusters.Add(&v1alpha1.FleetCluster{ObjectMeta: name}), s.labels.Add(&hub.Object{ObjectMeta: name})); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestAPageIsSentOnlyWhatItLacks(t *testing.T) {
	s := largeFleet(t)
	var p page
	first := p.catchUp(s)
	if data, err := json.Marshal(first); err != nil || len(first.Clusters) != fleetSize || len(data) > 120*fleetSize {
		t.Errorf("the first update has %d clusters in %d bytes: %v", len(first.Clusters), len(data), err)
	}
	if quiet := p.catchUp(s); len(quiet.Clusters) != 0 {
		t.Errorf("a quiet fleet sends %d clusters", len(quiet.Clusters))
	}
	changed, gone := metav1.ObjectMeta{Name: "store-00001", ResourceVersion: "2"}, metav1.ObjectMeta{Name: "store-00002"}
	if err := errors.Join(s.clusters.Update(&v1alpha1.FleetCluster{ObjectMeta: changed}), s.clusters.Delete(&gone)); err != nil {
		t.Fatal(err)
	}
	sent := p.catchUp(s).Clusters
	if removed, named := sent[gone.Name]; len(sent) != 2 || sent[changed.Name] == nil || !named || removed != nil {
		t.Errorf("after a change and a deletion it sends %v", sent)
	}
}

func BenchmarkQuietFrame(b *testing.B) {
	s := largeFleet(b)
	var p page
	p.catchUp(s)
	for b.Loop() {
		p.catchUp(s)
	}
}
