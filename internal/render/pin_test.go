package render

import "testing"

func TestPublicURL(t *testing.T) {
	for url, want := range map[string]string{
		"robot:hunter2@registry.example.com/charts": "registry.example.com/charts",
		"https://me:hun/ter2@example.com/r?sig=1":   "https://example.com/r",
		"https://hunter2@example.com/r":             "https://example.com/r",
		"git@example.com:shop/orders.git":           "git@example.com:shop/orders.git",
	} {
		if got := (Source{RepoURL: url}).PublicURL(); got != want {
			t.Errorf("%q became %q, want %q", url, got, want)
		}
	}
}
