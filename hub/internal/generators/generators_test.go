package generators

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

// hub is a test's own Argo CD namespace, and one enrolled cluster that is named after it.
type hub struct {
	t       *testing.T
	api     client.Client
	name    string
	cluster fleet.Cluster
	// writes counts the controller's requests that are not reads.
	writes atomic.Int64
}

func newHub(t *testing.T) *hub {
	h := &hub{t: t, api: hubtest.Client(t, server.Config)}
	h.name = hubtest.Namespace(t, h.api)
	h.cluster = enrolled(h.name, map[string]string{"env": "prod"})
	h.create(h.cluster.Managed, h.cluster.Fleet)
	return h
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (h *hub) start(t *testing.T) {
	config := rest.CopyConfig(server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				h.writes.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	mgr := hubtest.Manager(t, config, h.name)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return false })
	hubtest.Must(t, err)
	hubtest.Must(t, Setup(mgr, Options{ArgoCDNamespace: h.name, Fleet: view}))
	hubtest.Start(t, mgr)
}

func (h *hub) create(objects ...client.Object) {
	h.t.Helper()
	for _, object := range objects {
		hubtest.Must(h.t, h.api.Create(h.t.Context(), object))
	}
}

func (h *hub) delete(objects ...client.Object) {
	h.t.Helper()
	for _, object := range objects {
		hubtest.Must(h.t, h.api.Delete(h.t.Context(), object))
	}
}

func (h *hub) patch(object client.Object, patch string) {
	h.t.Helper()
	hubtest.Must(h.t, h.api.Patch(h.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (h *hub) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: name}}
}

func (h *hub) own() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: h.name + secretSuffix}}
}

func (h *hub) read(object client.Object) error {
	return h.api.Get(h.t.Context(), client.ObjectKeyFromObject(object), object)
}

func (h *hub) awaitSecret(env string) (secret *corev1.Secret) {
	h.t.Helper()
	apitest.Eventually(h.t, func() error {
		secret = h.own()
		err := h.read(secret)
		got := fmt.Sprintf("%s %s %s %s %d", secret.Labels[argocd.LabelSecretType], secret.Labels["env"], secret.Data[keyName], secret.Data[keyServer], len(secret.Data))
		if want := fmt.Sprintf("cluster %s %s https://%[2]s-control-plane 2", env, h.name); err == nil && got != want {
			return fmt.Errorf("the Secret has %q, want %q", got, want)
		}
		return err
	})
	return secret
}

func (h *hub) awaitNoSecret() {
	h.t.Helper()
	apitest.Eventually(h.t, func() error {
		if err := h.read(h.own()); !apierrors.IsNotFound(err) {
			return errors.Join(err, errors.New("the Secret is still there"))
		}
		return nil
	})
}

// untouched fails if the controller changes an object. It handles clusters in order, so a later one's Secret shows that
// it has had its chance.
func (h *hub) untouched(objects ...client.Object) {
	h.t.Helper()
	later := newHub(h.t)
	apitest.Eventually(h.t, func() error {
		return h.read(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: later.name + secretSuffix}})
	})
	for _, object := range objects {
		version := object.GetResourceVersion()
		if err := h.read(object); err != nil || object.GetResourceVersion() != version {
			h.t.Errorf("%s was changed: %v, %v", object.GetName(), object, err)
		}
	}
}

func (h *hub) expectNoWrites() {
	h.t.Helper()
	time.Sleep(500 * time.Millisecond)
	if n := h.writes.Load(); n > 0 {
		h.t.Errorf("%d writes, want none", n)
	}
}

func TestSecretFollowsItsCluster(t *testing.T) {
	h := newHub(t)
	h.create(h.configMap(settingsName))
	h.start(t)
	h.awaitSecret("prod")
	h.patch(h.cluster.Managed, `{"metadata": {"labels": {"env": "test"}}}`)
	h.awaitSecret("test")

	h.patch(h.own(), `{"metadata": {"annotations": {"note": "kept"}, "labels": {"env": "x", "argocd.argoproj.io/a": "kept"}}, "stringData": {"name": "x"}}`)
	if secret := h.awaitSecret("test"); secret.Annotations["note"] != "kept" || secret.Labels["argocd.argoproj.io/a"] != "kept" {
		t.Errorf("an administrator's marks are gone: %v", secret.ObjectMeta)
	}
	h.patch(h.own(), `{"metadata": {"labels": {"env": "x", "`+managedByLabel+`": "x", "`+v1alpha1.LabelBackup+`": null}}}`)
	if labels := h.awaitSecret("test").Labels; labels[managedByLabel] != managedBy || labels[v1alpha1.LabelBackup] != managedBy {
		t.Errorf("Towline's own labels were not put right: %v", labels)
	}
	h.patch(h.cluster.Managed, `{"metadata": {"labels": null}}`)
	h.delete(h.awaitSecret(""))
	h.awaitSecret("")

	h.patch(h.cluster.Fleet, `{"metadata": {"labels": null, "annotations": {"`+v1alpha1.AnnotationLeaving+`": "now"}}}`)
	h.awaitNoSecret()
}

