package ledger

import (
	"errors"
	"testing"

	"towline.io/towline/internal/render"
)

func TestAFailureIsRememberedUntilTheClusterChanges(t *testing.T) {
	r := &Revision{Content: Content{Name: "orders"}}
	r.Template.Spec.Raw = []byte(`{"source":{"path":"{{ .cluster.name }}/{{ .cluster.labels.region }}"}}`)
	_, first := r.Render("a", render.Inputs{})
	if _, again := r.Render("a", render.Inputs{}); first == nil || !errors.Is(again, first) {
		t.Errorf("the second error is not the first one: %v, %v", first, again)
	}
	if _, err := r.Render("a", render.Inputs{Labels: map[string]string{"region": "eu"}}); err != nil {
		t.Errorf("with the label: %v", err)
	}
}
