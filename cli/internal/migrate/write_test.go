package migrate

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPatchHasOnlyTheChangeAndTheVersionThatWasRead(t *testing.T) {
	app := &application{ObjectMeta: metav1.ObjectMeta{Name: "shop", ResourceVersion: "7", Labels: map[string]string{"a": "b"}}}
	got := edit(applications, app, func(app *application) { app.Labels["c"] = "d" })
	if want := `{"metadata":{"labels":{"c":"d"},"resourceVersion":"7"}}`; string(got.patch) != want || len(app.Labels) != 1 {
		t.Errorf("the patch is %s, want %s; the original has %v", got.patch, want, app.Labels)
	}
	if got := edit(applications, app, func(*application) {}); got != nil {
		t.Errorf("no change gave %s", got.patch)
	}
}
