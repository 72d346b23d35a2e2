package pin

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/internal/render"
)

// argoSecret takes its data as key=value.
func argoSecret(name, kind string, data ...string) *corev1.Secret {
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{argocd.LabelSecretType: kind}}, Data: map[string][]byte{}}
	for _, entry := range data {
		key, value, _ := strings.Cut(entry, "=")
		s.Data[key] = []byte(value)
	}
	return s
}

func TestChoiceOfSecret(t *testing.T) {
	secrets := map[string]secret{}
	for _, s := range []*corev1.Secret{
		argoSecret("a", "repository", "url=https://git.invalid/shop/orders.git", "password=unscoped"),
		argoSecret("b", "repository", "url=https://git.invalid/shop/orders.git", "password=later"),
		argoSecret("c", "repository", "url=\ufeffhttps://GIT.invalid/shop/orders\r\n", "project=shop\n", "password=shop\r\n"),
		argoSecret("d", "repository", "url=https://git.invalid/bank/vault", "project=bank", "password=bank"),
		argoSecret("e", "repository", "url=https://git.invalid/shop/bare", "insecure=true"),
		argoSecret("f", "repo-creds", "url=https://git.invalid", "password=host"),
		argoSecret("g", "repo-creds", "url=https://git.invalid/shop", "password=longer"),
		argoSecret("h", "repo-creds", "url=https://git.invalid/", "project=bank", "password=bank's"),
		argoSecret("i", "repo-creds", "password=no url"),
		argoSecret("j", "repo-creds", "url=git@git.invalid:shop", "password=ssh"),
		argoSecret("k", "repository", "url=https://git.invalid/typo", "insecure=yes"),
		argoSecret("l", "repository", "url=https://git.invalid/cloud", "useAzureWorkloadIdentity=true"),
	} {
		secrets[s.Name] = readSecret(s)
	}
	for _, c := range []struct {
		project, url, password string
		scoped, insecure, bad  bool
	}{
		{project: "shop", url: "https://git.invalid/shop/orders.git", password: "shop", scoped: true},
		{project: "web", url: "https://git.invalid/shop/orders", password: "unscoped"},
		{project: "shop", url: "https://git.invalid/bank/vault", password: "host"},
		{project: "shop", url: "https://git.invalid/shop/bare", password: "longer", insecure: true},
		{project: "bank", url: "https://git.invalid/shop/cart", password: "bank's"},
		{project: "shop", url: "ssh://git@git.invalid/shop/cart", password: "ssh"},
		{project: "shop", url: "https://git.invalid.other.invalid/shop"},
		{project: "shop", url: "https://git.invalid@other.invalid/shop"},
		{project: "shop", url: "https://git.invalid:8443/shop"},
		{project: "shop", url: "http://git.invalid/shop/orders"},
		{project: "shop", url: "https://git.invalid/shop/../bank/vault"},
		{project: "shop", url: "https://git.invalid/shop/%2E.%2Fbank/vault"},
		{project: "shop", url: `https://git.invalid/shop/..\bank`},
		{project: "shop", url: "git@git.invalid:shop/../bank"},
		{project: "shop", url: "https://git.invalid/shop/a..b/..c", password: "longer"},
		{project: "shop", url: "https://git.invalid/typo", bad: true},
		{project: "shop", url: "https://git.invalid/cloud", bad: true},
	} {
		got, scoped := choose(secrets, render.Source{Project: c.project, RepoURL: c.url})
		if got.password != c.password || scoped != c.scoped || got.insecure != c.insecure || (got.err != nil) != c.bad {
			t.Errorf("%+v: got %+v, scoped %t", c, got, scoped)
		}
	}
}
