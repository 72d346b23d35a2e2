package window

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
)

func TestEvaluate(t *testing.T) {
	noon := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	subject := SubjectOf(&argo.Application{
		ObjectMeta: metav1.ObjectMeta{Name: "orders"},
		Spec:       []byte(`{"destination":{"name":"in-cluster","namespace":"shop"}}`),
	})
	const (
		all     = `"applications":["*"]`
		midday  = `"schedule":"0 11 * * *","duration":"2h"`
		night   = `"schedule":"0 22 * * *","duration":"2h"`
		untilPM = "project default holds the sync until 2030-01-07 13:00 UTC"
	)
	deny := func(fields ...string) string { return `{"kind":"deny",` + strings.Join(fields, ",") + `}` }
	allow := func(fields ...string) string { return `{"kind":"allow",` + strings.Join(fields, ",") + `}` }

	for name, c := range map[string][]string{ // a part of the reason, then the windows
		"none":                   {""},
		"an active deny":         {untilPM, deny(all, midday)},
		"an inactive deny":       {"", deny(all, night)},
		"an active allow":        {"", allow(all, midday)},
		"an inactive allow":      {"until 2030-01-07 22:00", allow(all, night)},
		"one allow is enough":    {"", allow(all, night), allow(all, midday)},
		"deny wins":              {"until 2030-01-08 11:00", allow(all, `"schedule":"0 11 * * *","duration":"90m"`), deny(all, `"schedule":"0 11 7 * *","duration":"2h"`)},
		"denies that overlap":    {"until 2030-01-07 15:30", deny(all, midday), deny(all, `"schedule":"30 12 * * *","duration":"3h"`)},
		"a deny that just ended": {"", deny(all, `"schedule":"0 11 * * *","duration":"1h"`)},
		"a deny without end":     {"no opening in sight", deny(all, `"schedule":"* * * * *","duration":"1h"`)},
		"a time zone":            {"until 2030-01-07 13:00", allow(all, night, `"timeZone":"Asia/Tokyo"`)},
		"an unknown zone is UTC": {untilPM, deny(all, midday, `"timeZone":"Nowhere"`)},

		"no selector":         {"", deny(midday)},
		"another application": {"", deny(midday, `"applications":["pay*"]`)},
		"by namespace":        {untilPM, deny(midday, `"namespaces":["sh?p"]`)},
		"by cluster":          {untilPM, deny(midday, `"clusters":["in-cluster"]`)},
		"selectors are ORed":  {untilPM, deny(midday, all, `"namespaces":["other"]`)},
		"unless ANDed":        {"", deny(midday, all, `"namespaces":["other"]`, `"andOperator":true`)},
		"a bad pattern":       {"", deny(midday, `"applications":["["]`)},

		"a bad schedule":       {"invalid sync window", allow(all, `"schedule":"0 25 * * *","duration":"1h"`)},
		"a lone zone":          {"needs five fields", allow(all, `"schedule":"TZ=UTC","duration":"1h"`)},
		"a bad duration":       {"invalid sync window", allow(all, `"schedule":"0 11 * * *","duration":"1d"`)},
		"another's bad window": {"", deny(`"applications":["other"],"schedule":"x"`)},
	} {
		var windows []argo.SyncWindow
		if err := json.Unmarshal([]byte("["+strings.Join(c[1:], ",")+"]"), &windows); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		hold := Evaluate(windows, subject, noon)
		if !strings.Contains(hold.Reason, c[0]) || c[0] == "" && hold != (Hold{}) {
			t.Errorf("%s: got %q, want %q", name, hold.Reason, c[0])
		}
		if opens := strings.Contains(c[0], "until"); opens != hold.Until.After(noon) || opens && Evaluate(windows, subject, hold.Until).Reason != "" {
			t.Errorf("%s: wrong opening %s", name, hold.Until)
		}
	}
}
