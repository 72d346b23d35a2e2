//go:build e2e && long

package tests

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestLongInspectAcrossReplicasAndTokens(t *testing.T) {
	l := labtest.Start(t, "--spokes=1", "--simulated=1", "--hub-replicas=2")
	spoke := l.WithAPI(t)
	user := newInspector(ship(t, l, spoke.Name, "sim-00001"))
	user.sees("logs spoke-1", 0, "starting web:v1")
	user.sees("tree sim-00001", 1, "answers no questions")

	// More at once than one agent may have waiting.
	var crowd sync.WaitGroup
	for range 40 {
		crowd.Go(func() {
			if r := user.towline("tree", spoke.Name); r.Code != 0 || !strings.Contains(r.Stdout, "Pod/web-") {
				t.Errorf("in a crowd: %+v", r)
			}
		})
	}
	crowd.Wait()
	var left v1alpha1.FleetInspectionList
	if must(t, l.Hub.List(t.Context(), &left)); len(left.Items) > 0 {
		t.Errorf("the CLI left %d inspections", len(left.Items))
	}

	account := &corev1.Secret{}
	must(t, spoke.Get(t.Context(), client.ObjectKey{Namespace: argoCDNamespace, Name: "towline-local-user"}, account))
	token := string(account.Data["apiToken"])
	user.secrets = []string{token}
	user.patch(spoke, account, "stringData: {apiToken: expired}")
	user.sees("tree spoke-1", 0, "Deployment/web", "refuses the token")
	user.patch(spoke, account, fmt.Sprintf("stringData: {apiToken: %q}", token+"\r\n"))
	user.sees("tree spoke-1", 0, "Pod/web-")

	// Whichever replica leads, and whichever holds the stream.
	for _, replica := range []string{"hub/1", "hub/2"} {
		l.Do(t, "kill", replica)
		user.sees("logs spoke-1", 0, "starting web:v1")
		l.Do(t, "revive", replica)
	}
	l.Do(t, "kill", "hub")
	user.sees("tree spoke-1", 1, "no hub is running")
	l.Do(t, "revive", "hub")
}
