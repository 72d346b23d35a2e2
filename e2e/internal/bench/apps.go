package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/manifests/examples"
)

const hubNamespace = "demo"

func appName(n int) string { return fmt.Sprintf("orders-%04d", n) }

// shipApps runs copies of the example, each in a namespace of its own, and waits until they are ready.
func (r *rig) shipApps(ctx context.Context) ([]Figure, error) {
	if err := r.commitExample(ctx); err != nil {
		return nil, err
	}
	repoURL, err := r.read("repo.url")
	if err != nil {
		return nil, err
	}
	placement, example, err := readExample(repoURL)
	if err != nil {
		return nil, err
	}
	if err := r.hub.Create(ctx, placement); err != nil {
		return nil, err
	}
	for n := range r.Apps {
		app := example.DeepCopy()
		app.SetName(appName(n))
		if err := unstructured.SetNestedField(app.Object, appName(n), "spec", "template", "spec", "destination", "namespace"); err != nil {
			return nil, err
		}
		if err := r.hub.Create(ctx, app); err != nil {
			return nil, err
		}
	}
	return nil, r.awaitReady(ctx)
}

// readExample leaves the FleetApplication untyped, since what the benchmarks change in it is Argo CD's JSON.
func readExample(repoURL string) (*clusterv1beta1.Placement, *unstructured.Unstructured, error) {
	text, err := fs.ReadFile(examples.Orders, "orders.yaml")
	if err != nil {
		return nil, nil, err
	}
	placement, app := &clusterv1beta1.Placement{}, &unstructured.Unstructured{}
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.ReplaceAll(string(text), "REPO_URL", repoURL)))
	return placement, app, errors.Join(documents.Decode(placement), documents.Decode(app))
}

func (r *rig) commitExample(ctx context.Context) error {
	if err := os.CopyFS(r.path("repo"), examples.Orders); err != nil {
		return err
	}
	for _, args := range [][]string{{"add", "orders"}, {"commit", "--message=Add orders"}} {
		git := exec.CommandContext(ctx, "git", args...)
		// The user's own settings, such as a hook or $GIT_DIR, stay out.
		git.Dir, git.Env = r.path("repo"), []string{"PATH=" + os.Getenv("PATH")}
		if output, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w\n%s", args[0], err, output)
		}
	}
	return nil
}

// awaitReady returns once every app is ready at its current generation.
func (r *rig) awaitReady(ctx context.Context) error {
	var lagging string
	limit := patience + time.Duration(r.Apps)*2*time.Second
	err := wait.PollUntilContextTimeout(ctx, time.Second, limit, true, func(ctx context.Context) (bool, error) {
		var apps v1alpha1.FleetApplicationList
		if err := r.hub.List(ctx, &apps, client.InNamespace(hubNamespace)); err != nil {
			return false, err
		}
		for _, app := range apps.Items {
			if app.Status.ObservedGeneration != app.Generation || !meta.IsStatusConditionTrue(app.Status.Conditions, v1alpha1.ConditionReady) {
				lagging = fmt.Sprintf("; %s has %+v, with %+v", app.Name, app.Status.Summary, app.Status.Clusters)
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the apps to be ready: %w%s", err, lagging)
	}
	return nil
}
