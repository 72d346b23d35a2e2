package check

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/manifests"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm", "argocd") }

// apply waits for a kind whose CRD was just applied.
func apply(t *testing.T, format string, args ...any) {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(fmt.Sprintf(format, args...)))
	must(t, err)
	api, err := client.New(server.Config, client.Options{})
	must(t, err)
	for _, o := range objects {
		var object unstructured.Unstructured
		must(t, object.UnmarshalJSON(o.JSON))
		apitest.Eventually(t, func() error {
			return api.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("test"), client.ForceOwnership)
		})
	}
}

func connect(t *testing.T, config *rest.Config) *hub.Client {
	c, err := hub.New(config, "towline-system")
	must(t, err)
	return c
}

func as(user string) *rest.Config {
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = user
	return config
}

func preflightAs(t *testing.T, config *rest.Config) []answer.Finding {
	t.Helper()
	report, err := Hub(t.Context(), connect(t, config), discovery.NewDiscoveryClientForConfigOrDie(config))
	must(t, err)
	return report.Findings
}

// listener stands in for the hub's end of the stream.
func listener(t *testing.T) (s *httptest.Server, ca []byte) {
	s = httptest.NewUnstartedServer(nil)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

const (
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}"
	lease     = `{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {leaseDurationSeconds: 3600, renewTime: %q},
  metadata: {name: hub-1, namespace: towline-system, labels: {towline.io/replica: "true"}}}`
	cas             = "{apiVersion: v1, kind: Secret, metadata: {name: towline-ca, namespace: towline-system}, stringData: {client-ca.crt: %[1]q, server-ca.crt: %[1]q}}"
	fleetApp        = "{apiVersion: towline.io/v1alpha1, kind: FleetApplication, metadata: {name: %[1]s, namespace: shop}, spec: {placementRef: {name: %[1]s}, template: {spec: {}}}}"
	fleetEnrollment = "{apiVersion: towline.io/v1alpha1, kind: FleetEnrollment, metadata: {name: fleet, namespace: %s}, spec: {placementRef: {name: towline}}}"
	placement       = "{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: %s, namespace: shop}, spec: %s}"
	secret          = `{apiVersion: v1, kind: Secret, stringData: {name: %s, server: %q},
  metadata: {name: %s, namespace: openshift-gitops, labels: {argocd.argoproj.io/secret-type: cluster}}}`
)

