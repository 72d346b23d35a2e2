// Package gitopsupgrade finds what an upgrade of OpenShift GitOps would break on one cluster. The CLI scans the hub
// with it, and each agent its own cluster.
package gitopsupgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/internal/answer"
)

// Release is the one whose changes are known.
const Release = "1.21"

const scmCreds = "argocd.argoproj.io/secret-type=scm-creds"

var (
	argoCDs         = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1beta1", Resource: "argocds"}
	applicationSets = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applicationsets"}
	imageUpdaters   = schema.GroupVersionResource{Group: "argocd-image-updater.argoproj.io", Version: "v1alpha1", Resource: "imageupdaters"}
	secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
)

// Object has the fields that matter of every kind that is scanned, and so none of a Secret's values.
type Object struct {
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		// Of an ArgoCD.
		ApplicationSet component `json:"applicationSet"`
		Notifications  component `json:"notifications"`
		Controller     struct {
			Sharding struct {
				DynamicScalingEnabled bool `json:"dynamicScalingEnabled"`
			} `json:"sharding"`
		} `json:"controller"`
		SSO struct {
			Provider string `json:"provider"`
		} `json:"sso"`
		// Of an ApplicationSet.
		Generators any `json:"generators"`
		// Of an ImageUpdater.
		Namespace string `json:"namespace"`
	} `json:"spec"`
}

type component struct {
	SourceNamespaces []string `json:"sourceNamespaces"`
	OldLogFormat     string   `json:"logformat"`
	// Without this field, a decoder that ignores case would take the new name for the old.
	LogFormat json.RawMessage `json:"logFormat"`
}

func (o Object) named(kind string) string {
	return kind + " " + o.Metadata.Namespace + "/" + o.Metadata.Name
}

// List reads a kind, in one namespace or in all.
type List func(ctx context.Context, kind schema.GroupVersionResource, namespace, selector string) ([]Object, error)

type scan struct {
	list      List
	namespace string
	findings  []answer.Finding
}

// Scan looks at every namespace, or at Argo CD's where that is all it may read. It names what it could not read,
// with the remedy for a lack of rights.
func Scan(ctx context.Context, list List, argoCDNamespace, remedy string) answer.Upgrade {
	s := &scan{list: list, namespace: argoCDNamespace}
	instances, allInstances := s.read(ctx, argoCDs)
	updaters, allUpdaters := s.read(ctx, imageUpdaters)
	if !allInstances || !allUpdaters {
		s.add(answer.SeverityUnknown, "scope", "", "", "only namespace %s was scanned, for lack of rights in the others; %s", s.namespace, remedy)
	}
	for _, instance := range instances {
		s.instance(instance)
	}
	s.tokens(ctx, instances)
	for _, updater := range updaters {
		if target := updater.Spec.Namespace; target != "" {
			fix := "remove it"
			if target != updater.Metadata.Namespace {
				fix = "make the ImageUpdater again in namespace " + target + ", without it"
			}
			s.add(answer.SeverityError, "image-updater", updater.named("ImageUpdater"), "spec.namespace",
				"%s drops this field, and uses the object's own namespace; %s", Release, fix)
		}
	}
	return answer.Upgrade{Release: Release, Findings: s.findings}
}

func (s *scan) add(severity answer.Severity, rule, object, field, format string, args ...any) {
	s.findings = append(s.findings, answer.Finding{Severity: severity, Rule: rule, Object: object, Field: field, Message: fmt.Sprintf(format, args...)})
}

// read takes a kind that is not served for one that has no objects.
func (s *scan) read(ctx context.Context, kind schema.GroupVersionResource) (objects []Object, everywhere bool) {
	objects, err := s.list(ctx, kind, metav1.NamespaceAll, "")
	if everywhere = !apierrors.IsForbidden(err); !everywhere {
		objects, err = s.list(ctx, kind, s.namespace, "")
	}
	if err != nil && !apierrors.IsNotFound(err) {
		s.add(answer.SeverityUnknown, "scope", "", "", "cannot list %s: %v", kind.Resource, err)
	}
	return objects, everywhere
}