func TestDisownedSecretIsMadeAgainOnceDeleted(t *testing.T) {
	h := newHub(t)
	h.create(h.configMap(settingsName))
	h.start(t)
	for _, label := range []string{argocd.LabelSecretType, v1alpha1.LabelCluster} {
		secret := h.awaitSecret("prod")
		h.patch(secret, `{"metadata": {"labels": {"`+label+`": null}}}`)
		h.untouched(secret)
		h.delete(secret)
	}
	h.awaitSecret("prod")
}

func TestSecretOutlastsAbsenceUntilForgotten(t *testing.T) {
	h := newHub(t)
	h.create(h.configMap(settingsName))
	h.start(t)
	secret := h.awaitSecret("prod")
	h.delete(h.cluster.Managed, h.cluster.Fleet)
	h.patch(secret, `{"metadata": {"annotations": {"restored": "true"}}}`)
	h.untouched(secret)

	restored := enrolled(h.name, nil).Fleet
	h.create(restored)
	h.untouched(secret)
	h.patch(restored, `{"metadata": {"annotations": {"`+v1alpha1.AnnotationForget+`": "0"}}}`)
	h.delete(restored)
	h.awaitNoSecret()
}

func TestAnothersSecretIsReused(t *testing.T) {
	h := newHub(t)
	theirs := func(name, server string) *corev1.Secret {
		return &corev1.Secret{
			// As if it began as a copy of Towline's.
			ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: "theirs", Labels: map[string]string{argocd.LabelSecretType: "cluster", v1alpha1.LabelCluster: h.name}},
			StringData: map[string]string{keyName: name, keyServer: server},
		}
	}
	first := theirs(h.name, "https://api.example:6443")
	h.create(h.configMap(settingsName), first)
	h.start(t)
	h.untouched(first)
	h.awaitNoSecret()
	apitest.Eventually(t, func() error {
		var events corev1.EventList
		err := h.api.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": h.name, "reason": "SecretLacksLabels"})
		if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, "theirs stands for this cluster and lacks its labels env,")) {
			return fmt.Errorf("no Event names the label: %v", events.Items)
		}
		return err
	})

	h.delete(first)
	h.awaitSecret("prod")
	second := theirs("alias", "https://"+h.name+"-control-plane/")
	h.create(second)
	h.awaitNoSecret()
	h.untouched(second)
}

func TestCredentialIsNeverLost(t *testing.T) {
	h := newHub(t)
	h.create(h.configMap(settingsName))
	h.start(t)
	secret := h.awaitSecret("prod")
	h.patch(secret, `{"stringData": {"server": "https://api.example:6443", "config": "{\"bearerToken\": \"theirs\"}"}}`)
	h.patch(h.cluster.Managed, `{"metadata": {"labels": {"env": "test"}}}`)
	h.patch(h.cluster.Fleet, `{"metadata": {"labels": null, "annotations": {"`+v1alpha1.AnnotationLeaving+`": "now"}}}`)
	h.untouched(secret)
}

func TestWritesOnlyWhatArgoCDLacks(t *testing.T) {
	h := newHub(t)
	theirs := h.configMap("acm-placement")
	h.create(theirs)
	awaitConfigMap := func() {
		ours := h.configMap("ocm-placement-generator")
		apitest.Eventually(t, func() error { return h.read(ours) })
		if ours.Data["kind"] != "placementdecisions" {
			t.Errorf("the ConfigMap has %v", ours.Data)
		}
	}
	t.Run("Argo CD comes late", func(t *testing.T) {
		h.start(t)
		h.expectNoWrites()
		h.create(h.configMap(settingsName))
		awaitConfigMap()
		h.delete(h.configMap("ocm-placement-generator"))
		awaitConfigMap()
		h.awaitSecret("prod")
		h.untouched(theirs)
	})
	t.Run("the hub restarts", func(t *testing.T) {
		h.writes.Store(0)
		h.start(t)
		h.patch(h.cluster.Managed, `{"metadata": {"annotations": {"other": "change"}}}`)
		h.expectNoWrites()
		h.untouched(theirs) // which also shows that it was running
	})
}
