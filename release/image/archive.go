package main

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// entry is a file or, if its path ends in a slash, a folder.
type entry struct {
	path    string
	mode    int64
	content []byte
}

func folder(path string) entry { return entry{path: path + "/", mode: 0o755} }

// writeTar records no time and no owner but root, so that the same entries give the same bytes.
func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.path, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(e.path, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// writeArchive writes an OCI image layout, as a tar file.
func writeArchive(path string, image v1.ImageIndex, tag string) error {
	dir, err := os.MkdirTemp("", "towline-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := store.AppendIndex(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})); err != nil {
		return err
	}
	entries, err := readTree(os.DirFS(dir))
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := writeTar(&archive, entries); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, archive.Bytes(), 0o644)
}

func readTree(tree fs.FS) (entries []entry, err error) {
	err = fs.WalkDir(tree, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
		case d.IsDir():
			entries = append(entries, folder(path))
		default:
			var content []byte
			content, err = fs.ReadFile(tree, path)
			entries = append(entries, entry{path, 0o644, content})
		}
		return err
	})
	return entries, err
}
