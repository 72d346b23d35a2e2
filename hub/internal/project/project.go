package project

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
)

// appProject is the part of Argo CD's kind that Towline reads.
type appProject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              appProjectSpec `json:"spec"`
}

type appProjectSpec struct {
	SourceNamespaces []string `json:"sourceNamespaces"`
	SourceRepos      []string `json:"sourceRepos"`

	Destinations []destination.Spec `json:"destinations"`

	whole []byte
}

// Project is an AppProject with its patterns compiled.
type Project struct {
	name, namespace string
	namespaces      []matcher
	allowed, denied []matcher
	destinations    destination.Rules
	whole           []byte
	allowsLocal     bool
}

type matcher func(string) bool

func compile(object *appProject) *Project {
	p := &Project{name: object.Name, namespace: object.Namespace, destinations: destination.Compile(object.Spec.Destinations)}
	p.whole, p.allowsLocal = object.Spec.whole, object.Annotations[v1alpha1.AnnotationAllowLocalProject] == "true"
	for _, pattern := range object.Spec.SourceNamespaces {
		p.namespaces = append(p.namespaces, globMatcher(pattern))
		if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
			if expression, err := regexp.Compile(pattern[1 : len(pattern)-1]); err == nil {
				p.namespaces = append(p.namespaces, expression.MatchString)
			}
		}
	}
	for _, pattern := range object.Spec.SourceRepos {
		switch denied, denies := strings.CutPrefix(pattern, "!"); {
		case denies:
			p.denied = append(p.denied, globMatcher(NormalizeURL(denied), '/'))
		case NormalizeURL(pattern) == "*":
			p.allowed = append(p.allowed, func(string) bool { return true })
		default:
			p.allowed = append(p.allowed, globMatcher(NormalizeURL(pattern), '/'))
		}
	}
	return p
}

// globMatcher matches nothing if the pattern is malformed, as in Argo CD.
func globMatcher(pattern string, separators ...rune) matcher {
	compiled, err := glob.Compile(pattern, separators...)
	if err != nil {
		return func(string) bool { return false }
	}
	return compiled.Match
}

func matchesAny(matchers []matcher, text string) bool {
	return slices.ContainsFunc(matchers, func(matches matcher) bool { return matches(text) })
}

func (p *Project) admits(namespace string) bool {
	return namespace == p.namespace || matchesAny(p.namespaces, namespace)
}

// PermitRepository returns an error unless the project allows a repository. scoped says that a repository Secret gives
// it to this project, which Argo CD counts as an entry of sourceRepos.
func (p *Project) PermitRepository(repoURL string, scoped bool) error {
	normal := NormalizeURL(repoURL)
	switch {
	case matchesAny(p.denied, normal), matchesAny(p.denied, plainest(normal)):
		return fmt.Errorf("the sourceRepos of the hub's AppProject %q deny this repository", p.name)
	case scoped || len(p.denied) > 0 || matchesAny(p.allowed, normal): // in Argo CD, "!x" allows all that is not x
		return nil
	}
	return fmt.Errorf("this repository is not among the sourceRepos of the hub's AppProject %q", p.name)
}

// plainest drops from a web address what a server ignores. Argo CD lets such spellings past a denial.
func plainest(normal string) string {
	u, err := url.Parse(normal)
	if err != nil || u.Host == "" {
		return normal
	}
	host := strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return NormalizeURL(u.Scheme + "://" + strings.TrimSuffix(host, ".") + path.Clean("/"+u.Path))
}

var sshAddress = regexp.MustCompile(`^[^/:]*@[^@]+$`)

// NormalizeURL returns the form in which Argo CD compares repositories, or "" if the URL is malformed.
func NormalizeURL(repoURL string) string {
	text := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(repoURL)), ".git")
	if sshAddress.MatchString(text) {
		text = "ssh://" + strings.Replace(text, ":", "/", 1)
	}
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(u.String(), "ssh://")
}
