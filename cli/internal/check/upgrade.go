package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/gitopsupgrade"
)

// Upgrade scans the hub and every enrolled cluster for what a release of OpenShift GitOps would break.
func Upgrade(ctx context.Context, c *hub.Client, release string) (*Report, error) {
	if release != gitopsupgrade.Release && !strings.HasPrefix(release, gitopsupgrade.Release+".") {
		return nil, fmt.Errorf("the changes in OpenShift GitOps %q are not known; this version knows those of %s", release, gitopsupgrade.Release)
	}
	var clusters v1alpha1.FleetClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return nil, err
	}
	if replicas, err := c.Replicas(ctx); err != nil {
		return nil, err
	} else if replicas.Down() {
		return nil, fmt.Errorf("no hub is running in namespace %q, so no cluster can be asked", c.Namespace)
	}
	installed, _ := readInstallation(ctx, c) // its namespace only serves a user who may not read them all
	report := newReport()
	report.Checked = append(report.Checked, "hub")
	report.Findings = append(report.Findings, scanHub(ctx, c, installed.argoCDNamespace())...)

	scans := make([]scanned, len(clusters.Items))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, cluster := range clusters.Items {
		if enrolled(cluster) {
			group.Go(func() error {
				scans[i].cluster = cluster.Name
				scans[i].err = c.Ask(ctx, c.Namespace, v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionUpgrade, Cluster: cluster.Name}, &scans[i].Upgrade)
				return nil
			})
		}
	}
	_ = group.Wait() // each scan has its own error
	report.merge(scans)
	return report, ctx.Err()
}

func scanHub(ctx context.Context, c *hub.Client, argoCDNamespace string) []answer.Finding {
	return gitopsupgrade.Scan(ctx, func(ctx context.Context, kind schema.GroupVersionResource, namespace, selector string) ([]gitopsupgrade.Object, error) {
		return list[gitopsupgrade.Object](ctx, c, kind, namespace, selector)
	}, argoCDNamespace, "run this as the hub's administrator").Findings
}

func enrolled(c v1alpha1.FleetCluster) bool {
	return !meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionReleased)
}

type scanned struct {
	answer.Upgrade
	cluster string
	err     error
}

// merge gives a finding that many clusters share once.
func (r *Report) merge(scans []scanned) {
	seen := map[[5]string]int{}
	for _, scan := range scans {
		unscanned := func(format string, args ...any) {
			scan.Findings = []answer.Finding{{Severity: unknown, Rule: "scope", Message: "not scanned: " + fmt.Sprintf(format, args...)}}
		}
		switch {
		case scan.cluster == "":
		case errors.Is(scan.err, hub.ErrStale):
			unscanned("the cluster is stale")
		case scan.err != nil:
			unscanned("%v", scan.err)
		case scan.Release != gitopsupgrade.Release:
			unscanned("its agent knows the changes of %s", scan.Release)
		default:
			r.Checked = append(r.Checked, scan.cluster)
		}
		for _, f := range scan.Findings {
			key := [5]string{string(f.Severity), f.Rule, f.Object, f.Field, f.Message}
			if _, ok := seen[key]; !ok {
				// Only these fields are taken, so that a cluster cannot speak of another.
				seen[key] = len(r.Findings)
				r.Findings = append(r.Findings, answer.Finding{Severity: f.Severity, Rule: f.Rule, Object: f.Object, Field: f.Field, Message: f.Message})
			}
			r.Findings[seen[key]].Clusters = append(r.Findings[seen[key]].Clusters, scan.cluster)
		}
	}
}
