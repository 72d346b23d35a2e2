package drift

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/answer"
)

const (
	trackingLabel = "app.kubernetes.io/instance"
	// maxPaths is how many of one manager's fields are listed, before one rule names the manager.
	maxPaths       = 3
	maxValueLength = 80
)

// object is an OutOfSync resource, in the states that Argo CD keeps of it. An absent state is nil.
type object struct {
	answer.Resource
	// target is what Git renders now, and applied what it rendered at the last client-side apply.
	target, applied, live any
	// Argo CD compares these two, which its rules have been applied to.
	predicted, normalized any

	// application is the Application's name.
	application string
	// templated says that a program renders the manifests, so that one commit may give different results.
	templated bool
	// unknown reports whether the kind's schema has no such field.
	unknown func(path) bool
}

// diagnose explains a resource that is OutOfSync although its revision has been synced.
func diagnose(o object) []answer.DriftFinding {
	switch {
	case o.live == nil:
		return whole(o.Resource, answer.DriftEdited)
	case o.target == nil && o.trackedByLabel(o.live) && o.applied == nil && !o.writtenByArgoCD():
		return whole(o.Resource, answer.DriftTrackingLabel) // a controller copied the label to something of its own
	case o.target == nil && strings.Contains(annotation(o.live, "argocd.argoproj.io/compare-options"), "IgnoreExtraneous"):
		return nil // it is listed as OutOfSync, but does not make the app so
	case o.target == nil:
		return whole(o.Resource, answer.DriftLeftover)
	case !o.IsSecret() && reflect.DeepEqual(o.predicted, o.normalized):
		return nil // Argo CD has compared it again since it wrote the Application's status
	}
	changes := o.changes()
	if len(changes) == 0 {
		return whole(o.Resource, answer.DriftUnknown)
	}
	changes = changes[:min(len(changes), maxFindings+1)]
	findings := make([]answer.DriftFinding, len(changes))
	held := map[string][]int{}
	for i, c := range changes {
		f := answer.DriftFinding{Resource: o.Resource, Field: c.path.String(), Order: c.order}
		var exact bool
		f.Manager, exact = managerOf(o.live, c.path)
		f.Cause, f.Rule = o.explain(c, f.Manager)
		switch {
		case o.IsSecret() || f.Cause == answer.DriftRandom || c.order != nil:
		case f.Cause == answer.DriftNormalized:
			f.Git, f.Live = short(c.git), short(c.live)
		default:
			f.Git, f.Live = concealed(c.git), concealed(c.live)
		}
		if f.Cause == answer.DriftController && exact && c.git != nil && c.live != nil { // all that a rule by manager covers
			held[f.Manager] = append(held[f.Manager], i)
		}
		findings[i] = f
	}
	for manager, indexes := range held {
		if len(indexes) > maxPaths {
			for _, i := range indexes {
				findings[i].Rule = answer.DriftRule{ManagedFieldsManager: manager, Respect: findings[i].Rule.Respect, Freezes: findings[i].Rule.Freezes}
			}
		}
	}
	return findings
}

func whole(r answer.Resource, cause answer.DriftCause) []answer.DriftFinding {
	return []answer.DriftFinding{{Resource: r, Cause: cause}}
}

