package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	kjson "sigs.k8s.io/json"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/render"
)

const (
	argoGroup    = "argoproj.io"
	clusterGroup = clusterv1beta1.GroupName
	// maxPerFile keeps the answer about a generated file short and quick.
	maxPerFile = 200
)

var (
	apiVersions = map[string]string{
		"FleetApplication":         v1alpha1.GroupVersion.String(),
		"FleetEnrollment":          v1alpha1.GroupVersion.String(),
		"Placement":                clusterv1beta1.GroupVersion.String(),
		"ManagedClusterSetBinding": clusterv1beta2.GroupVersion.String(),
	}
	// The YAML decoders give a line only in their message.
	lineInError = regexp.MustCompile(`line (\d+)`)
)

type linter struct {
	*Report
	found      map[string]int // by file
	placements []clusterv1beta1.Placement
	// later are the rules that need every file.
	later []func()
}

// Files lints manifests, with no hub. A file that cannot be opened is an error, and one that cannot be parsed a finding.
func Files(names []string, stdin io.Reader) (*Report, error) {
	l := &linter{Report: newReport(), found: map[string]int{}}
	for _, name := range names {
		objects, err := manifest.ReadFile(name, stdin)
		if _, unread := errors.AsType[*fs.PathError](err); unread {
			return nil, err
		}
		l.Checked = append(l.Checked, name)
		if err != nil {
			finding := answer.Finding{Severity: fault, Rule: "syntax", File: name, Message: errors.Unwrap(err).Error()}
			if match := lineInError.FindStringSubmatch(finding.Message); match != nil {
				finding.Line, _ = strconv.Atoi(match[1])
			}
			l.Findings = append(l.Findings, finding)
		} else if len(objects) == 0 {
			l.Findings = append(l.Findings, answer.Finding{Severity: warning, Rule: "syntax", File: name, Message: "the file holds no object"})
		}
		for _, o := range objects {
			l.object(o)
		}
	}
	for _, rule := range l.later {
		rule()
	}
	slices.SortStableFunc(l.Findings, func(a, b answer.Finding) int {
		return cmp.Or(slices.Index(names, a.File)-slices.Index(names, b.File), a.Line-b.Line)
	})
	return l.Report, nil
}

func (l *linter) at(o manifest.Object) note {
	say := l.about(o.Kind, o.Metadata.Namespace, o.Metadata.Name)
	return func(severity answer.Severity, rule, field, format string, args ...any) {
		switch l.found[o.File]++; {
		case l.found[o.File] <= maxPerFile:
			say(severity, rule, field, format, args...)
		case l.found[o.File] == maxPerFile+1:
			say(unknown, "limit", "", "findings after a file's first %d are left out", maxPerFile)
		default:
			return
		}
		last := &l.Findings[len(l.Findings)-1]
		last.File, last.Line = o.File, o.Line(field)
	}
}

func (l *linter) object(o manifest.Object) {
	say, kind := l.at(o), o.GroupVersionKind()
	if !checkIdentity(say, o) {
		return
	}
	if !slices.Contains([]string{"", v1alpha1.GroupVersion.Group, argoGroup, clusterGroup}, kind.Group) {
		return
	}
	unquoted := o.Unquoted()
	for _, p := range unquoted {
		say(fault, "unquoted", p.Path, "%s", p.Message)
	}
	if len(unquoted) > 0 || kind.Group == v1alpha1.GroupVersion.Group && !checkSchema(say, o) {
		return // the other rules would only stumble over the same values
	}
	switch kind.GroupKind() {
	case schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "FleetApplication"}:
		strictly(say, o, func(app v1alpha1.FleetApplication) { l.app(say, app) })
	case schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "FleetEnrollment"}:
		strictly(say, o, func(e v1alpha1.FleetEnrollment) { l.refer(say, e.Namespace, e.Spec.PlacementRef.Name) })
		loosely(say, o, func(e enrollment) { checkEnrollment(say, e) })
	case schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "FleetCluster"}:
		strictly(say, o, func(v1alpha1.FleetCluster) {})
	case schema.GroupKind{Group: clusterGroup, Kind: "Placement"}:
		strictly(say, o, func(p clusterv1beta1.Placement) { l.placement(say, p) })
	case schema.GroupKind{Group: clusterGroup, Kind: "ManagedClusterSetBinding"}:
		strictly(say, o, func(b clusterv1beta2.ManagedClusterSetBinding) { checkBindingName(say, b) })
	case schema.GroupKind{Group: argoGroup, Kind: "AppProject"}:
		loosely(say, o, func(p project) { checkDefaultProject(say, p) })
	case schema.GroupKind{Group: argoGroup, Kind: "Application"}:
		loosely(say, o, func(app holder) { checkApplication(say, "spec", app.Spec) })
	case schema.GroupKind{Group: argoGroup, Kind: "ApplicationSet"}:
		loosely(say, o, func(set applicationSet) { checkApplication(say, "spec.template.spec", set.Spec.Template.Spec) })
	case schema.GroupKind{Group: argoGroup, Kind: "ArgoCD"}:
		loosely(say, o, func(i instance) { checkInstance(say, i) })
	case schema.GroupKind{Kind: "ConfigMap"}:
		if strings.HasPrefix(o.Metadata.Name, "argocd-") {
			loosely(say, o, func(c configMap) { checkConfigMap(say, c) })
		}
	}
}

