//go:build e2e

package tests

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/answer"
)

// inspector is a user whose only right is the chart's edit role in the team's namespace.
type inspector struct {
	*app
	// secrets must be in no output, as they are or in base64.
	secrets []string
}

func newInspector(a *app, secrets ...string) inspector {
	a.t.Helper()
	a.lab.Hub.Kubectl(a.t, "create", "rolebinding", a.name, "--namespace="+teamNamespace, "--clusterrole=towline-edit", "--user="+a.name).Must(a.t)
	return inspector{a, secrets}
}

// sees waits until a command exits with the code and prints all the texts, and returns its standard output.
func (i inspector) sees(command string, code int, texts ...string) (stdout string) {
	i.t.Helper()
	words := strings.Fields(command + " --as=" + i.name)
	labtest.Eventually(i.t, func() error {
		r := i.towline(words[0], words[1:]...)
		all := r.Stdout + r.Stderr
		for _, secret := range i.secrets {
			if strings.Contains(all, secret) || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(secret))) {
				i.t.Fatalf("%s shows a secret:\n%s", command, all)
			}
		}
		for _, text := range texts {
			if !strings.Contains(all, i.expand(text)) {
				return fmt.Errorf("%s does not say %q:\n%s", command, i.expand(text), all)
			}
		}
		if stdout = r.Stdout; r.Code != code {
			return fmt.Errorf("%s exits with %d, want %d:\n%s", command, r.Code, code, all)
		}
		return nil
	})
	return stdout
}

func plantedSecret(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, annotations: {copy: %s}}\nstringData: {password: %[2]s, user: constant-name}\n", name, value)
}

func TestInspectWithNamespaceRights(t *testing.T) {
	l := calm.Join(t)
	full, core := l.WithAPI(t), l.Spokes[1]
	a := newApp(t, l, full.Name, core.Name)
	a.commit(map[string]string{"v1/db.yaml": plantedSecret("db", "planted-first"), "v1/old.yaml": plantedSecret("old", "planted-first")})
	a.confine(teamNamespace, "{}")
	a.create("{template: {spec: {project: $APP}}}")
	a.await(healthy(2))
	for _, spoke := range l.Spokes {
		must(t, spoke.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: "neighbour"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "not-the-apps"}}},
		}))
	}
	user := newInspector(a, "planted-first", "planted-second", "constant-name", "not-the-apps")
	user.sees("status", 0, "2 healthy")

	user.sees("tree spoke-1 -o wide", 0, "\n  Deployment/web ", "\n    ReplicaSet/web-", "\n      Pod/web-", "web:v1", "Secret/db")
	user.sees("logs spoke-1", 0, "starting web:v1\nready\n")
	if got := user.sees("logs spoke-1 --tail=1 -c web", 0); got != "ready\n" {
		t.Errorf("the last line is %q", got)
	}
	user.sees("logs spoke-1 --pod=neighbour", 1, `the app has no Pod "neighbour"`)
	user.sees("events spoke-1", 0, "ScalingReplicaSet", "Application/$APP")
	user.sees("diff spoke-1", 0)
	user.sees("tree nowhere", 1, `was not given to a cluster "nowhere"`)

	// A core install tells what the agent may read, and more once an administrator allows it.
	user.sees("tree spoke-2", 0, "Deployment/web", "Kubernetes alone", "may not list pods")
	user.sees("events spoke-2", 0, "Application/$APP", "Events are missing in namespace $APP")
	user.sees("logs spoke-2", 1, "Kubernetes alone", "may not list pods")
	core.Kubectl(t, "create", "role", "inspect", "-n", a.name, "--verb=get,list", "--resource=pods,pods/log,events,replicasets,jobs").Must(t)
	core.Kubectl(t, "create", "rolebinding", "inspect", "-n", a.name, "--role=inspect", "--serviceaccount="+agentNamespace+":towline-agent").Must(t)
	user.sees("tree spoke-2", 0, "\n      Pod/web-", "Kubernetes alone")
	user.sees("events spoke-2", 0, "ScalingReplicaSet")
	user.sees("logs spoke-2", 0, "starting web:v1\nready\n", "Kubernetes alone")
	user.sees("logs spoke-2 --pod=neighbour", 1, `the app has no Pod "neighbour"`)

	// A closed window keeps the next revision from being synced, so that there is a diff to see.
	a.editProject(`{syncWindows: [{kind: deny, schedule: "* * * * *", duration: 1h, applications: ["*"]}]}`)
	a.await(projectSays(full, "syncWindows"), projectSays(core, "syncWindows"))
	a.commit(map[string]string{"v2/db.yaml": plantedSecret("db", "planted-second"), "v2/new.yaml": plantedSecret("new", "planted-second")})
	pin := l.Git(t, "rev-parse", a.name)
	a.edit("{template: {spec: {source: {path: $APP/v2, targetRevision: '" + pin + "'}}}}")
	actions := []string{"=== update Deployment/$APP/web", "=== update Secret/$APP/db", "=== create Secret/$APP/new", "=== prune Secret/$APP/old"}
	user.sees("diff spoke-1", 1, append(actions, "-      - image: web:v1\n+      - image: web:v2\n", "+  password: (hidden, changed)\n   user: (hidden)\n")...)
	user.sees("diff spoke-2", 1, append(actions, "which resources differ but not how")...)
	var diff answer.Diff
	must(t, json.Unmarshal([]byte(user.sees("diff spoke-1 -o json", 1)), &diff))
	if diff.Sync != "OutOfSync" || len(diff.Changes) != len(actions) {
		t.Errorf("as JSON, the diff is %+v", diff)
	}
	user.sees("tree spoke-1 -o yaml", 0, "health: Missing")
	user.sees("events spoke-1 -o yaml", 0, "OutOfSync")
}

func TestInspectStaleCluster(t *testing.T) {
	l, spoke := rough.Borrow(t)
	user := newInspector(ship(t, l, spoke.Name))
	heal := l.Break(t, "cut", spoke.Name)
	if r := user.towline("tree", spoke.Name); r.Code != 1 || !strings.Contains(r.Stderr, spoke.Name+" is stale") {
		t.Errorf("the first question after a cut: %+v", r)
	}
	heal()
	user.sees("tree "+spoke.Name, 0, "Deployment/web")
}
