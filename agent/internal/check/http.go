package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	pb "towline.io/towline/proto/towline/v1"
)

// get runs an HTTP check. The body is never read.
func (r *Runner) get(ctx context.Context, call *call, namespace string, check *pb.HTTPCheck) (string, error) {
	target, err := serviceURL(namespace, check)
	if err != nil {
		return "", err
	}
	// A query may hold a token.
	request := fmt.Sprintf("GET %s:%d%s", check.GetService(), check.GetPort(), target.EscapedPath())
	response, err := call.send(ctx, r.services, nil, target, http.Header{})
	if err != nil {
		return "", fmt.Errorf("%s: %w", request, err)
	}
	_ = response.Body.Close()
	if want := int(cmp.Or(check.GetStatus(), http.StatusOK)); response.StatusCode != want {
		return "", fmt.Errorf("%s answered %d, want %d", request, response.StatusCode, want)
	}
	return fmt.Sprintf("%s answered %d", request, response.StatusCode), nil
}

// serviceURL does not rely on the hub's validation, and none covers the namespace, which comes out of a template.
func serviceURL(namespace string, check *pb.HTTPCheck) (*url.URL, error) {
	switch {
	case namespace == "":
		return nil, errors.New("an HTTP check needs the template's spec.destination.namespace")
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return nil, fmt.Errorf("%.64q is not a namespace's name", namespace)
	case len(validation.IsDNS1123Label(check.GetService())) > 0:
		return nil, fmt.Errorf("%.64q is not a Service's name", check.GetService())
	case len(validation.IsValidPortNum(int(check.GetPort()))) > 0:
		return nil, fmt.Errorf("%d is not a port", check.GetPort())
	}
	path, _, _ := strings.Cut(cmp.Or(check.GetPath(), "/"), "#")
	if !strings.HasPrefix(path, "/") || strings.Contains(path, " ") {
		return nil, errors.New("the path must start with / and hold no space")
	}
	target, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, fmt.Errorf("the path is not valid: %w", withoutURL(err))
	}
	target.Scheme, target.Host = "http", fmt.Sprintf("%s.%s.svc:%d", check.GetService(), namespace, check.GetPort())
	return target, nil
}
