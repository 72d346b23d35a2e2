//go:build e2e

package tests

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"towline.io/towline/e2e/internal/labtest"
)

// target is a template that sends Application $APP-suffix to a cluster, as RHACM's pull model has it, with YAML merged
// into its source.
func target(suffix, cluster, source string) string {
	return fmt.Sprintf(`{template: {
  metadata: {name: "$APP-%s", annotations: {apps.open-cluster-management.io/ocm-managed-cluster: %q}},
  spec: {source: %s, destination: {server: "https://%[2]s-control-plane"}}}}`, suffix, cluster, source)
}

// delivered checks that a spoke runs a version of Application $APP-suffix, and that the hub's copy says so of this commit.
func delivered(suffix string, spoke *labtest.Cluster, version, commit string) check {
	return func(a *app) error {
		if err := a.run([]check{runs(spoke, version), reported(suffix, "Synced", "Healthy")}); err != nil {
			return err
		}
		object := a.generated(suffix)
		if err := a.read(a.lab.Hub, object); err != nil {
			return err
		}
		if revision, _, _ := unstructured.NestedString(object.Object, "status", "sync", "revision"); revision != commit {
			return fmt.Errorf("%s on the hub is at revision %q, want %s", object.GetName(), revision, commit)
		}
		return nil
	}
}

// hasGenerated checks that the controller has been over the ApplicationSet without an error.
func hasGenerated(a *app) error {
	set := appSet{a}.object()
	if err := a.read(a.lab.Hub, set); err != nil {
		return err
	}
	conditions, _, _ := unstructured.NestedSlice(set.Object, "status", "conditions")
	return mentions(fmt.Sprint(conditions), "ApplicationSetUpToDate")
}

func (a *app) head() string { return a.lab.Git(a.t, "rev-parse", a.name) }

