//go:build e2e

package tests

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

func refusal(t *testing.T, r labtest.Result, why string) {
	t.Helper()
	if err := mentions(r.Stderr, why); r.Code == 0 || err != nil {
		t.Errorf("%s: exit status %d: %v", r.Command, r.Code, err)
	}
}

func TestLabCommands(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=0", "--hub-replicas=2")
	refusal(t, l.Try(t, "up", "--spokes=0"), "a lab is running")

	first, second := l.Pid(t, "hub-1"), l.Pid(t, "hub-2")
	l.Do(t, "restart", "hub/2")
	if l.Pid(t, "hub-1") != first || l.Pid(t, "hub-2") == second {
		t.Errorf("restart hub/2 took the replicas from %d and %d to %d and %d", first, second, l.Pid(t, "hub-1"), l.Pid(t, "hub-2"))
	}

	must(t, syscall.Kill(l.Pid(t, "supervisor"), syscall.SIGKILL))
	l.Do(t, "down")
	l.Do(t, "down")
	refusal(t, l.Try(t, "restart", "hub"), "no lab is running")
}

func TestFailedUpSaysWhyAndLeavesNothing(t *testing.T) {
	// This etcd gives up at once, and the other tools are never reached.
	tools := t.TempDir()
	must(t, os.Mkdir(filepath.Join(tools, "bin"), 0o755))
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "helm"} {
		must(t, os.WriteFile(filepath.Join(tools, "bin", name), []byte("#!/bin/sh\necho the disk is full\nexit 1\n"), 0o755))
	}
	t.Setenv("TOWLINE_TOOLS", tools)

	l := &labtest.Lab{Dir: t.TempDir()}
	refusal(t, l.Try(t, "up", "--spokes=0"), "the disk is full")
	refusal(t, l.Try(t, "restart", "hub"), "no lab is running")
}
