//go:build e2e

package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/wire"
)

// The steps share a lab, and each leaves every cluster healthy for the next.
func TestTwoReplicas(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=0", "--simulated=3", "--hub-replicas=2")
	clusters := []string{"sim-00001", "sim-00002", "sim-00003"}
	a := ship(t, l, clusters...)

	backup := caSecret()
	must(t, a.read(l.Hub, backup))
	forcedCAChange(a, clusters)
	restoredCA(a, clusters, backup)
	revocation(a, clusters)
	killedReplica(a, clusters)
}

// Certificates last a day here, so only a reissue lets the change end.
func forcedCAChange(a *app, clusters []string) {
	stop := a.never("stale", anyStale)
	defer stop()
	old := a.serverCAs()[0]
	a.forceCAChange()
	a.await(func(*app) error {
		if cas := a.serverCAs(); len(cas) != 1 || cas[0] == old {
			return fmt.Errorf("the CAs went from %s to %v", old, cas)
		}
		return nil
	}, caStatus("Steady"))
	a.awaitTrust(clusters)
	a.usePath("v2")
	a.await(healthy(len(clusters)))
}

// restoredCA puts back CAs that the fleet has since left behind.
func restoredCA(a *app, clusters []string, backup *corev1.Secret) {
	secret := caSecret()
	must(a.t, a.read(a.lab.Hub, secret))
	before := secret.DeepCopy()
	secret.Data = backup.Data
	must(a.t, a.lab.Hub.Patch(a.t.Context(), secret, client.MergeFrom(before)))
	a.awaitTrust(clusters)
	a.await(healthy(len(clusters)))
}

// awaitTrust waits until each cluster has opened a stream with just the hub's current CAs.
func (a *app) awaitTrust(clusters []string) {
	a.t.Helper()
	for _, cluster := range clusters {
		a.await(trusts(cluster, a.serverCAs()...))
	}
}

func revocation(a *app, clusters []string) {
	victims := slices.Collect(maps.Values(a.spread(clusters)))
	revoke := func(revoked bool) {
		for _, name := range victims {
			a.patch(a.lab.Hub, &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}, fmt.Sprintf("spec: {revoked: %t}", revoked))
		}
	}
	var cutOff []check
	for _, name := range victims {
		claim := a.claim(name)
		cutOff = append(cutOff, onCluster(name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
			if s.Link.Claim != claim {
				return fmt.Errorf("the claim went from %d to %d", claim, s.Link.Claim)
			}
			return isDisconnected(s)
		}))
	}
	began := time.Now()
	revoke(true)
	a.await(cutOff...)
	a.t.Logf("a cluster on each replica was cut off after %s", time.Since(began).Round(time.Millisecond))

	// Their agents redial meanwhile, and the balancer leads them to both replicas.
	a.usePath("v1")
	a.hold(cutOff...)
	a.await(onStatus(func(s v1alpha1.FleetApplicationStatus) error {
		if int(s.Summary.Updated) != len(clusters)-len(victims) {
			return fmt.Errorf("the summary is %+v with %v revoked", s.Summary, victims)
		}
		return nil
	}))
	revoke(false)
	a.await(healthy(len(clusters)))
}

func killedReplica(a *app, clusters []string) {
	before := a.spread(clusters)
	// The lab starts a replica again with its Deployment's arguments, and with this one it exits at once.
	a.lab.Hub.Kubectl(a.t, "patch", "deployment", "towline-hub", "--namespace="+hubNamespace, "--type=json",
		`--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--stay-down"}]`).Must(a.t)
	began := time.Now()
	must(a.t, syscall.Kill(a.lab.Pid(a.t, "hub-1"), syscall.SIGKILL))
	a.await(func(*app) error {
		now, err := a.replicas(clusters)
		for replica := range now {
			if len(now) > 1 || before[replica] == "" {
				return fmt.Errorf("the claims went from %v to %v, not to the survivor", before, now)
			}
		}
		return errors.Join(err, mentions(a.lab.Log(a.t, "hub-1"), "stay-down"))
	})
	a.t.Logf("every cluster was fresh on the survivor %s after the kill", time.Since(began).Round(time.Millisecond))
	a.usePath("v2")
	a.await(healthy(len(clusters)))
	a.t.Logf("a new edit was healthy everywhere %s after the kill", time.Since(began).Round(time.Millisecond))
}

// replicas maps each replica that holds any of the clusters to one of them. All must be connected and fresh.
func (a *app) replicas(clusters []string) (map[string]string, error) {
	held := map[string]string{}
	var err error
	for _, name := range clusters {
		err = errors.Join(err, onCluster(name, func(_ *app, s v1alpha1.FleetClusterStatus) error {
			held[s.Link.Replica] = name
			return errors.Join(
				hasCondition(s.Conditions, v1alpha1.ConditionConnected, metav1.ConditionTrue, "StreamOpen"),
				hasCondition(s.Conditions, v1alpha1.ConditionFresh, metav1.ConditionTrue, "AgentReporting"))
		})(a))
	}
	return held, err
}

// spread has a cluster redial until both replicas hold one.
func (a *app) spread(clusters []string) (held map[string]string) {
	a.t.Helper()
	a.await(func(*app) (err error) {
		if held, err = a.replicas(clusters); err != nil || len(held) == 2 {
			return err
		}
		heal := a.lab.Break(a.t, "cut", clusters[0])
		a.await(onCluster(clusters[0], func(_ *app, s v1alpha1.FleetClusterStatus) error { return isDisconnected(s) }))
		heal()
		return fmt.Errorf("one replica holds every cluster: %v", held)
	})
	return held
}

func isDisconnected(s v1alpha1.FleetClusterStatus) error {
	for _, c := range s.Conditions {
		if c.Type == v1alpha1.ConditionConnected && c.Status == metav1.ConditionFalse {
			return nil
		}
	}
	return errors.New("it is connected")
}

func anyStale(s v1alpha1.FleetApplicationStatus) bool { return s.Summary.Stale > 0 }

func caSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "towline-ca"}}
}

func (a *app) forceCAChange() {
	a.t.Helper()
	a.lab.Hub.Kubectl(a.t, "annotate", "secret", "towline-ca", "--namespace="+hubNamespace, "towline.io/rotate-ca=now").Must(a.t)
}

// serverCAs returns their fingerprints. The first signs.
func (a *app) serverCAs() (fingerprints []string) {
	a.t.Helper()
	secret := caSecret()
	must(a.t, a.read(a.lab.Hub, secret))
	certs, err := certutil.ParseCertsPEM(secret.Data["server-ca.crt"])
	must(a.t, err)
	for _, cert := range certs {
		fingerprints = append(fingerprints, wire.Fingerprint(cert))
	}
	return fingerprints
}

func caStatus(fragment string) check {
	return func(a *app) error {
		secret := caSecret()
		if err := a.read(a.lab.Hub, secret); err != nil {
			return err
		}
		return mentions(secret.Annotations["towline.io/ca-status"], fragment)
	}
}

// trusts checks that a cluster's agent trusts just these CAs.
func trusts(cluster string, cas ...string) check {
	return onCluster(cluster, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		if !slices.Equal(slices.Sorted(slices.Values(s.Agent.TrustedCAs)), slices.Sorted(slices.Values(cas))) {
			return fmt.Errorf("the agent trusts %v, want %v", s.Agent.TrustedCAs, cas)
		}
		return nil
	})
}
