// Package apitest starts a real kube-apiserver for a package's tests.
package apitest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/internal/toolcache"
)

// patience is generous because it only bounds a failure: nothing here measures speed.
const patience = 2 * time.Minute

// Server is a running API server. It has no controllers, so nothing collects garbage or finishes deleting a namespace.
type Server struct {
	// Spoke, set before Main, leaves out Towline's CRDs, which take seconds to install.
	Spoke bool
	// Config is an administrator's.
	Config *rest.Config
	// Env can add users.
	Env *envtest.Environment
}

// Main runs a package's tests against one server, which has Towline's CRDs and those of the named
// projects ("ocm", "argocd"). Call it from TestMain.
func Main(m *testing.M, server *Server, projects ...string) {
	if err := server.start(projects); err != nil {
		fmt.Fprintln(os.Stderr, "start the API server:", err)
		os.Exit(1)
	}
	code := m.Run()
	if err := server.Env.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stop the API server:", err)
	}
	os.Exit(code)
}

func (s *Server) start(projects []string) error {
	log.SetLogger(logr.Discard())
	apiserver, err := toolcache.Bin("kube-apiserver")
	if err != nil {
		return err
	}
	var crds []string
	if !s.Spoke {
		_, file, _, _ := runtime.Caller(0)
		crds = append(crds, filepath.Join(filepath.Dir(file), "..", "..", "manifests", "chart", "crds"))
	}
	for _, project := range projects {
		dir, err := toolcache.CRDs(project)
		if err != nil {
			return err
		}
		crds = append(crds, dir)
	}
	s.Env = &envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(apiserver),
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: crds, MaxTime: patience},
		ErrorIfCRDPathMissing:    true,
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	s.Env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	s.Config, err = s.Env.Start()
	return err
}

// Eventually fails the test unless check comes to return nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
