package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	certutil "k8s.io/client-go/util/cert"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// header writes as much of a program as the packer reads.
func header(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	var file bytes.Buffer
	must(t, binary.Write(&file, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(segment)},
	}))
	path := filepath.Join(t.TempDir(), "towline-hub")
	must(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

func bothPlatforms(t *testing.T) []string {
	return []string{header(t, elf.EM_X86_64, elf.PT_LOAD), header(t, elf.EM_AARCH64, elf.PT_LOAD)}
}

// untar also requires that any user can read everything, and none but root can write.
func untar(t *testing.T, r io.Reader) string {
	dir := t.TempDir()
	for archive := tar.NewReader(r); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		if h.Mode != 0o644 && h.Mode != 0o755 || h.Uid != 0 || !h.ModTime.Equal(time.Unix(0, 0)) {
			t.Errorf("got %+v", h)
		}
		path := filepath.Join(dir, h.Name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if h.Typeflag == tar.TypeReg {
			must(t, os.WriteFile(path, get(io.ReadAll(archive))(t), os.FileMode(h.Mode)))
		}
	}
}

func openArchive(t *testing.T, path string) v1.ImageIndex {
	top := get(layout.ImageIndexFromPath(untar(t, bytes.NewReader(get(os.ReadFile(path))(t)))))(t)
	return get(top.ImageIndex(get(top.IndexManifest())(t).Manifests[0].Digest))(t)
}

func TestUnpackedAgentRuns(t *testing.T) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", dir, "towline.io/towline/agent/cmd/towline-agent")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	must(t, build.Run())
	must(t, run(t.Context(), options{version: "v1", out: dir, programs: []string{filepath.Join(dir, "towline-agent")}}, t.Output()))

	index := openArchive(t, filepath.Join(dir, "towline-agent.tar"))
	image := get(index.Image(get(index.IndexManifest())(t).Manifests[0].Digest))(t)
	config, root := get(image.ConfigFile())(t).Config, untar(t, mutate.Extract(image))
	if config.User != "65532:65532" || !slices.Equal(config.Entrypoint, []string{"/towline-agent"}) {
		t.Fatalf("got %+v", config)
	}
	agent := exec.CommandContext(t.Context(), filepath.Join(root, config.Entrypoint[0]), "--help")
	agent.Env = []string{}
	if output, err := agent.CombinedOutput(); err != nil || !strings.Contains(string(output), "hub-ca-file") {
		t.Errorf("%v: %s", err, output)
	}
	if roots := get(certutil.CertsFromFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt")))(t); len(roots) < 50 {
		t.Errorf("only %d public roots", len(roots))
	}
}

func TestSameProgramsGiveTheSameArchive(t *testing.T) {
	pack := func(programs []string) []byte {
		dir := t.TempDir()
		must(t, run(t.Context(), options{version: "v1", out: dir, programs: programs}, t.Output()))
		return get(os.ReadFile(filepath.Join(dir, "towline-hub.tar")))(t)
	}
	again := bothPlatforms(t)
	slices.Reverse(again)
	if !bytes.Equal(pack(bothPlatforms(t)), pack(again)) {
		t.Error("the archives differ")
	}
}

func TestPushedImageIsTheArchivedOne(t *testing.T) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "u" || password != "p" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	defer server.Close()
	host, dir := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths":{%q:{"username":"u","password":"p"}}}`, host), 0o600))
	must(t, run(t.Context(), options{version: "v1", out: dir, push: host + "/team/", programs: bothPlatforms(t)}, t.Output()))

	tag := get(name.NewTag(host + "/team/towline-hub:v1"))(t)
	pushed := get(remote.Index(tag, remote.WithAuth(&authn.Basic{Username: "u", Password: "p"})))(t)
	must(t, validate.Index(pushed))
	if a, b := get(pushed.Digest())(t), get(openArchive(t, filepath.Join(dir, "towline-hub.tar")).Digest())(t); a != b {
		t.Errorf("pushed %s, archived %s", a, b)
	}
	var platforms []string
	for _, m := range get(pushed.IndexManifest())(t).Manifests {
		platforms = append(platforms, m.Platform.String())
	}
	if !slices.Equal(platforms, []string{"linux/amd64", "linux/arm64"}) {
		t.Errorf("got %v", platforms)
	}
}

func TestRepositoryNeedsAHost(t *testing.T) {
	if tags, err := destinations(options{version: "v1", push: "team"}, []string{"towline-hub"}); err == nil {
		t.Errorf("would push to %v", tags)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	good := header(t, elf.EM_X86_64, elf.PT_LOAD)
	for want, o := range map[string]options{
		"usage":         {programs: []string{good}},
		"--version":     {version: "v1+dirty", programs: []string{good}},
		"second build":  {version: "v1", programs: []string{good, good}},
		"CGO_ENABLED=0": {version: "v1", programs: []string{header(t, elf.EM_X86_64, elf.PT_INTERP)}},
		"not amd64":     {version: "v1", programs: []string{header(t, elf.EM_S390, elf.PT_LOAD)}},
		"not a Linux":   {version: "v1", programs: []string{"main.go"}},
	} {
		o.out = t.TempDir()
		if err := run(t.Context(), o, t.Output()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
