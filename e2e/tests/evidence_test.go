//go:build e2e

package tests

import (
	"archive/zip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/answer"
)

func TestEvidenceAndSupportBundle(t *testing.T) {
	const secret = "planted-for-evidence"
	l := calm.Join(t)
	full, core := l.WithAPI(t), l.Spokes[1]
	m := newTenant(newApp(t, l, full.Name, core.Name))
	commit := m.commit(map[string]string{
		"v2/web.yaml":     strings.Replace(deployment("v2"), "image:", "env: [{name: PIN, value: "+secret+"}], envFrom: [{secretRef: {name: keys}}], image:", 1),
		"v2/service.yaml": webService,
		"v2/secret.yaml":  "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {key: " + secret + "}}",
	})
	m.submit("{}")
	m.change("{template: {spec: {info: [{name: key, value: " + secret + "}]}}, checks: [{name: ready, http: {service: web, port: 8080, path: '/up?key=" + secret + "'}}]}")
	m.sees(healthy(2))
	clean := func(what, text string) {
		t.Helper()
		if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
			t.Errorf("the secret is in %s:\n%s", what, text)
		}
	}

	// The lab's Argo CD has no operator, and its controller is no workload, so the instance cannot be seen.
	want := fmt.Sprintf("%s: Absent Unproven Proven Proven Proven Proven; %s: Absent Unproven Proven Proven Unproven Proven; ", full.Name, core.Name)
	var result labtest.Result
	labtest.Eventually(t, func() error {
		var report struct {
			Clusters []struct {
				Name string
				answer.Evidence
			}
		}
		result = m.cli("evidence", m.name, "-o=json")
		err, got := json.Unmarshal([]byte(result.Stdout), &report), ""
		for _, c := range report.Clusters {
			got += c.Name + ":"
			for _, layer := range c.Layers {
				got += " " + string(layer.Verdict)
			}
			got += "; "
		}
		if err != nil || got != want || result.Code != 1 {
			return fmt.Errorf("got %q, want %q and exit code 1: %+v", got, want, result)
		}
		return nil
	})
	clean("the evidence", result.Stdout)

	page := m.cli("evidence", m.name, "--cluster="+full.Name).Stdout
	clean("the page", page)
	var pods corev1.PodList
	must(t, full.List(t.Context(), &pods, client.InNamespace(m.name)))
	must(t, mentions(page, commit, pods.Items[0].Status.ContainerStatuses[0].ImageID, "Secret/keys", "8080/TCP"))
	id := regexp.MustCompile(`request id ([-0-9a-f]+)`).FindStringSubmatch(page)
	if id == nil || mentions(l.Log(t, "node-"+full.Name), id[1]) != nil || strings.Contains(result.Stdout, id[1]) || strings.Contains(page, core.Name) {
		t.Errorf("want one cluster, and a new request that the workload saw:\n%s", page)
	}

	unpack := func(name string) (all string) {
		archive, err := zip.OpenReader(name)
		must(t, err)
		defer archive.Close()
		for _, file := range archive.File {
			text, err := fs.ReadFile(archive, file.Name)
			must(t, err)
			all += string(text)
		}
		clean(name, all)
		return all
	}
	teams, admins := filepath.Join(t.TempDir(), "team.zip"), filepath.Join(t.TempDir(), "admin.zip")
	result = m.cli("support-bundle", teams)
	result.Must(t)
	must(t, mentions(result.Stderr, "left out clusters/fleetclusters.yaml"))
	refusal(t, m.cli("support-bundle", teams), "exists")
	must(t, mentions(unpack(teams), "kind: FleetApplication", "kind: PlacementDecision", commit, "forbidden"))
	if result = l.Towline(t, "support-bundle", "-A", admins); result.Code != 0 || result.Stderr != "" {
		t.Fatalf("an administrator's bundle: %+v", result)
	}
	must(t, mentions(unpack(admins), "kind: FleetCluster", "kind: FleetRollout", "payload: REDACTED",
		"kind: ManagedClusterAddOn", "kind: ManagedClusterSet\n", "kind: AppProject", "kind: Event"))
}
