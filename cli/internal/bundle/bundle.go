// Package bundle gathers what a bug report needs from the hub, redacted.
package bundle

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/yaml"

	"towline.io/towline/internal/version"
)

const (
	logLines = 10000
	logBytes = 8 << 20
)

// Index says what a bundle holds, and is its file index.yaml.
type Index struct {
	Version    string    `json:"version"`
	GatheredAt time.Time `json:"gatheredAt"`
	Files      []string  `json:"files"`
	// Unread has why each missing file could not be read.
	Unread map[string]string `json:"unread,omitempty"`
}

// Options choose the namespaces.
type Options struct {
	// Namespace has the apps, and is empty for all. HubNamespace is Towline's own.
	Namespace, HubNamespace string
}

type gatherer struct {
	Index
	archive *zip.Writer
	// err is the first failure to write.
	err error
}

// Write writes a zip archive. What the user may not read is left out and listed; it fails only if nothing can be read.
func Write(ctx context.Context, config *rest.Config, o Options, w io.Writer) (Index, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // one request is made at a time
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return Index{}, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return Index{}, err
	}
	g := &gatherer{
		Index:   Index{Version: version.String(), GatheredAt: time.Now().UTC().Truncate(time.Second), Unread: map[string]string{}},
		archive: zip.NewWriter(w),
	}
	var first error
	for _, c := range contents {
		for _, s := range c.scopes {
			at := [...]struct{ folder, namespace string }{teams: {"apps", o.Namespace}, own: {"hub", o.HubNamespace}, clusterWide: {"clusters", ""}}[s]
			text, err := list(ctx, objects.Resource(c.resource).Namespace(at.namespace), c, o.Namespace)
			if g.add(path.Join(at.folder, c.resource.Resource+".yaml"), text, err); first == nil {
				first = err
			}
		}
	}
	g.addLogs(ctx, core.Pods(o.HubNamespace))
	if len(g.Files) == 0 {
		return Index{}, fmt.Errorf("nothing could be read: %w", first)
	}
	index, err := yaml.Marshal(g.Index)
	g.write("index.yaml", index)
	return g.Index, errors.Join(ctx.Err(), err, g.err, g.archive.Close())
}

func list(ctx context.Context, client dynamic.ResourceInterface, c content, namespace string) ([]byte, error) {
	var text []byte
	allowed := slices.Concat(common, c.fields)
	err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, page)
	}).EachListItem(ctx, c.selector, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		if namespace != "" && !narrow(object, namespace) {
			return nil
		}
		object.SetManagedFields(nil)
		document, err := yaml.Marshal(keep(object.Object, "", allowed))
		text = append(append(text, "---\n"...), document...)
		return err
	})
	return text, err
}

func (g *gatherer) addLogs(ctx context.Context, client corev1client.PodInterface) {
	pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: hubSelector})
	if err != nil {
		g.add("logs", nil, err)
		return
	}
	for _, pod := range pods.Items {
		add := func(suffix string, previous bool) {
			text, err := client.GetLogs(pod.Name, &corev1.PodLogOptions{
				Container: "hub", Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
			}).DoRaw(ctx)
			g.add(path.Join("logs", pod.Name+suffix), []byte(scrub(string(text))), err)
		}
		add(".log", false)
		if slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 }) {
			add(".previous.log", true)
		}
	}
}

func (g *gatherer) add(name string, text []byte, unread error) {
	if unread != nil {
		g.Unread[name] = scrub(unread.Error())
		return
	}
	g.Files = append(g.Files, name)
	g.write(name, text)
}

func (g *gatherer) write(name string, text []byte) {
	if g.err != nil {
		return
	}
	var file io.Writer
	if file, g.err = g.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: g.GatheredAt}); g.err == nil {
		_, g.err = file.Write(text)
	}
}
