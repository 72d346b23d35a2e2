package generators

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/internal/destination"
)

const (
	secretTypeCluster = "cluster"
	managedByLabel    = "app.kubernetes.io/managed-by"
	managedBy         = "towline"
	secretSuffix      = "-towline-cluster"

	// The keys of a cluster Secret.
	keyName, keyServer, keyConfig = "name", "server", "config"

	// localName is Argo CD's name for the hub. A Secret with it would hide the hub from the clusters generator.
	localName = "in-cluster"
)

// reservedDomains, with their subdomains, hold the labels by which a controller claims a Secret, prunes it or gives it
// another meaning. A spoke can label its own ManagedCluster, so these are never copied.
var reservedDomains = []string{
	"argoproj.io", "argoproj-labs.io", "towline.io", "app.kubernetes.io", "apps.open-cluster-management.io", "velero.io",
}

func reserved(label string) bool {
	domain, _, qualified := strings.Cut(label, "/")
	return label == v1alpha1.LabelBackup || qualified && slices.ContainsFunc(reservedDomains, func(d string) bool {
		return domain == d || strings.HasSuffix(domain, "."+d)
	})
}

// owner returns the cluster for which Towline made a Secret, or nothing for another's. It asks for the name as well as
// the label, since people make a Secret by copying one.
func owner(secret *corev1.Secret) string {
	if cluster := secret.Labels[v1alpha1.LabelCluster]; secret.Name == cluster+secretSuffix {
		return cluster
	}
	return ""
}

// clustersOf names the clusters that a Secret may stand for. Argo CD finds one by its name or by its server.
func clustersOf(secret *corev1.Secret) []string {
	if cluster := owner(secret); cluster != "" && !configured(secret) {
		return []string{cluster} // whatever else it says is about to be put right
	}
	server := strings.TrimRight(string(secret.Data[keyServer]), "/")
	byServer := strings.TrimSuffix(strings.TrimPrefix(server, "https://"), "-control-plane")
	if server != destination.Placeholder(byServer) {
		byServer = ""
	}
	return slices.DeleteFunc([]string{owner(secret), string(secret.Data[keyName]), byServer}, func(name string) bool { return name == "" })
}

// retired reports whether the hub has recorded that a cluster left. A missing FleetCluster is no such record: a restore
// brings Secrets back first, and Argo CD deletes the Applications of a cluster that has none.
func retired(c fleet.Cluster) bool {
	return c.Leaving() && c.Enrollment() == "" || c.Forgotten()
}

// plan returns Towline's Secret for a cluster as it is and as it should be, given all that stand for the cluster.
// Either may be nil.
func plan(c fleet.Cluster, left bool, secrets []*corev1.Secret) (have, want *corev1.Secret) {
	others := false
	for _, secret := range secrets {
		if owner(secret) == c.Name {
			have = secret
		} else {
			others = true
		}
	}
	switch {
	case have == nil && (left || others || c.Enrollment() == "" || c.Managed == nil || c.Name == localName):
		return nil, nil
	case have == nil:
		want = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Name: c.Name + secretSuffix, Labels: map[string]string{argocd.LabelSecretType: secretTypeCluster, v1alpha1.LabelCluster: c.Name},
		}}
	case configured(have):
		return have, have
	case left || others:
		return have, nil
	default:
		want = have.DeepCopy()
	}
	if want.Data == nil {
		want.Data = map[string][]byte{}
	}
	want.Data[keyName], want.Data[keyServer] = []byte(c.Name), []byte(destination.Placeholder(c.Name))
	want.Labels[managedByLabel], want.Labels[v1alpha1.LabelBackup] = managedBy, managedBy
	if c.Managed != nil {
		copyLabels(want.Labels, c.Managed.Labels)
	}
	return have, want
}

// lacking returns the labels of a cluster, sorted, that a generator would not find on another's Secret for it.
func lacking(c fleet.Cluster, secret *corev1.Secret) (labels []string) {
	if owner(secret) == c.Name || c.Managed == nil || c.Enrollment() == "" {
		return nil
	}
	for label, value := range c.Managed.Labels {
		if got, ok := secret.Labels[label]; !reserved(label) && (!ok || got != value) {
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	return labels
}

// configured reports whether someone has put a credential in a Secret, which makes it theirs.
func configured(secret *corev1.Secret) bool {
	_, ok := secret.Data[keyConfig]
	return ok
}

func copyLabels(to, from map[string]string) {
	maps.DeleteFunc(to, func(label, _ string) bool { return !reserved(label) })
	for label, value := range from {
		if !reserved(label) {
			to[label] = value
		}
	}
}
