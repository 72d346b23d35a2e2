package forecast

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/answer"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func rendered(path, secret string) *towlinev1.Apply {
	return &towlinev1.Apply{Digest: path + secret, Annotations: map[string]string{"token": secret}, Spec: fmt.Appendf(nil,
		`{"sources":[{"path":%q,"repoURL":"https://u:%s@git","helm":{"valuesObject":{"path":%[2]q}}}]}`, path, secret)}
}

func TestOnlyHarmlessValuesAreShown(t *testing.T) {
	want := []answer.FieldChange{
		{Path: "metadata.annotations.token"}, {Path: "spec.sources[0].helm.valuesObject.path"},
		{Path: "spec.sources[0].path", From: "v1", To: "v2"}, {Path: "spec.sources[0].repoURL"},
	}
	if diff := cmp.Diff(want, compare(rendered("v1", "old"), rendered("v2", "new"))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]answer.FieldChange{{Path: "spec.sources[0].path", To: "v2"}}, compare(nil, rendered("v2", "new"))); diff != "" {
		t.Error(diff)
	}
}

func TestAPathForEachClusterOfTheLargestFleetFits(t *testing.T) {
	f, before := rollout.Forecast{Fates: map[string]rollout.Fate{}}, rendered("v1", "")
	for i := range ledger.MaxClusters {
		name := fmt.Sprintf("store-%05d", i)
		f.Fates[name] = rollout.Fate{Before: "v1", After: name, Render: func() (_, _ *towlinev1.Apply) { return before, rendered(name, "") }, Ordered: true, Fresh: true}
	}
	plan := describe(t.Context(), &v1alpha1.FleetApplication{}, membership.Forecast{}, f, nil)
	if _, err := answer.Encode(plan); err != nil || len(plan.Steps) != 1 || len(plan.Steps[0].Clusters) != ledger.MaxClusters {
		t.Fatalf("%d steps: %v", len(plan.Steps), err)
	}
	if diff := cmp.Diff([]answer.FieldChange{{Path: "spec.sources[0].path"}}, plan.Steps[0].Fields); diff != "" {
		t.Error(diff)
	}
}
