package generators

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
)

func enrolled(name string, labels map[string]string) fleet.Cluster {
	return fleet.Cluster{
		Name:    name,
		Managed: &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}},
		Fleet:   &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}},
	}
}

func TestSpokeCannotSetReservedLabels(t *testing.T) {
	_, plain := plan(enrolled("east", nil), false, nil)
	for label, copied := range map[string]bool{
		"env":                               true,
		"towline.io":                        true,
		"notargoproj.io/tier":               true,
		clusterv1.GroupName + "/clusterset": true,
		argocd.LabelSecretType:              false,
		"argocd.argoproj.io/auto-label-cluster-info":  false,
		"argocd-agent.argoproj-labs.io/agent-name":    false,
		"apps.open-cluster-management.io/acm-cluster": false,
		"app.kubernetes.io/instance":                  false,
		"app.kubernetes.io/part-of":                   false,
		"velero.io/backup-name":                       false,
		v1alpha1.LabelCluster:                         false,
		v1alpha1.LabelTravel:                          false,
		v1alpha1.LabelBackup:                          false,
	} {
		want := maps.Clone(plain.Labels)
		if copied {
			want[label] = "repository"
		}
		for _, before := range [][]*corev1.Secret{nil, {plain}} {
			if _, got := plan(enrolled("east", map[string]string{label: "repository"}), false, before); !maps.Equal(got.Labels, want) {
				t.Errorf("%s: got %v, want %v", label, got.Labels, want)
			}
		}
	}
}

func TestClustersThatGetNoSecret(t *testing.T) {
	unknown, stranger := enrolled("east", nil), enrolled("east", nil)
	unknown.Managed, stranger.Fleet = nil, nil
	for why, c := range map[string]fleet.Cluster{
		"its labels are not known": unknown, "it is not enrolled": stranger, "it has the hub's name": enrolled(localName, nil),
	} {
		if _, want := plan(c, false, nil); want != nil {
			t.Errorf("made a Secret though %s", why)
		}
	}
}

func TestCacheHoldsNoCredential(t *testing.T) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "token"}},
		Data:       map[string][]byte{keyName: []byte("east"), keyConfig: []byte("token"), "other": []byte("token")},
	}
	if _, err := withoutCredential(secret); err != nil || !configured(secret) || len(secret.Data[keyConfig])+len(secret.Data["other"])+len(secret.Annotations) > 0 {
		t.Errorf("kept %v, %v", secret, err)
	}
}
