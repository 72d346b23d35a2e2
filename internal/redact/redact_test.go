package redact

import "testing"

func TestLogins(t *testing.T) {
	for text, want := range map[string]string{
		"robot:hunter2@registry.example.com/charts":       "*registry.example.com/charts",
		`pull "robot$ci:h/u'n@ter2@example.com:5000": no`: `pull "*example.com:5000": no`,
		"https://me:hun/ter2@example.com/r":               "https://*example.com/r",
		"robot:hunter2@example.com/web:v1@sha256:ab":      "*example.com/web:v1@sha256:ab",
	} {
		if got := Logins(text, "*"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"web:v1@sha256:ab", "example.com:5000/web@sha256:ab", "git@example.com:shop/orders.git", "ssh://git@example.com/r", `{"by":"me@example.com"}`} {
		if got := Logins(text, "*"); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
