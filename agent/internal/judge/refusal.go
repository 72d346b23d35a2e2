package judge

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	pb "towline.io/towline/proto/towline/v1"
)

var (
	unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)
	oneOfSources = regexp.MustCompile(`^spec\.sources\[\d+\]`)
)

// rightField maps fields that people paste from guides to the ones that Argo CD has.
var rightField = map[string]string{
	"spec.syncPolicy.ignoreDifferences":     "spec.ignoreDifferences",
	"spec.source.ignoreDifferences":         "spec.ignoreDifferences",
	"spec.plugin":                           "spec.source.plugin",
	"spec.helm":                             "spec.source.helm",
	"spec.kustomize":                        "spec.source.kustomize",
	"spec.directory":                        "spec.source.directory",
	"spec.path":                             "spec.source.path",
	"spec.repoURL":                          "spec.source.repoURL",
	"spec.targetRevision":                   "spec.source.targetRevision",
	"spec.namespace":                        "spec.destination.namespace",
	"spec.automated":                        "spec.syncPolicy.automated",
	"spec.retry":                            "spec.syncPolicy.retry",
	"spec.syncOptions":                      "spec.syncPolicy.syncOptions",
	"spec.syncPolicy.automated.syncOptions": "spec.syncPolicy.syncOptions",
	"spec.syncPolicy.prune":                 "spec.syncPolicy.automated.prune",
	"spec.syncPolicy.selfHeal":              "spec.syncPolicy.automated.selfHeal",
	"spec.source.repoUrl":                   "spec.source.repoURL",
	"spec.source.revision":                  "spec.source.targetRevision",
	"spec.source.helm.valuesFiles":          "spec.source.helm.valueFiles",
}

func rightFieldFor(field string) string {
	const single = "spec.source"
	if source := oneOfSources.FindString(field); source != "" {
		return strings.Replace(rightField[single+field[len(source):]], single, source, 1)
	}
	return rightField[field]
}

// Refusal judges a write that the API server refused. It returns false for an error that says nothing about the app.
func Refusal(err error) (Verdict, bool) {
	var status apierrors.APIStatus
	switch {
	case !errors.As(err, &status):
		return Verdict{}, false
	case apierrors.IsForbidden(err):
		return Failed(pb.Layer_LAYER_PERMISSION, err.Error()), true
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsRequestEntityTooLargeError(err):
		return Verdict{}, false
	}
	// What comes before this may quote the whole object, Helm values and all.
	const strict = "strict decoding error:"
	at := strings.LastIndex(err.Error(), strict)
	if at < 0 {
		return Failed(pb.Layer_LAYER_SPEC, err.Error()), true
	}
	detail := err.Error()[at:]
	var problems []string
	for _, match := range unknownField.FindAllStringSubmatch(detail, -1) {
		problem := "this cluster's Argo CD has no field " + match[1]
		if right := rightFieldFor(match[1]); right != "" {
			problem += ": use " + right
		}
		problems = append(problems, problem)
	}
	if problems != nil {
		detail = strings.Join(problems, "; ")
	}
	return Failed(pb.Layer_LAYER_SPEC, detail), true
}
