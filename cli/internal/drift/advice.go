package drift

import (
	"fmt"
	"strings"

	"towline.io/towline/internal/answer"
)

var advice = map[answer.DriftCause]string{
	answer.DriftUnknown:       `The cause is not known. "towline diff" or Argo CD on the cluster shows the difference.`,
	answer.DriftNotSynced:     "This is no drift: what Git has now was not synced yet, or its sync failed. Sync the app.",
	answer.DriftEdited:        "It was changed or removed on the cluster. Sync the app to undo that, or make the same change in Git.",
	answer.DriftController:    "A controller sets it. Leave it out of the manifest, or ignore it as below.",
	answer.DriftWebhook:       "It is set on admission, by a webhook or as a default. Give the manifest the live value, or ignore it as below.",
	answer.DriftNormalized:    "It is the same value in its canonical form. Write that form in the manifest, or declare the field's type as below.",
	answer.DriftRandom:        "The same commit renders another value each time, as Helm's randAlphaNum does. Fix the manifest: give the value explicitly.",
	answer.DriftAggregated:    "Kubernetes fills in an aggregated role's rules. Leave them out of the manifest, or ignore them as below.",
	answer.DriftNotInSchema:   "The kind's schema has no such field, so the API server drops it. Fix the manifest: check the spelling and the indentation.",
	answer.DriftEmpty:         "An empty value is not stored. Fix the manifest: leave the field out.",
	answer.DriftLeftover:      "It is no longer in Git, and was not pruned. Delete it by a sync with --prune, or keep it with the annotation argocd.argoproj.io/compare-options: IgnoreExtraneous.",
	answer.DriftTrackingLabel: "Argo CD tracks resources by the label app.kubernetes.io/instance, which something else also writes. Track by annotation as below, then sync the app.",
	answer.DriftShared:        "Another Application applies the same resource. Fix the manifests: keep it in only one of them.",
	answer.DriftCrossplane:    "Crossplane fills it in. Ignore it as below.",
}

// advise gives a finding's cause and the next step.
func advise(f answer.DriftFinding) string {
	switch {
	case f.Cause == answer.DriftReordered:
		return fmt.Sprintf("The cluster keeps these items in another order. Fix the manifest: list them in the order %s.",
			strings.ReplaceAll(strings.Trim(fmt.Sprint(f.Order), "[]"), " ", ", "))
	case f.Cause == answer.DriftAggregated && f.Rule.JSONPointer == "":
		return "Kubernetes overwrites an aggregated role's rules, so those in Git grant nothing. Fix the manifest: move them to a role that it selects."
	case f.Cause == answer.DriftNormalized && f.Rule.KnownType == "":
		return "It is the same value in its canonical form, where knownTypeFields cannot reach. Fix the manifest: write that form."
	}
	return advice[f.Cause]
}
