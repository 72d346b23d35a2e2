package lab

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/internal/toolcache"
)

type crd = apiextensionsv1.CustomResourceDefinition

// cachedCRDs reads those of a project's CRDs whose file names match a pattern.
func cachedCRDs(project string, patterns ...string) ([]*crd, error) {
	dir, err := toolcache.CRDs(project)
	if err != nil {
		return nil, err
	}
	return readCRDs(os.DirFS(dir), patterns...)
}

func readCRDs(files fs.FS, patterns ...string) ([]*crd, error) {
	var crds []*crd
	for _, pattern := range patterns {
		names, err := fs.Glob(files, pattern)
		if err != nil || len(names) == 0 {
			return nil, fmt.Errorf("no CRD matches %s; run `make tools`", pattern)
		}
		for _, name := range names {
			text, err := fs.ReadFile(files, name)
			if err != nil {
				return nil, err
			}
			definition := &crd{}
			if err := yaml.Unmarshal(text, definition); err != nil {
				return nil, fmt.Errorf("read %s: %w", name, err)
			}
			crds = append(crds, definition)
		}
	}
	return crds, nil
}

// installCRDs returns once a new client would find every kind.
func (s *supervisor) installCRDs(ctx context.Context, c *cluster, crds []*crd) error {
	var group errgroup.Group
	for _, definition := range crds {
		group.Go(func() error { return c.create(ctx, definition.DeepCopy()) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return err
	}
	return s.await(ctx, "kube-apiserver-"+c.name, func(context.Context) error {
		_, lists, err := kinds.ServerGroupsAndResources()
		if err != nil {
			return err
		}
		return allServed(crds, lists)
	})
}

func allServed(crds []*crd, lists []*metav1.APIResourceList) error {
	served := map[string]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			served[list.GroupVersion+"/"+resource.Name] = true
		}
	}
	for _, definition := range crds {
		version, err := apihelpers.GetCRDStorageVersion(definition)
		if err != nil {
			return err
		}
		if !served[definition.Spec.Group+"/"+version+"/"+definition.Spec.Names.Plural] {
			return fmt.Errorf("%s is not served", definition.Name)
		}
	}
	return nil
}

// create makes objects in order, leaving alone those that exist.
func (c *cluster) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create %T %s on %s: %w", object, object.GetName(), c.name, err)
		}
	}
	return nil
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}
