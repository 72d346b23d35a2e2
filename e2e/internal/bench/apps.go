package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/manifests/examples"
)

const hubNamespace = "demo"

func appName(n int) string { return fmt.Sprintf("orders-%04d", n) }

func appNames(from, to int) (names []string) {
	for n := from; n < to; n++ {
		names = append(names, appName(n))
	}
	return names
}

// prepareExample commits the example and makes its Placement. It returns the first FleetApplication, not yet created.
func (r *rig) prepareExample(ctx context.Context) ([]byte, error) {
	if err := r.commitExample(ctx); err != nil {
		return nil, err
	}
	repoURL, err := r.read("repo.url")
	if err != nil {
		return nil, err
	}
	placement, app, err := readExample(repoURL)
	if err != nil {
		return nil, err
	}
	if err := r.hub.Create(ctx, placement); err != nil {
		return nil, err
	}
	app.SetName(appName(0))
	if err := unstructured.SetNestedField(app.Object, appName(0), "spec", "template", "spec", "destination", "namespace"); err != nil {
		return nil, err
	}
	return app.MarshalJSON()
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