func TestPreflightFromAnEmptyHubToABrokenOne(t *testing.T) {
	check := func(want ...string) { t.Helper(); says(t, preflightAs(t, server.Config), want...) }
	check("error hub Deployment towline-system/towline-hub it does not exist")
	says(t, preflightAs(t, as("nobody")), "unknown hub not checked: deployments.apps")

	apply(t, namespace, "openshift-gitops")
	apply(t, namespace, "towline-system")
	apply(t, "%s", manifests.Defaults)
	apitest.Eventually(t, func() error { // the authorizer has a cache
		if found := preflightAs(t, server.Config); slices.ContainsFunc(found, func(f answer.Finding) bool { return f.Rule == "rbac" }) {
			return fmt.Errorf("found %v", found)
		}
		return nil
	})
	check("no replica has renewed", "since it has no load balancer yet", `unknown certificates not checked: secrets "towline-ca" not found`, "warning enrollment")

	apply(t, "%s", strings.Replace(manifests.Defaults, "--advertise-service=", "--advertise-route=", 1))
	endpoint, ca := listener(t)
	apply(t, cas, ca)
	apply(t, lease, time.Now().UTC().Format(metav1.RFC3339Micro))
	apply(t, fleetEnrollment, "towline-system")
	check("error apis this cluster does not serve route.openshift.io/v1", "error address Route", "there is no ManagedClusterSet global")

	installed := strings.Replace(manifests.Defaults, "--advertise-service=towline-hub", "--advertise-address="+endpoint.Listener.Addr().String(), 1)
	apply(t, "%s", installed)
	apply(t, "{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSet, metadata: {name: global}}")
	check()

	plain := httptest.NewServer(nil)
	defer plain.Close()
	apply(t, "%s", strings.Replace(installed, endpoint.Listener.Addr().String(), plain.Listener.Addr().String(), 1))
	check("error address " + plain.Listener.Addr().String() + " it takes connections, but")
	apply(t, "%s", installed)

	otherCA, _, err := cert.GenerateSelfSignedCertKey("other", nil, nil)
	must(t, err)
	apply(t, cas, otherCA)
	check("agents would refuse what answers there")
	apply(t, cas, ca)

	apply(t, "%s", strings.Replace(installed, "serviceAccountName: towline-hub", "serviceAccountName: other", 1))
	check("restore ClusterRole towline-hub and", "restore Role towline-hub and", "it may not list appprojects, watch appprojects, list secrets, watch secrets; run")
	apply(t, "%s", installed)

	apply(t, namespace, "shop")
	apply(t, fleetEnrollment, "shop")
	for _, name := range []string{"towline", "nowhere", "unbound", "named"} {
		apply(t, fleetApp, name)
	}
	apply(t, placement, "unbound", "{numberOfClusters: 2}")
	apply(t, placement, "named", "{clusterSets: [global], tolerations: [{operator: Exists}]}")
	apply(t, placement, "unused", "{}")
	apply(t, secret, "edge-1", "https://a", "one")
	apply(t, secret, "edge-1", "https://a", "two")
	apply(t, secret, "edge-2", "https://user:planted@b", "three")
	apply(t, secret, "edge-3", "https://user:planted@b/", "four")
	apply(t, `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default, namespace: openshift-gitops},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`)
	found := preflightAs(t, server.Config)
	says(t, found,
		"error enrollment FleetEnrollment shop/fleet",
		"shop/towline spec.placementRef.name Placement towline is in namespace towline-system, but only one in shop counts",
		"no namespace has a Placement nowhere",
		"shop/unbound no cluster set that exists is bound",
		"shop/unbound spec.tolerations a cluster that goes offline leaves this Placement, and another takes its place",
		"shop/named spec.clusterSets[0] set global is not bound",
		"openshift-gitops/one data.name it has the same value as two",
		"openshift-gitops/four data.server it has the same value as three",
		"warning default-project")
	if strings.Contains(fmt.Sprint(found), "planted") {
		t.Errorf("a Secret's value is in %v", found)
	}
}

func TestCertificatesNearTheirEnd(t *testing.T) {
	endpoint, ca := listener(t)
	end := endpoint.Certificate().NotAfter
	at := func(now time.Time, data map[string][]byte) []answer.Finding {
		report := newReport()
		checkCertificates(report.about("", "", ""), data, now)
		return report.Findings
	}
	all := map[string][]byte{"client-ca.crt": ca, "server-ca.crt": ca, "serving.crt": ca}
	says(t, at(end.AddDate(-20, 0, 0), all))
	says(t, at(end.Add(-time.Hour), all), "warning certificates client-ca.crt", "warning certificates server-ca.crt", "renew the Secret")
	says(t, at(end.Add(time.Hour), map[string][]byte{"client-ca.crt": ca}), "expired at", "restore the Secret")

	clusters := make([]v1alpha1.FleetCluster, 4)
	for i, left := range []time.Duration{-time.Hour, time.Hour, 5 * time.Hour} {
		clusters[i].Name, clusters[i].Status.Agent.CertificateExpiry = left.String(), metav1.NewTime(end.Add(left))
	}
	if late := lateAgents(clusters, 24*time.Hour, end); !slices.Equal(late, []string{"-1h0m0s", "1h0m0s"}) {
		t.Errorf("late: %v", late)
	}
}

const looseCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[4]s},
    versions: [{name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

const beforeUpgrade = `
apiVersion: argoproj.io/v1beta1
kind: ArgoCD
metadata: {name: old, namespace: gitops}
spec:
  applicationSet: {sourceNamespaces: [team-*], logformat: json}
  notifications: {logFormat: json}
  controller: {sharding: {dynamicScalingEnabled: true}}
  sso: {provider: keycloak}
---
apiVersion: argocd-image-updater.argoproj.io/v1alpha1
kind: ImageUpdater
metadata: {name: images, namespace: team-a}
spec: {namespace: gitops}
---
apiVersion: v1
kind: Secret
metadata: {name: good, namespace: team-a, labels: {argocd.argoproj.io/secret-type: scm-creds}}
`

const setWithTokens = `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: previews, namespace: %s}
spec:
  template: {metadata: {}, spec: {project: default, destination: {}}}
  generators:
  - scmProvider: {github: {organization: shop, tokenRef: {secretName: good, key: token}}}
  - scmProvider: {github: {organization: shop, tokenRef: {secretName: "no name; true", key: token}}}
  - matrix: {generators: [{pullRequest: {github: {owner: shop, repo: orders, tokenRef: {secretName: bare, key: token}}}}]}
`

func TestUpgradeScanOfTheHub(t *testing.T) {
	scan := func(config *rest.Config) []answer.Finding { return scanHub(t.Context(), connect(t, config), "gitops") }
	says(t, scan(server.Config))

	apply(t, looseCRD, "argocds", "argoproj.io", "v1beta1", "ArgoCD")
	apply(t, looseCRD, "imageupdaters", "argocd-image-updater.argoproj.io", "v1alpha1", "ImageUpdater")
	for _, name := range []string{"gitops", "team-a", "unwatched"} {
		apply(t, namespace, name)
	}
	apply(t, beforeUpgrade)
	apply(t, setWithTokens, "team-a")
	apply(t, setWithTokens, "unwatched")
	instance := []string{"error log-format ArgoCD gitops/old spec.applicationSet.logformat", "error dynamic-sharding", "error keycloak"}
	says(t, scan(server.Config), append(instance, "kubectl label secret bare -n team-a", "make the ImageUpdater again in namespace gitops")...)

	says(t, scan(as("nobody")), "only namespace gitops", "unknown scope cannot list argocds", "unknown scope cannot list imageupdaters")
	apply(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: local, namespace: gitops},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: local}]}`)
	apitest.Eventually(t, func() error {
		_, err := list[project](t.Context(), connect(t, as("local")), appProjects, "gitops", "")
		return err
	})
	says(t, scan(as("local")), append(instance, "unknown scope only namespace gitops", "unknown scm-creds")...)
}

func TestClustersShareAFindingAndNoneIsPassedUnseen(t *testing.T) {
	same := answer.Upgrade{Release: "1.21", Findings: []answer.Finding{{Severity: fault, Rule: "keycloak", Clusters: []string{"forged"}}}}
	report := newReport()
	report.merge([]scanned{
		{cluster: "a", Upgrade: same}, {cluster: "b", Upgrade: same}, {},
		{cluster: "c", err: fmt.Errorf("c is %w", hub.ErrStale)}, {cluster: "d", err: errors.New("no answer")},
		{cluster: "e", Upgrade: answer.Upgrade{Release: "1.22"}},
	})
	unscanned := func(cluster, why string) answer.Finding {
		return answer.Finding{Severity: unknown, Rule: "scope", Clusters: []string{cluster}, Message: "not scanned: " + why}
	}
	if diff := cmp.Diff(&Report{Checked: []string{"a", "b"}, Findings: []answer.Finding{
		{Severity: fault, Rule: "keycloak", Clusters: []string{"a", "b"}},
		unscanned("c", "the cluster is stale"), unscanned("d", "no answer"), unscanned("e", "its agent knows the changes of 1.22"),
	}}, report); diff != "" {
		t.Error(diff)
	}
}
