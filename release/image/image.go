package main

import (
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is numeric, or the kubelet could not tell that it is not root. Any other works too, as OpenShift needs.
	user = "65532:65532"
	// rootsFile is the first place where Go looks for public CAs on Linux.
	rootsFile = "etc/ssl/certs/ca-certificates.crt"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// buildIndex makes one image of the builds of one program.
func buildIndex(paths []string, version string) (v1.ImageIndex, error) {
	images := map[string]v1.Image{}
	for _, path := range paths {
		program, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		arch, err := architecture(program)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if images[arch] != nil {
			return nil, fmt.Errorf("%s is a second build for %s", path, arch)
		}
		if images[arch], err = buildImage(filepath.Base(path), program, arch, version); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	index := v1.ImageIndex(empty.Index)
	for _, arch := range slices.Sorted(maps.Keys(images)) {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        images[arch],
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index, nil
}

// architecture refuses a program that could not start in an image that holds nothing else.
func architecture(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", fmt.Errorf("not a Linux program: %w", err)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("linked dynamically; build it with CGO_ENABLED=0")
	}
	arch, ok := architectures[file.Machine]
	if !ok {
		return "", fmt.Errorf("built for %s, not amd64 or arm64", file.Machine)
	}
	return arch, nil
}

func buildImage(name string, program []byte, arch, version string) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: []string{"/" + name},
			Labels: map[string]string{
				"org.opencontainers.image.title":    name,
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	// The roots have a layer of their own, which a node keeps from one release to the next.
	for _, files := range [][]entry{
		{folder("etc"), folder("etc/ssl"), folder("etc/ssl/certs"), {rootsFile, 0o644, publicRoots()}},
		{{name, 0o755, program}},
	} {
		layer, err := buildLayer(files)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func buildLayer(files []entry) (v1.Layer, error) {
	var content bytes.Buffer
	if err := writeTar(&content, files); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// publicRoots are Mozilla's, at the version in go.mod. A file cannot say that a root is partly distrusted, so those are left out.
func publicRoots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
