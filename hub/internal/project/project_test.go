package project

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSourceNamespaces(t *testing.T) {
	p := compile(&appProject{metav1.ObjectMeta{Namespace: "argocd"}, appProjectSpec{SourceNamespaces: []string{"shop", "team-*", "/^ci-[0-9]+$/", "[", "/", "/(/"}}})
	for namespace, want := range map[string]bool{"argocd": true, "shop": true, "team-a": true, "ci-7": true, "shop-2": false, "ci-x": false, "": false} {
		if got := p.admits(namespace); got != want {
			t.Errorf("%q: got %t", namespace, got)
		}
	}
}

func TestSourceRepos(t *testing.T) {
	for _, c := range []struct {
		patterns, url string
		scoped, want  bool
	}{
		{patterns: "", url: "https://git.example/a"},
		{patterns: "", url: "https://git.example/a", scoped: true, want: true},
		{patterns: "*", url: "https://git.example/a/b", want: true},
		{patterns: "https://git.example/A.git", url: " https://GIT.example/a", want: true},
		{patterns: "https://git.example/*", url: "https://git.example/a.git", want: true},
		{patterns: "https://git.example/*", url: "https://git.example/a/b"},
		{patterns: "https://git.example/**", url: "https://git.example/a/b", want: true},
		{patterns: "https://git.example/**", url: "http://git.example/a"},
		{patterns: "git@git.example:shop/*", url: "ssh://git@git.example/shop/a.git", want: true},
		{patterns: "registry.example/*", url: "registry.example/charts", want: true},
		{patterns: "* !https://git.example/bank/*", url: "https://git.example/Bank/a.git"},
		{patterns: "!https://git.example/bank/* *", url: "https://git.example/bank/a", scoped: true},
		{patterns: "!https://git.example/bank/*", url: "https://git.example/shop/a", want: true},
		{patterns: "https://git.example/[", url: "https://git.example/["},
		// Other spellings of a denied repository.
		{patterns: "!https://git.example/bank/*", url: "https://git.example/bank/a/"},
		{patterns: "!https://git.example/bank/a", url: "https://git.example/bank/a.git/"},
		{patterns: "!https://git.example/bank/*", url: "https://me@git.example:443//b%61nk/a"},
	} {
		p := compile(&appProject{Spec: appProjectSpec{SourceRepos: strings.Fields(c.patterns)}})
		if err := p.PermitRepository(c.url, c.scoped); (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
