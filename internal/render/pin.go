package render

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"towline.io/towline/internal/redact"
)

// Source is what a source of an Application names. The project decides whether, and with what credentials, it is read.
type Source struct {
	Project string `json:"project"`
	RepoURL string `json:"repoURL"`
	// Chart is set for a Helm repository.
	Chart string `json:"chart,omitempty"`
	// Revision is targetRevision: a branch, a tag or a range.
	Revision string `json:"revision,omitempty"`
}

// Pin is a source with the commit, chart version or digest that it stood for.
type Pin struct {
	Source
	To string `json:"to"`
}

// UnpinnedError names a source that needs a pin and has none.
type UnpinnedError struct{ Source Source }

func (e *UnpinnedError) Error() string { return e.Source.String() + " is not pinned" }

var (
	commit       = regexp.MustCompile(`^[0-9a-f]{40}$`)
	ociDigest    = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	chartVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)
	credentials  = regexp.MustCompile(`(://)[^/]*@|\?.*`)
)

// PublicURL is the repository's URL without any credentials.
func (s Source) PublicURL() string {
	return credentials.ReplaceAllString(redact.Logins(s.RepoURL, ""), "$1")
}

func (s Source) String() string {
	return fmt.Sprintf("%q of %s", clip(cmp.Or(s.Revision, "HEAD")), strings.TrimSpace(s.PublicURL()+" "+s.Chart))
}

// fixed reports whether the source can only ever stand for one thing.
func (s Source) fixed() bool {
	switch {
	case strings.HasPrefix(s.RepoURL, "oci://"):
		return ociDigest.MatchString(s.Revision)
	case s.Chart != "":
		return chartVersion.MatchString(s.Revision)
	}
	return commit.MatchString(s.Revision)
}

// pinSources replaces each source's targetRevision. One with no repoURL is left for Argo CD to refuse.
func pinSources(spec map[string]any, pinOf func(Source) string) error {
	if spec["sourceHydrator"] != nil {
		return errors.New("spec.sourceHydrator: its branch cannot be pinned, so a push would reach every cluster at once; name the hydrated branch in spec.source")
	}
	text := func(object map[string]any, key string) string {
		value, _ := object[key].(string)
		return value
	}
	sources, _ := spec["sources"].([]any)
	if len(sources) == 0 {
		sources = []any{spec["source"]}
	}
	for _, entry := range sources {
		object, _ := entry.(map[string]any)
		s := Source{
			Project: cmp.Or(text(spec, "project"), "default"), RepoURL: text(object, "repoURL"),
			Chart: text(object, "chart"), Revision: text(object, "targetRevision"),
		}
		if object["targetRevision"] != nil && object["targetRevision"] != s.Revision {
			return fmt.Errorf("targetRevision: %s is not a string; put it in quotes", clip(fmt.Sprint(object["targetRevision"])))
		}
		if s.RepoURL == "" || s.fixed() {
			continue
		}
		if object["targetRevision"] = pinOf(s); object["targetRevision"] == "" {
			return &UnpinnedError{Source: s}
		}
	}
	return nil
}
