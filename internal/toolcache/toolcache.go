// Package toolcache locates what `make tools` installs for the lab and the tests.
package toolcache

import (
	"fmt"
	"os"
	"path/filepath"
)

// Bin returns the path of a program.
func Bin(name string) (string, error) { return find("bin", name) }

// CRDs returns the folder that holds a project's CRDs, such as "argocd".
func CRDs(project string) (string, error) { return find("crds", project) }

func find(folder, name string) (string, error) {
	root := os.Getenv("TOWLINE_TOOLS")
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find the tool cache (set TOWLINE_TOOLS): %w", err)
		}
		root = filepath.Join(cache, "towline")
	}
	path := filepath.Join(root, folder, name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is not installed, run `make tools`: %w", name, err)
	}
	return path, nil
}