func (s *scan) instance(o Object) {
	name := o.named("ArgoCD")
	for i, c := range []component{o.Spec.ApplicationSet, o.Spec.Notifications} {
		if c.OldLogFormat != "" {
			s.add(answer.SeverityError, "log-format", name, "spec."+[]string{"applicationSet", "notifications"}[i]+".logformat",
				"%s calls this field logFormat; rename it with the upgrade", Release)
		}
	}
	if o.Spec.Controller.Sharding.DynamicScalingEnabled {
		s.add(answer.SeverityError, "dynamic-sharding", name, "spec.controller.sharding.dynamicScalingEnabled",
			"%s deprecates scaling shards dynamically; set a number of replicas", Release)
	}
	if strings.EqualFold(o.Spec.SSO.Provider, "keycloak") {
		s.add(answer.SeverityError, "keycloak", name, "spec.sso.provider",
			"the operator's Keycloak has had no support since 1.18; use dex, or your own Keycloak through spec.oidcConfig")
	}
}

// tokens finds the Secrets that an instance with ApplicationSets in other namespaces will refuse to read.
func (s *scan) tokens(ctx context.Context, instances []Object) {
	var strict []string
	for _, o := range instances {
		if namespaces := o.Spec.ApplicationSet.SourceNamespaces; len(namespaces) > 0 {
			strict = append(append(strict, o.Metadata.Namespace), namespaces...)
		}
	}
	if len(strict) == 0 {
		return
	}
	sets, everywhere := s.read(ctx, applicationSets)
	if !everywhere {
		s.add(answer.SeverityUnknown, "scm-creds", "", "", "cannot list the ApplicationSets in spec.applicationSet.sourceNamespaces; "+
			"each Secret that their generators name needs the label %s", scmCreds)
	}
	for _, set := range sets {
		// What cannot name a Secret must not reach a command that an administrator pastes.
		names := slices.DeleteFunc(secretNames(set.Spec.Generators), func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
		if len(names) == 0 || !slices.ContainsFunc(strict, func(pattern string) bool { return covers(pattern, set.Metadata.Namespace) }) {
			continue
		}
		labelled, err := s.list(ctx, secrets, set.Metadata.Namespace, scmCreds)
		for _, name := range names {
			fix := fmt.Sprintf("kubectl label secret %s -n %s %s", name, set.Metadata.Namespace, scmCreds)
			if err != nil {
				s.add(answer.SeverityUnknown, "scm-creds", set.named("ApplicationSet"), "spec.generators",
					"cannot see whether Secret %s has its label (%v); to be sure, run: %s", name, err, fix)
			} else if !slices.ContainsFunc(labelled, func(secret Object) bool { return secret.Metadata.Name == name }) {
				s.add(answer.SeverityError, "scm-creds", set.named("ApplicationSet"), "spec.generators",
					"%s will refuse Secret %s, which is missing or has no label; run: %s", Release, name, fix)
			}
		}
	}
}

// covers takes a /regular expression/ for a match: a label too many does no harm.
func covers(pattern, namespace string) bool {
	matched, _ := path.Match(pattern, namespace)
	return matched || strings.HasPrefix(pattern, "/")
}

// secretNames walks generators, since each provider keeps its reference elsewhere and a matrix nests them.
func secretNames(node any) (names []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			names = append(names, secretNames(item)...)
		}
	case map[string]any:
		for key, value := range node {
			ref, _ := value.(map[string]any)
			if name, ok := ref["secretName"].(string); ok && strings.HasSuffix(key, "Ref") {
				names = append(names, name)
			} else if key != "list" && key != "template" { // these hold the user's own data
				names = append(names, secretNames(value)...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
