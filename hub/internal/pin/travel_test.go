package pin

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/render"
)

func TestWhatTravels(t *testing.T) {
	secrets := map[string]secret{}
	add := func(name, travel, kind string, data ...string) {
		object := argoSecret(name, kind, data...)
		object.Labels[v1alpha1.LabelTravel] = travel
		secrets[name] = readSecret(object)
	}
	add("a", "true", "repository", "url=https://a.invalid/orders.git\r\n", "project=shop\n", "password= one\r\n", "username=\ufeffci\n")
	add("b", "", "repository", "url=https://a.invalid/home", "project=shop", "password=not opted in")
	add("c", "true", "repository", "url=https://a.invalid/common", "password=unscoped")
	add("d", "true", "repo-creds", "url=https://a.invalid", "password=unscoped")
	add("e", "true", "repo-creds", "url=https://b.invalid", "project=shop", "sshPrivateKey=x\r\ny")
	add("f", "true", "repository", "url=https://b.invalid/bare", "project=shop", "insecure=true", "sshPrivateKey=")
	add("g", "false", "repository", "url=https://a.invalid/old", "project=shop", "password=revoked")
	add("h", "true", "repo-creds", "url=!b.invalid", "project=shop", "password=negated")

	for _, c := range []struct {
		project, url, chart, data string
		scoped, revoked           bool
	}{
		{project: "shop", url: "https://a.invalid/Orders", data: "password= one,username=ci", scoped: true},
		{project: "bank", url: "https://a.invalid/orders.git"},
		{project: "shop", url: "https://a.invalid/home"},
		{project: "shop", url: "https://a.invalid/common"},
		{project: "shop", url: "https://b.invalid/cart", data: "sshPrivateKey=x\ny\n"},
		{project: "shop", url: "https://b.invalid/charts", chart: "web", data: "name=web,sshPrivateKey=x\ny\n,type=helm"},
		{project: "shop", url: "https://b.invalid/bare", data: "insecure=true,sshPrivateKey=x\ny\n", scoped: true},
		{project: "shop", url: "https://b.invalid.other.invalid/cart"},
		{project: "bank", url: "https://b.invalid/cart"},
		{project: "shop", url: "https://a.invalid/old", revoked: true},
		{project: "shop", url: "https://b.invalid/**"},
		{project: "shop", url: "https://b.invalid/car?"},
		{project: "shop", url: "https://b.invalid/[a-z]"},
		{project: "shop", url: "https://b.invalid/{a,b}"},
		{project: "shop", url: `https://b.invalid/\a`},
		{project: "shop", url: "https://b.invalid/a#%2a b"}, // normalizing decodes the star
		{project: "shop", url: " !b.invalid/cart"},
		{project: "shop", url: "https://b.invalid/a/../cart"},
	} {
		got := grant(secrets, render.Source{Project: c.project, RepoURL: c.url, Chart: c.chart})
		if got.Data != nil && (string(got.Data["url"]) != c.url || string(got.Data["project"]) != c.project) {
			t.Errorf("%+v: is for %s of project %s", c, got.Data["url"], got.Data["project"])
		}
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(got.Data)) {
			if key != "url" && key != "project" {
				entries = append(entries, key+"="+string(got.Data[key]))
			}
		}
		if data := strings.Join(entries, ","); data != c.data || got.Scoped != c.scoped || got.Revoked != c.revoked {
			t.Errorf("%+v: got %q, scoped %t, revoked %t", c, data, got.Scoped, got.Revoked)
		}
	}
}
