package settings

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestAnAgentIsSentOnlyWhatDiffers(t *testing.T) {
	const nothing, letGo = "nothing", ""
	member, woken := "a", false
	topic := &topic{enrollmentOf: func(string) string { return member }}
	exchange := topic.Open("c0", func() { woken = true })
	report := func(digest string) {
		hubtest.Must(t, exchange.Absorb(&towlinev1.Status{ArgocdSettings: &towlinev1.SettingsReport{Digest: digest, Enrollment: "a"}}))
	}
	record := func(name, text string) {
		enrollment := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationSettingsTrial: text}}}
		if text != "" {
			enrollment.Spec.ArgoCD.Settings = &v1alpha1.ArgoCDSettings{}
		}
		topic.enrollmentChanged(nil, enrollment)
	}
	expect := func(when, want string) {
		t.Helper()
		var batch towlinev1.Orders
		exchange.Fill(&batch)
		got := nothing
		if batch.ArgocdSettings != nil {
			got = batch.ArgocdSettings.Digest
		}
		if got != want || woken != (want != nothing) {
			t.Fatalf("%s: sent %q, want %q; woken: %t", when, got, want, woken)
		}
		woken = false
	}

	report("one")
	expect("with no enrollment", nothing)
	record("a", "damaged")
	expect("with a damaged record", nothing)
	record("a", `{"enrollment": "a", "stable": {"digest": "one"}}`)
	expect("with what the Hello named", nothing)
	record("a", `{"enrollment": "a", "stable": {"digest": "one"}, "target": {"digest": "two"}, "canaries": ["c0"]}`)
	expect("as a canary", "two")
	report("one")
	record("a", `{"enrollment": "a", "stable": {"digest": "one"}}`)
	expect("after a revert that crossed a late report", "one")
	record("a", `{"enrollment": "a", "stable": {"digest": "one", "sequence": 3}}`)
	expect("with a new sequence alone", "one")

	record("b", "")
	expect("after a change to another enrollment", nothing)
	member = "b"
	topic.clusterChanged(&v1alpha1.FleetCluster{}, &v1alpha1.FleetCluster{
		ObjectMeta: metav1.ObjectMeta{Name: "c0", Labels: map[string]string{v1alpha1.LabelEnrollment: member}},
	})
	expect("in an enrollment with no settings", letGo)
}
