package ocm

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

const (
	caFile = "ca.crt"
	// pairLink leads to the folder that has the current pair, so that one rename replaces both files, as in a mounted Secret.
	pairLink = "..data"
)

// certFiles keeps one credential for each simulated cluster, in a folder of that name below itself.
type certFiles string

func (f certFiles) path(cluster, name string) string { return filepath.Join(string(f), cluster, name) }

func (f certFiles) load(_ context.Context, c credential) ([]byte, error) {
	cert, err := os.ReadFile(f.path(c.cluster, corev1.TLSCertKey))
	return cert, ignore(err, fs.ErrNotExist)
}

func (f certFiles) save(_ context.Context, c credential, certPEM, keyPEM []byte) error {
	dir, link := f.path(c.cluster, ""), f.path(c.cluster, pairLink)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	pair, err := os.MkdirTemp(dir, "..pair-")
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM} {
		err = errors.Join(err,
			os.WriteFile(filepath.Join(pair, name), content, 0o600),
			ignore(os.Symlink(filepath.Join(pairLink, name), f.path(c.cluster, name)), fs.ErrExist))
	}
	if err := errors.Join(err, os.Symlink(filepath.Base(pair), pair+".link")); err != nil {
		return err
	}
	previous, _ := os.Readlink(link) // there is none at first
	if err := os.Rename(pair+".link", link); err != nil || previous == "" {
		return err
	}
	return os.RemoveAll(f.path(c.cluster, previous))
}

func (f certFiles) remove(_ context.Context, c credential) error {
	link := f.path(c.cluster, pairLink)
	pair, err := os.Readlink(link)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	return errors.Join(os.Remove(link), os.RemoveAll(f.path(c.cluster, pair)))
}

func (f certFiles) saveCA(cluster string, bundle []byte) error {
	path := f.path(cluster, caFile)
	if have, err := os.ReadFile(path); err == nil && bytes.Equal(have, bundle) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", bundle, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
