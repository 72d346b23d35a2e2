//go:build e2e

package labtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func connected(t *testing.T, l *labtest.Lab, name string, want bool) func() error {
	return func() error {
		var cluster v1alpha1.FleetCluster
		if err := l.Hub.Get(t.Context(), client.ObjectKey{Name: name}, &cluster); err != nil {
			return err
		}
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionConnected) != want {
			return fmt.Errorf("%s has conditions %v", name, cluster.Status.Conditions)
		}
		return nil
	}
}

func TestLab(t *testing.T) {
	l := labtest.Start(t, "--spokes=0", "--simulated=1", "--hub-replicas=2")
	const sim = "sim-00001"
	if err := connected(t, l, sim, true)(); err != nil {
		t.Fatalf("up returned early: %v", err)
	}

	t.Run("a second up is refused", func(t *testing.T) {
		if r := l.Try(t, "up", "--spokes=0"); r.Code == 0 || !strings.Contains(r.Stderr, "a lab is running") {
			t.Errorf("%+v", r)
		}
	})
	t.Run("a commit is served at once", func(t *testing.T) {
		commit := l.Commit(t, map[string]string{"app/file.txt": "text"})
		if refs := l.Git(t, "ls-remote", l.RepoURL, "main"); !strings.HasPrefix(refs, commit) {
			t.Errorf("the server has %q, want %s", refs, commit)
		}
	})
	t.Run("writes are audited", func(t *testing.T) {
		since := time.Now().Truncate(time.Microsecond)
		l.Hub.ApplyYAML(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: audited, namespace: demo}}").Must(t)
		labtest.Eventually(t, func() error {
			writes := l.HubWrites(t, since)
			if !slices.ContainsFunc(writes, func(w labtest.Write) bool { return w.User.Username == "admin" && w.Object.Name == "audited" }) {
				return fmt.Errorf("the write is not among %v", writes)
			}
			return nil
		})
	})
	t.Run("cut and heal", func(t *testing.T) {
		l.Do(t, "cut", sim)
		labtest.Eventually(t, connected(t, l, sim, false))
		l.Do(t, "heal", sim)
		labtest.Eventually(t, connected(t, l, sim, true))
	})
	t.Run("restart replaces only its target", func(t *testing.T) {
		first, second := l.Pid(t, "hub-1"), l.Pid(t, "hub-2")
		l.Do(t, "restart", "hub/2")
		if l.Pid(t, "hub-1") != first || l.Pid(t, "hub-2") == second {
			t.Errorf("pids went from %d and %d to %d and %d", first, second, l.Pid(t, "hub-1"), l.Pid(t, "hub-2"))
		}
	})
	t.Run("down works without the supervisor", func(t *testing.T) {
		if err := syscall.Kill(l.Pid(t, "supervisor"), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		l.Do(t, "down")
		l.Do(t, "down")
		if r := l.Try(t, "heal", sim); !strings.Contains(r.Stderr, "no lab is running") {
			t.Errorf("%+v", r)
		}
	})
}

func TestFailedUpSaysWhyAndLeavesNothing(t *testing.T) {
	// This etcd gives up at once, and the other tools are never reached.
	tools, dir := t.TempDir(), t.TempDir()
	if err := os.Mkdir(filepath.Join(tools, "bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if err := os.WriteFile(filepath.Join(tools, "bin", name), []byte("#!/bin/sh\necho the disk is full\nexit 1\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("TOWLINE_TOOLS", tools)

	l := &labtest.Lab{Dir: dir}
	if r := l.Try(t, "up", "--spokes=0"); r.Code == 0 || !strings.Contains(r.Stderr, "the disk is full") {
		t.Errorf("%+v", r)
	}
	if r := l.Try(t, "heal", "spoke-1"); !strings.Contains(r.Stderr, "no lab is running") {
		t.Errorf("%+v", r)
	}
}
