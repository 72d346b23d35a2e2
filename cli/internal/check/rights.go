package check

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/manifests"
)

// atOnce bounds the requests and the questions in flight.
const atOnce = 16

// right is one verb that the hub needs, and the role that gives it.
type right struct {
	role string
	authorizationv1.ResourceAttributes
}

// neededRights come from this version's own manifests, so that they cannot fall behind the chart.
func neededRights(hubNamespace, argoCDNamespace string) ([]right, error) {
	objects, err := manifest.Read(strings.NewReader(manifests.Defaults))
	if err != nil {
		return nil, err
	}
	scopes := map[string]string{"ClusterRole towline-hub": "", "Role towline-hub": hubNamespace, "Role towline-hub-argocd": argoCDNamespace}
	var rights []right
	for _, o := range objects {
		name := o.Kind + " " + o.Metadata.Name
		namespace, needed := scopes[name]
		if !needed {
			continue
		}
		var role rbacv1.Role
		if err := json.Unmarshal(o.JSON, &role); err != nil {
			return nil, err
		}
		for _, rule := range role.Rules {
			// A Role's rules about named objects come and go with the chart's values.
			if namespace == "" || len(rule.ResourceNames) == 0 {
				rights = append(rights, spellOut(name, namespace, rule)...)
			}
		}
	}
	return rights, nil
}

func spellOut(role, namespace string, rule rbacv1.PolicyRule) (rights []right) {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			for _, name := range names {
				for _, verb := range rule.Verbs {
					rights = append(rights, right{role, authorizationv1.ResourceAttributes{
						Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name,
					}})
				}
			}
		}
	}
	return rights
}

// rights asks the authorizer, not the roles, so it does not matter how an administrator gave them.
func (p *preflight) rights(ctx context.Context) error {
	rights, err := neededRights(p.hub.Namespace, p.installed.argoCDNamespace())
	if err != nil {
		return err
	}
	allowed := make([]bool, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range rights {
		group.Go(func() (err error) {
			allowed[i], err = p.allowed(ctx, &rights[i].ResourceAttributes)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var roles []string
	lacks := map[string][]string{}
	for i, r := range rights {
		if !allowed[i] {
			roles = append(roles, r.role)
			lacks[r.role] = append(lacks[r.role], strings.TrimSuffix(r.Verb+" "+r.Resource+"/"+r.Subresource, "/"))
		}
	}
	for _, role := range slices.Compact(roles) {
		p.about("ServiceAccount", p.hub.Namespace, p.installed.account)(fault, "rbac", "",
			"it may not %s; run helm upgrade to restore %s and its binding", some(lacks[role]), role)
	}
	return nil
}

func (p *preflight) allowed(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
	review, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&authorizationv1.SubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SubjectAccessReview"},
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + p.hub.Namespace + ":" + p.installed.account,
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + p.hub.Namespace},
			ResourceAttributes: attributes,
		},
	})
	if err != nil {
		return false, err
	}
	reviews := p.hub.Dynamic.Resource(authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews"))
	answer, err := reviews.Create(ctx, &unstructured.Unstructured{Object: review}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	allowed, _, err := unstructured.NestedBool(answer.Object, "status", "allowed")
	return allowed, err
}
