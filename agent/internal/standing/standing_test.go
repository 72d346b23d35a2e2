package standing

import (
	"strings"
	"testing"
)

func TestTheOwnersConfigIsReadAsSaved(t *testing.T) {
	for _, c := range []struct {
		hub    asked
		config map[string]string
		want   Standing
	}{
		{asked{Autonomous: true}, nil, Standing{Autonomous: true}},
		{asked{Autonomous: true}, map[string]string{"mode": ""}, Standing{Autonomous: true}},
		{asked{Autonomous: true}, map[string]string{"mode": "Managed"}, Standing{Locked: true}},
		{asked{}, map[string]string{"mode": "\ufeffautonomous\r\n", "allowCommands": "True\n"}, Standing{Autonomous: true, Locked: true, CommandsAllowed: true}},
		{asked{}, map[string]string{"allowCommands": "false"}, Standing{}},
	} {
		if got := resolve(c.hub, c.config, false); got != c.want {
			t.Errorf("%+v with %q: got %+v, want %+v", c.hub, c.config, got, c.want)
		}
	}
}

func TestAnUnclearConfigChangesNoModeAndAllowsNothing(t *testing.T) {
	for problem, config := range map[string]map[string]string{
		"unknown mode":       {"mode": "local", "allowCommands": "true"},
		`unknown key "Mode"`: {"Mode": "Autonomous", "allowCommands": "true"},
	} {
		for _, autonomous := range []bool{false, true} {
			got := resolve(asked{Autonomous: !autonomous}, config, autonomous)
			if got.Autonomous != autonomous || !got.Locked || got.CommandsAllowed || got.Suspension != got.Problem || !strings.Contains(got.Problem, problem) {
				t.Errorf("%q: got %+v", config, got)
			}
		}
	}
	if got := resolve(asked{}, map[string]string{"allowCommands": "yes"}, false); got.Problem == "" || got != (Standing{Problem: got.Problem}) {
		t.Errorf("got %+v", got)
	}
}
