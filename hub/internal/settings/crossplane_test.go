package settings

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"towline.io/towline/hub/internal/hubtest"
)

func TestCrossplanePreset(t *testing.T) {
	const synced, ready = `{type = "Synced", status = "True"}`, `{type = "Ready", status = "True"}`
	conditions := func(list string) string { return "{conditions = {" + list + "}}" }
	for status, want := range map[string]string{
		"nil":                            "Progressing",
		"{}":                             "Progressing",
		conditions(synced):               "Progressing",
		conditions(synced + "," + ready): "Healthy",
		conditions(synced + `, {type = "Ready", status = "False", reason = "Creating"}`):        "Progressing",
		conditions(synced + `, {type = "Ready", status = "False", reason = "Unavailable"}`):     "Degraded",
		conditions(ready + `, {type = "Synced", status = "False"}`):                             "Degraded",
		conditions(ready + `, {type = "Synced", status = "False", reason = "ReconcilePaused"}`): "Suspended",
		conditions(`{type = "Ready", status = "True", observedGeneration = 1}`):                 "Progressing",
		conditions(`{type = "Ready", status = "True", observedGeneration = 2}`):                 "Healthy",
	} {
		// Argo CD gives a script no string library unless it is asked to.
		vm := lua.NewState(lua.Options{SkipOpenLibs: true})
		lua.OpenBase(vm)
		hubtest.Must(t, vm.DoString("obj = {metadata = {generation = 2}, status = "+status+"}\n"+crossplane))
		if got := vm.GetField(vm.Get(-1), "status").String(); got != want {
			t.Errorf("status %s: got %s, want %s", status, got, want)
		}
		vm.Close()
	}
}
