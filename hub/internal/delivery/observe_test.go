package delivery

import (
	"testing"

	"towline.io/towline/api/v1alpha1"
)

func TestAgentModesClaim(t *testing.T) {
	const toB = `spec: {destination: {name: b}}`
	onA, onB, onBoth := map[string]string{"cluster-a": "a"}, map[string]string{"cluster-b": "b"}, map[string]string{"cluster-a": "a", "cluster-b": "b"}
	for name, c := range map[string]struct {
		edit   string
		served map[string]string
		want   string
	}{
		"on the annotation's cluster": {"{}", onA, "cluster-a"},
		"on the destination":          {toB, onB, "cluster-b"},
		"on both":                     {toB, onBoth, "cluster-b"},
		"on another":                  {"{}", onB, ""},
		"a Secret is handed over":     {"{}", map[string]string{"cluster-a": ""}, ""},
		"the app is handed over":      {`metadata: {annotations: {` + v1alpha1.AnnotationHandedOver + `: "true"}}`, onA, ""},
		"agent mode ignores the app":  {`metadata: {labels: {` + v1alpha1.LabelAgentIgnore + `: "true"}}`, onA, ""},
	} {
		app := newWorld(t, c.edit).app
		for range 50 { // a map has another order each time
			if got := app.agentModeSecret(c.served); got != c.want {
				t.Fatalf("%s: %q, want %q", name, got, c.want)
			}
		}
	}
}
