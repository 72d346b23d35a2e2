package command

import (
	"regexp"
	"strings"

	"towline.io/towline/api/v1alpha1"
)

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// suggest spells a command to paste. It repeats the flags that chose the hub, so that it cannot reach another.
func (s *session) suggest(words ...string) string {
	for _, flag := range []struct{ name, value, usual string }{
		{"--kubeconfig", *s.connection.KubeConfig, ""},
		{"--context", *s.connection.Context, ""},
		{"--server", *s.connection.APIServer, ""},
		{"--hub-namespace", s.hubNamespace, defaultHubNamespace},
	} {
		if flag.value != flag.usual {
			words = append(words, flag.name, flag.value)
		}
	}
	line := s.program
	for _, word := range words {
		if !shellSafe.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}

// suggestFor spells a command about an app.
func (s *session) suggestFor(verb string, app *v1alpha1.FleetApplication, flags ...string) string {
	return s.suggest(append([]string{verb, app.Name, "-n", app.Namespace}, flags...)...)
}
