package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"towline.io/towline/e2e/internal/ocm"
	"towline.io/towline/internal/toolcache"
)

// findPrograms returns the path of each program that a lab needs, by name.
func findPrograms(o Options) (map[string]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	tools := []string{"etcd", "kube-apiserver", "kube-controller-manager", "helm"}
	siblings := []string{"towline-hub"}
	if o.needsArgoCD() {
		tools = append(tools, "redis-server", "argocd")
	}
	if o.Spokes > 0 {
		siblings = append(siblings, "towline-agent")
	}
	if o.Simulated > 0 {
		siblings = append(siblings, "towline-sim")
	}

	paths := map[string]string{}
	if paths["git"], err = exec.LookPath("git"); err != nil {
		return nil, errors.New("git is not on PATH; install it")
	}
	for _, name := range tools {
		if paths[name], err = toolcache.Bin(name); err != nil {
			return nil, err
		}
	}
	for _, name := range siblings {
		paths[name] = filepath.Join(filepath.Dir(self), name)
		if _, err := os.Stat(paths[name]); err != nil {
			return nil, fmt.Errorf("%s is not beside %s; run `make build`", name, self)
		}
	}
	if o.OCMBin != "" {
		return paths, findOCM(o.OCMBin)
	}
	return paths, nil
}

func findOCM(dir string) error {
	missing := slices.DeleteFunc(ocm.Programs(), func(name string) bool {
		_, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil
	})
	if len(missing) > 0 {
		return fmt.Errorf("--ocm-bin: %s has no program named %s; name a folder of OCM's programs, v1.3 or later", dir, strings.Join(missing, " or "))
	}
	return nil
}