// changes leaves out the differences that only follow from others.
func (o object) changes() []change {
	changes := slices.DeleteFunc(compare(nil, o.predicted, o.normalized), func(c change) bool {
		return len(c.path) == 0 || c.path.under("metadata", "managedFields") || c.path.under("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	})
	if o.applied == nil || o.builtIn() {
		return changes
	}
	// A client-side diff overlooks fields added to a custom resource's list, until something else replaces that list.
	added := func(c change) bool {
		return c.git == nil && c.path.list() != nil && !c.path.endsInItem() && c.path.in(o.applied) == nil
	}
	if rest := slices.DeleteFunc(slices.Clone(changes), added); len(rest) > 0 {
		return rest
	}
	return changes
}

// explain goes from the most specific evidence to the least.
func (o object) explain(c change, manager string) (answer.DriftCause, answer.DriftRule) {
	var mend answer.DriftRule
	gitItems, liveItems := c.lengths()
	switch known := knownType(c); {
	case isPerson(manager):
		return answer.DriftEdited, mend
	case c.path.under("metadata", "annotations", argo.AnnotationTrackingID) && c.live != nil:
		return answer.DriftShared, mend
	case c.path.under("metadata", "annotations", argo.AnnotationTrackingID):
		return answer.DriftNotSynced, mend
	case c.path.under("metadata", "labels", trackingLabel) && o.trackedByLabel(o.target):
		return answer.DriftTrackingLabel, mend
	case o.Group == "rbac.authorization.k8s.io" && c.path.under("rules") && step{key: "aggregationRule"}.in(o.target) != nil:
		if !isEmpty(step{key: "rules"}.in(o.target)) {
			return answer.DriftAggregated, mend // the role does not grant what Git says it does
		}
		return answer.DriftAggregated, answer.DriftRule{JSONPointer: "/rules", Respect: true}
	case manager == "" && o.renderedAnew(c) && o.templated:
		return answer.DriftRandom, mend
	case manager == "" && o.renderedAnew(c):
		return answer.DriftNotSynced, mend
	case c.order != nil:
		return answer.DriftReordered, mend
	case known != "" && !o.builtIn() && c.path.dotted() != "":
		return answer.DriftNormalized, answer.DriftRule{KnownField: c.path.dotted(), KnownType: known}
	case known != "" && !o.builtIn():
		return answer.DriftNormalized, mend
	case c.live == nil && o.unknown(c.path):
		return answer.DriftNotInSchema, mend
	case c.live == nil && isEmpty(c.git):
		return answer.DriftEmpty, mend
	case c.live == nil && (manager == "" || c.path.list() == nil), liveItems < gitItems:
		return answer.DriftEdited, mend // Kubernetes does not record who removed something
	case max(gitItems, liveItems) > maxItems || len(managedFields(o.live)) == 0:
		return answer.DriftUnknown, mend // it may be a person's edit
	case o.filledByCrossplane(c):
		at := slices.Clone(c.path)
		if list := at.list(); list != nil {
			at[len(list)].name = everyItem
		}
		return answer.DriftCrossplane, o.ignore(at, false)
	case manager == "":
		return answer.DriftWebhook, o.ignore(c.path, false) // it sets the field on every write, so a sync does no harm
	}
	return answer.DriftController, o.ignore(c.path, true)
}

func (o object) ignore(at path, respect bool) answer.DriftRule {
	if at.list() != nil {
		// A sync merges only a built-in kind's lists, and of those hardly any whose items have no names.
		merged := o.builtIn() && !slices.ContainsFunc(at, func(s step) bool { return s.isItem && s.name == "" })
		return answer.DriftRule{JQPathExpression: at.jq(), Respect: respect && merged, Freezes: !merged}
	}
	return answer.DriftRule{JSONPointer: at.pointer(), Respect: respect}
}

// renderedAnew reports whether Git now gives another value than the one that was applied.
func (o object) renderedAnew(c change) bool {
	if o.applied != nil {
		return !reflect.DeepEqual(c.path.in(o.applied), c.path.in(o.target))
	}
	// A server-side apply keeps no copy. Generated values keep their length, which a Secret's mask hides.
	git, _ := c.git.(string)
	live, _ := c.live.(string)
	return o.templated && git != "" && live != "" && (o.IsSecret() || len(git) == len(live) && knownType(c) == "")
}

func (o object) filledByCrossplane(c change) bool {
	return o.Group == "apiextensions.crossplane.io" && o.Kind == "CompositeResourceDefinition" && isEmpty(c.git) &&
		(c.path.under("spec", "claimNames") || c.path.under("spec", "names") || c.path.under("spec", "versions") && len(c.path) > 3 && c.path[3].key == "schema")
}

func (o object) trackedByLabel(state any) bool {
	return annotation(state, argo.AnnotationTrackingID) == "" && path{{key: "metadata"}, {key: "labels"}, {key: trackingLabel}}.in(state) == o.application
}

func (o object) writtenByArgoCD() bool {
	return slices.ContainsFunc(managedFields(o.live), func(entry any) bool { return isArgoCD(managerName(entry)) })
}

// builtIn reports whether Argo CD has a Go type for the kind, and so normalises its values and merges its lists.
func (o object) builtIn() bool {
	prefix, _ := strings.CutSuffix(o.Group, ".k8s.io")
	return !strings.Contains(o.Group, ".") || slices.Contains([]string{"admissionregistration", "certificates", "coordination", "discovery",
		"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage"}, prefix)
}

// quantity bounds the exponent, since parsing a huge one, as a hash can seem to have, takes minutes.
var quantity = regexp.MustCompile(`^[-+.\d]{1,32}([A-Za-z]{0,2}|[eE][-+]?\d{1,2})$`)

// knownType names the type whose canonical form of Git's value is the live one. Equal values would not be enough:
// the versions 1.10 and 1.1 are the same quantity.
func knownType(c change) string {
	git := strings.Trim(toJSON(c.git), `"`)
	if d, err := time.ParseDuration(git); err == nil && c.live == d.String() {
		return "meta/v1/Duration"
	}
	if !quantity.MatchString(git) {
		return ""
	}
	if q, err := resource.ParseQuantity(git); err == nil && c.live == q.String() {
		return "core/Quantity"
	}
	return ""
}

func isEmpty(value any) bool {
	return slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, toJSON(value))
}

func annotation(state any, key string) string {
	value, _ := path{{key: "metadata"}, {key: "annotations"}, {key: key}}.in(state).(string)
	return value
}

// concealed hides whatever can hold text, since no rule tells a credential from other text.
func concealed(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case string, []any, map[string]any:
		if !isEmpty(value) {
			return "(hidden)"
		}
	}
	return toJSON(value)
}

func short(value any) string {
	text := toJSON(value)
	if cut := fmt.Sprintf("%.*s", maxValueLength, text); cut != text {
		return cut + "..."
	}
	return text
}