// checkIdentity looks at the kind and name of what an app depends on, and reports whether the kind can be told.
func checkIdentity(say note, o manifest.Object) bool {
	want, known := apiVersions[o.Kind]
	if !known {
		for kind, version := range apiVersions {
			if o.APIVersion == version && strings.EqualFold(strings.Trim(o.Kind, " ."), kind) {
				say(fault, "schema", "kind", "write %s", kind)
				return false
			}
		}
		return true
	}
	switch name := o.Metadata.Name; {
	case o.APIVersion != want:
		say(fault, "schema", "apiVersion", "write %s", want)
		return false
	case name == "":
		say(fault, "schema", "metadata.name", "a name is needed")
	case len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0: // each becomes a label's value
		say(fault, "schema", "metadata.name", "must be a lower-case DNS name of at most 63 characters")
	}
	return true
}

// strictly runs a rule on a kind of which every field is known.
func strictly[T any](say note, o manifest.Object, rule func(T)) {
	var object T
	problems := o.Problems(&object)
	for _, p := range problems {
		say(fault, "schema", p.Path, "%s", p.Message)
	}
	if !slices.ContainsFunc(problems, func(p manifest.Problem) bool { return p.Path == "" }) { // else it is only half decoded
		rule(object)
	}
}

// loosely runs a rule on the few fields that it needs of another project's kind.
func loosely[T any](say note, o manifest.Object, rule func(T)) {
	var object T
	if err := kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &object); err != nil {
		say(fault, "schema", "", "%s", strings.TrimPrefix(err.Error(), "json: "))
		return
	}
	rule(object)
}

func (l *linter) app(say note, app v1alpha1.FleetApplication) {
	l.refer(say, app.Namespace, app.Spec.PlacementRef.Name)
	if _, err := render.Compile(app.Name, app.Spec.Template, app.Spec.Overrides); err != nil {
		if path, message, found := strings.Cut(err.Error(), ": "); found {
			say(fault, "template", "spec."+path, "%s", message)
		} else {
			say(fault, "template", "spec.template", "%v", err)
		}
	}
	checkApplication(say, "spec.template.spec", app.Spec.Template.Spec.Raw)
	for i, override := range app.Spec.Overrides {
		var patch holder
		if json.Unmarshal(override.Patch.Raw, &patch) == nil { // else Compile has said why
			checkApplication(say, index("spec.overrides", i)+".patch.spec", patch.Spec)
		}
	}
}

// refer at most warns, since the hub may have a Placement that is in no file.
func (l *linter) refer(say note, namespace, placement string) {
	l.later = append(l.later, func() {
		if others, _ := elsewhere(l.placements, namespace, placement); len(others) > 0 {
			sayMisplaced(say, warning, namespace, placement, others)
		}
	})
}

func (l *linter) placement(say note, p clusterv1beta1.Placement) {
	l.placements = append(l.placements, p)
	checkTolerations(say, p.Spec)
	for i, predicate := range p.Spec.Predicates {
		if _, err := metav1.LabelSelectorAsSelector(&predicate.RequiredClusterSelector.LabelSelector); err != nil {
			say(fault, "selector", index("spec.predicates", i)+".requiredClusterSelector.labelSelector", "OCM would select no cluster: %v", err)
		}
	}
}
