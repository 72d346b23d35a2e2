package soak

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

func (r *run) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

func (r *run) read(parts ...string) (string, error) {
	text, err := os.ReadFile(r.path(parts...))
	return strings.TrimSpace(string(text)), err
}

func (r *run) config(cluster string) (*rest.Config, error) {
	config, err := lab.Config(r.dir, cluster)
	if err == nil {
		config.Timeout = time.Minute
	}
	return config, err
}

func (r *run) connect(cluster string) (client.Client, error) {
	config, err := r.config(cluster)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: lab.Scheme()})
}

func (r *run) clusters(ctx context.Context) ([]v1alpha1.FleetCluster, error) {
	var list v1alpha1.FleetClusterList
	err := r.hub.List(ctx, &list)
	return list.Items, err
}

func (r *run) apps(ctx context.Context) ([]v1alpha1.FleetApplication, error) {
	var list v1alpha1.FleetApplicationList
	err := r.hub.List(ctx, &list, client.InNamespace(teamNamespace))
	return list.Items, err
}
