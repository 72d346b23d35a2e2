package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func mustClaim(t *testing.T, dir folder, spokes ...string) *os.File {
	t.Helper()
	lock, err := dir.claim(spokes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lock.Close() })
	return lock
}

func TestFolderInUseIsRefused(t *testing.T) {
	dir := folder(t.TempDir())
	mustClaim(t, dir)
	write(t, dir.log("etcd"), "live")
	if _, err := dir.claim(nil); err == nil || !strings.Contains(err.Error(), "a lab is running") {
		t.Errorf("second claim: %v", err)
	}
	if !exists(dir.log("etcd")) {
		t.Error("a refused claim removed the running lab's files")
	}
}

func TestStoppedLabIsClearedAndOtherFilesStay(t *testing.T) {
	dir := folder(t.TempDir())
	mustClaim(t, dir, "spoke-1").Close()
	stays := map[string]bool{"logs/etcd.log": false, "spoke-1.kubeconfig": false, "notes.txt": true, "spoke-9.kubeconfig": true}
	for name := range stays {
		write(t, dir.path(name), "text")
	}
	mustClaim(t, dir)
	for name, want := range stays {
		if got := exists(dir.path(name)); got != want {
			t.Errorf("%s exists: %t, want %t", name, got, want)
		}
	}
}

func TestFilesThatNoLabMadeAreNeverRemoved(t *testing.T) {
	for _, name := range []string{"repo/work.txt", "pids/other", "hub.kubeconfig", "spoke-1.kubeconfig"} {
		dir := folder(t.TempDir())
		write(t, dir.path(name), "precious")
		for range 2 {
			if _, err := dir.claim([]string{"spoke-1"}); err == nil || !strings.Contains(err.Error(), "in the way") {
				t.Errorf("claim over %s: %v", name, err)
			}
			if err := Down(string(dir)); err != nil {
				t.Error(err)
			}
		}
		if !exists(dir.path(name)) {
			t.Errorf("%s was removed", name)
		}
	}
}
