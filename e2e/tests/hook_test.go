//go:build e2e

package tests

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
)

// hook returns the manifest of a Job for a phase of a sync on a spoke. At the version never-ready, it never ends.
func (a *app) hook(spoke *labtest.Cluster, phase, version string) string {
	// If the sync is terminated before Argo CD's cache has the Job, its finalizer stays and the app cannot be deleted.
	a.t.Cleanup(func() { must(a.t, client.IgnoreNotFound(spoke.Patch(context.Background(), a.hookJob(), noFinalizers))) })
	return `apiVersion: batch/v1
kind: Job
metadata: {name: hook, annotations: {argocd.argoproj.io/hook: ` + phase + `}}
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: hook, image: "hook:` + version + `"}]}
`
}

func (a *app) hookJob() *batchv1.Job {
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: "hook"}}
}

// waitsForHook looks for the Job, since Argo CD says that it waits for a hook before it has made it.
func waitsForHook(spoke *labtest.Cluster) check {
	return func(a *app) error { return errors.Join(a.read(spoke, a.hookJob()), phase(spoke, "Running")(a)) }
}
