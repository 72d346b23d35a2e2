package lab

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOCMFolderMustHaveEveryProgram(t *testing.T) {
	dir := t.TempDir()
	add := func(name string, mode fs.FileMode) {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, nil, mode); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
	}
	add("placement", 0o755)
	add("registration", 0o755)
	add("work", 0o644)
	if err := findOCM(dir); err == nil || !strings.Contains(err.Error(), "has no program named addon or work;") {
		t.Errorf("with one program absent and one not executable: %v", err)
	}
	add("addon", 0o755)
	add("work", 0o755)
	if err := findOCM(dir); err != nil {
		t.Error(err)
	}
}
