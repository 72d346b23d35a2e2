package pki

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

// lead runs a replica that is also the leader.
func (f *fixture) lead(t *testing.T, servingSecret string) *Store {
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	mgr, err := ctrl.NewManager(server.Config, ctrl.Options{
		Scheme: kinds, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	s, err := Setup(mgr, f.opts)
	must(t, err)
	f.lease(t, "leader")
	must(t, s.SetupRotation(mgr, Rotation{Replica: "leader", CertLifetime: time.Hour, ServingSecret: servingSecret}))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	apitest.Eventually(t, func() error { return s.Ready(nil) })
	return s
}

func (f *fixture) lease(t *testing.T, replica string) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Namespace: f.opts.Namespace, Name: replica, Labels: map[string]string{v1alpha1.LabelReplica: "true"},
	}}
	must(t, f.client.Create(t.Context(), lease))
	return lease
}

func (f *fixture) awaitStatus(t *testing.T, annotation, fragment string) {
	t.Helper()
	apitest.Eventually(t, func() error {
		if got := f.secret(t).Annotations[annotation]; !strings.Contains(got, fragment) {
			return fmt.Errorf("%s is %q, want %q", annotation, got, fragment)
		}
		return nil
	})
}

func TestForcedChangeWaitsForEveryReplica(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	deaf := f.lease(t, "deaf")
	away := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{GenerateName: "away-", Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}}}
	must(t, f.client.Create(t.Context(), away))
	s := f.lead(t, "")
	agent := f.agentTLS(t, s, agentCert(t, s, time.Hour))
	must(t, f.client.Patch(t.Context(), f.secret(t), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"towline.io/rotate-ca": ""}}}`))))
	f.awaitStatus(t, annotationCAStatus, "waiting for replica deaf")
	_, err := handshake(t, s.ServerTLS(), agent)
	must(t, err)

	must(t, f.client.Delete(t.Context(), deaf))
	f.awaitStatus(t, annotationCAStatus, "Retiring")
	if _, asked := f.secret(t).Annotations[annotationRotate]; asked {
		t.Error("the request is still there")
	}
	s = f.store(t)
	if _, err := handshake(t, s.ServerTLS(), agent); err == nil {
		t.Error("the old server CA still signs")
	}
	agent.RootCAs = poolOf(s.held.server.certs)
	_, err = handshake(t, s.ServerTLS(), agent)
	must(t, err)

	away.Status.Agent.CertificateExpiry = metav1.NewTime(agentCert(t, s, time.Hour).Leaf.NotAfter)
	must(t, f.client.Status().Update(t.Context(), away))
	f.awaitStatus(t, annotationCAStatus, "Steady")
	if _, err := handshake(t, f.store(t).ServerTLS(), agent); err == nil {
		t.Error("the old client CA is still trusted")
	}
}

func TestOwnCertificateIsReloadedAndOutlivesABrokenOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	running := f.lead(t, "corp-tls")
	f.awaitStatus(t, annotationServingStatus, `Refused: Secret "corp-tls" not found`)

	issuer := newIssuer(t, "corp", f.clock.Now())
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.opts.Namespace, Name: "corp-tls"}}
	must(t, f.client.Create(t.Context(), secret))
	serves := func(s *Store, want []byte) error {
		config, err := s.handshakeTLS()
		if err == nil && string(encodeCertificates(config.Certificates[0].Leaf)) != string(want) {
			return errors.New("another certificate serves")
		}
		_, err = handshake(t, s.ServerTLS(), f.agentTLS(t, s, agentCert(t, s, time.Hour)))
		return err
	}
	for range 2 {
		secret.Data = tlsData(t, issuer, "hub.example.com", f.clock.Now())
		must(t, f.client.Update(t.Context(), secret))
		apitest.Eventually(t, func() error { return serves(running, secret.Data["tls.crt"]) })
	}

	good := secret.Data["tls.crt"]
	secret.Data["tls.crt"] = tlsData(t, issuer, "hub.example.com", f.clock.Now())["tls.crt"]
	must(t, f.client.Update(t.Context(), secret))
	f.awaitStatus(t, annotationServingStatus, "does not match")
	must(t, serves(running, good))
	must(t, serves(f.store(t), good))
}
