package store

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/trial"
)

var running = Record{
	App: "shop/orders", Held: admit.Held{Epoch: "b", Sequence: 2, Digest: "y", LeftEpoch: "a"}, Rejected: true,
	Desired:  &Application{Name: "orders", Labels: map[string]string{"team": "shop"}, Spec: "not JSON", Digest: "y"},
	Previous: &Application{Name: "orders", Annotations: map[string]string{"note": "<é>"}, Spec: "{}", Digest: "x", Checks: [][]byte{{0xff}}},
	Trial:    trial.Trial{Terms: trial.Terms{Soak: time.Minute, Timeout: time.Hour}, Spent: time.Second, Soaked: true},
	Checked:  Checked{Outcome: "503", Message: "ready: 503"},
	Preempt:  true, Synced: true,
}

func encoded(t *testing.T, record Record) *corev1.ConfigMap {
	t.Helper()
	cm, err := encode(record)
	if err != nil {
		t.Fatal(err)
	}
	return cm
}

func TestRecordsSurviveEncoding(t *testing.T) {
	tombstone := Record{App: "shop/orders", Held: admit.Held{Epoch: "b", Removed: true, Cascade: true}, Name: "orders", GoneAt: time.Unix(1e9, 0)}
	for _, want := range []Record{running, tombstone} {
		got, err := decode(encoded(t, want))
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(trial.Trial{})); err != nil || diff != "" {
			t.Errorf("error %v, diff %s", err, diff)
		}
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	replace := func(old, with string) func(*corev1.ConfigMap) {
		return func(cm *corev1.ConfigMap) { cm.Data[recordKey] = strings.Replace(cm.Data[recordKey], old, with, 1) }
	}
	for name, damage := range map[string]func(*corev1.ConfigMap){
		"emptied":                  func(cm *corev1.ConfigMap) { cm.Data = nil },
		"a newer format":           func(cm *corev1.ConfigMap) { cm.Data[formatKey] = "2" },
		"not JSON":                 replace("{", ""),
		"another app's":            replace("shop/orders", "shop/cart"),
		"no epoch":                 replace(`"epoch":"b",`, ""),
		"nothing desired":          replace(`"desired"`, `"other"`),
		"both removed and desired": replace(`"epoch"`, `"removed":true,"epoch"`),
	} {
		cm := encoded(t, running)
		damage(cm)
		if record, err := decode(cm); err == nil {
			t.Errorf("%s: read as %+v", name, record)
		}
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	long, seen := "shop/"+strings.Repeat("x", 252), map[string]bool{}
	for _, app := range []string{"a-b/c", "a/b-c", "a/b.c", long + "1", long + "2"} {
		got := name(app)
		if problems := validation.IsDNS1123Subdomain(got); len(problems) > 0 || seen[got] {
			t.Errorf("%s is named %s: taken %t, problems %v", app, got, seen[got], problems)
		}
		seen[got] = true
	}
}