func TestGenerator(t *testing.T) {
	l := calm.Join(t)
	one, two := l.Spokes[0], l.Spokes[1]
	t.Cleanup(func() {
		if refused := l.Log(t, "fence"); strings.Contains(refused, "argocd-applicationset-controller") {
			t.Errorf("a generator tried to leave this machine:\n%s", refused)
		}
	})
	run := func(name string, test func(appSet)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newAppSet(t, l))
		})
	}

	run("list", func(s appSet) {
		s.create(`{generators: [{list: {elements: [{name: spoke-2, server: "https://kubernetes.default.svc"}]}}]}`)
		s.await(generates("spoke-2"), delivered("spoke-2", two, "v1", s.head()), noWorkload(one))
	})

	run("clusters", func(s appSet) {
		s.label("{$APP: v2}", one.Name)
		s.create(`{goTemplate: true, goTemplateOptions: [missingkey=error],
  generators: [{clusters: {selector: {matchExpressions: [{key: $APP, operator: Exists}]}}}],
  template: {
    metadata: {
      name: "$APP-{{.name}}",
      labels: {towline.io/deliver: "true", apps.open-cluster-management.io/pull-to-ocm-managed-cluster: null},
      annotations: {apps.open-cluster-management.io/ocm-managed-cluster: null}},
    spec: {source: {path: '$APP/{{index .metadata.labels "$APP"}}'}, destination: {server: null, name: "{{.name}}"}}}}`)
		s.await(generates("spoke-1"), delivered("spoke-1", one, "v2", s.head()), noWorkload(two))
		s.leave(one.Name)
		s.await(generates(), noWorkload(one))
	})

	run("clusterDecisionResource", func(s appSet) {
		s.join(two.Name)
		s.create()
		s.await(generates("spoke-2"), delivered("spoke-2", two, "v1", s.head()), noWorkload(one))
	})

	run("directories", func(s appSet) {
		head := s.commit(map[string]string{"on/spoke-1/web.yaml": deployment("v1"), "on/spoke-2/web.yaml": deployment("v1")})
		s.create(`{generators: [{git: {repoURL: "$REPO", revision: $APP, requeueAfterSeconds: 2,
  directories: [{path: $APP/on/*}, {path: $APP/on/spoke-2, exclude: true}]}}]}`,
			target("{{path.basename}}", "{{path.basename}}", `{path: "{{path}}"}`))
		s.await(generates("spoke-1"), delivered("spoke-1", one, "v1", head), noWorkload(two))
	})

	// The generator would not poll again for an hour, and it has no Application whose status could wake it.
	run("webhook", func(s appSet) {
		s.create(`{generators: [{git: {repoURL: "$REPO", revision: $APP, requeueAfterSeconds: 3600, directories: [{path: $APP/on/*}]}}]}`,
			target("{{path.basename}}", "{{path.basename}}", `{path: "{{path}}"}`))
		s.await(hasGenerated)
		s.hold(generates())
		head := s.commit(map[string]string{"on/spoke-2/web.yaml": deployment("v2")})
		s.hold(generates())
		s.announce(head)
		s.await(generates("spoke-2"), delivered("spoke-2", two, "v2", head))
	})

	run("files", func(s appSet) {
		head := s.commit(map[string]string{"sites/east.yaml": "# The east.\r\ncluster:\r\n  name: spoke-2\r\nversion: v2\r\n"})
		s.create(`{generators: [{git: {repoURL: "$REPO", revision: $APP, requeueAfterSeconds: 2, files: [{path: $APP/sites/*.yaml}]}}]}`,
			target("{{cluster.name}}", "{{cluster.name}}", `{path: "$APP/{{version}}"}`))
		s.await(generates("spoke-2"), delivered("spoke-2", two, "v2", head), noWorkload(one))
	})

	run("matrix", func(s appSet) {
		s.join(one.Name, two.Name)
		s.create(`{generators: [{matrix: {generators: [`+strings.Replace(onPlacement, "acm-placement", "ocm-placement-generator", 1)+`,
  {git: {repoURL: "$REPO", revision: $APP, requeueAfterSeconds: 2,
  directories: [{path: $APP/v2}]}}]}}]}`,
			target("{{path.basename}}-{{name}}", "{{name}}", `{path: "{{path}}"}`))
		head := s.head()
		s.await(generates("v2-spoke-1", "v2-spoke-2"), delivered("v2-spoke-1", one, "v2", head), delivered("v2-spoke-2", two, "v2", head))
	})

	run("merge", func(s appSet) {
		s.join(one.Name, two.Name)
		s.create(`{generators: [{merge: {mergeKeys: [name], generators: [
  {clusters: {selector: {matchLabels: {$APP: in}}, values: {version: v1}}},
  {list: {elements: [{name: spoke-2, values.version: v2}]}}]}}],
  template: {spec: {source: {path: "$APP/{{values.version}}"}}}}`)
		head := s.head()
		s.await(generates("spoke-1", "spoke-2"), delivered("spoke-1", one, "v1", head), delivered("spoke-2", two, "v2", head))
	})

	// With no api, these two would ask github.com.
	run("pullRequest", func(s appSet) {
		proposed := s.commit(map[string]string{"v1/web.yaml": deployment("proposed")})
		s.commit(map[string]string{"v1/web.yaml": deployment("later")})
		pull := `{number: %d, title: Try, labels: [%s], user: {login: someone}, base: {ref: main}, head: {ref: $APP, sha: "` + proposed + `"}}`
		api := s.forge(map[string]string{"/repos/shop/web/pulls": "[" + fmt.Sprintf(pull, 7, "{name: preview}") + "," + fmt.Sprintf(pull, 8, "") + "]"})
		s.create(`{generators: [{pullRequest: {github: {api: "`+api+`", owner: shop, repo: web, labels: [preview]}}}]}`,
			target("{{number}}", one.Name, `{targetRevision: "{{head_sha}}"}`))
		s.await(generates("7"), delivered("7", one, "proposed", proposed))
	})

	run("scmProvider", func(s appSet) {
		head := s.head()
		api := s.forge(map[string]string{
			"/orgs/shop/repos": `[
  {name: web, owner: {login: shop}, default_branch: $APP, clone_url: "$REPO", topics: [fleet]},
  {name: notes, owner: {login: shop}, default_branch: $APP, clone_url: "$REPO"}]`,
			"/repos/shop/{repo}/branches/$APP": `{name: $APP, commit: {sha: "` + head + `"}}`,
		})
		s.create(`{generators: [{scmProvider: {cloneProtocol: https, github: {api: "`+api+`", organization: shop}, filters: [{labelMatch: fleet}]}}]}`,
			target("{{repository}}", two.Name, `{repoURL: "{{url}}", targetRevision: "{{branch}}"}`))
		s.await(generates("web"), delivered("web", two, "v1", head))
	})
}
