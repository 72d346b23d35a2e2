package node

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	// dataLink leads to a volume's current files, as under a kubelet.
	dataLink = "..data"
	// tokenMount is added to every container by the API server. KUBECONFIG takes its place.
	tokenMount = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// files are a volume's contents, by path.
type files map[string][]byte

// mountVolumes brings the container's volumes up to date, and returns the folder for each mount path.
func (w *worker) mountVolumes(pod *corev1.Pod, c *corev1.Container) (map[string]string, error) {
	mounts := map[string]string{}
	var errs []error
	for _, mount := range c.VolumeMounts {
		if mount.MountPath == tokenMount {
			continue
		}
		dir := filepath.Join(w.dir, "volumes", mount.Name)
		mounts[filepath.Clean(mount.MountPath)] = filepath.Join(dir, mount.SubPath)
		// The API server refuses a mount that names no volume.
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if err := w.syncVolume(dir, pod.Spec.Volumes[i]); err != nil {
			errs = append(errs, fmt.Errorf("volume %s: %w", mount.Name, err))
		}
	}
	return mounts, errors.Join(errs...)
}

func (w *worker) syncVolume(dir string, volume corev1.Volume) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || volume.EmptyDir != nil {
		return err
	}
	current, mounted := w.volumes[volume.Name]
	want, err := w.node.contents(w.name.Namespace, volume.VolumeSource)
	if err != nil && mounted {
		return nil // as under a kubelet, files outlive their source
	}
	if err != nil || mounted && maps.EqualFunc(current, want, bytes.Equal) {
		return err
	}
	if err := project(dir, want); err != nil {
		w.node.opts.Log.Error(err, "Cannot write the volume", "pod", w.name, "volume", volume.Name)
		time.AfterFunc(retryInterval, w.wake)
		return err
	}
	w.volumes[volume.Name] = want
	return nil
}

func (n *Node) contents(namespace string, source corev1.VolumeSource) (files, error) {
	switch {
	case source.Secret != nil:
		optional := ptr.Deref(source.Secret.Optional, false)
		secret, err := n.secrets.Secrets(namespace).Get(source.Secret.SecretName)
		if err != nil {
			return nil, unless(optional, err)
		}
		return pick(secret.Data, source.Secret.Items, optional)
	case source.ConfigMap != nil:
		optional := ptr.Deref(source.ConfigMap.Optional, false)
		configMap, err := n.configMaps.ConfigMaps(namespace).Get(source.ConfigMap.Name)
		if err != nil {
			return nil, unless(optional, err)
		}
		data := files{}
		maps.Copy(data, configMap.BinaryData)
		for key, value := range configMap.Data {
			data[key] = []byte(value)
		}
		return pick(data, source.ConfigMap.Items, optional)
	}
	return nil, errors.New("the lab's node mounts only secret, configMap and emptyDir volumes")
}

func unless(optional bool, err error) error {
	if optional {
		return nil
	}
	return err
}

func pick(data files, items []corev1.KeyToPath, optional bool) (files, error) {
	if len(items) == 0 {
		return data, nil
	}
	picked := files{}
	for _, item := range items {
		if value, ok := data[item.Key]; ok {
			picked[item.Path] = value
		} else if !optional {
			return nil, fmt.Errorf("key %q not found", item.Key)
		}
	}
	return picked, nil
}

// project replaces all the files in dir with one rename: each is a link through dataLink.
func project(dir string, contents files) error {
	version, err := os.MkdirTemp(dir, "..")
	if err != nil {
		return err
	}
	visible := map[string]bool{}
	for name, data := range contents {
		path := filepath.Join(version, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
		top, _, _ := strings.Cut(name, "/")
		visible[top] = true
	}
	if err := os.Symlink(filepath.Base(version), version+".link"); err != nil {
		return err
	}
	if err := os.Rename(version+".link", filepath.Join(dir, dataLink)); err != nil {
		return err
	}
	for name := range visible {
		if err := os.Symlink(filepath.Join(dataLink, name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !visible[name] && name != dataLink && name != filepath.Base(version) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}
