package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Resource reaches a kind that is never watched, through any struct that has the fields of interest.
// It has no Update, which would erase the other fields.
type Resource[T any] struct {
	client     rest.Interface
	path, name string
}

// NewResource takes the path of an API version, such as "/apis/apps/v1", and a plural.
func NewResource[T any](clients *Clients, path, name string) Resource[T] {
	return Resource[T]{client: clients.rest, path: path, name: name}
}

// Get reads one object.
func (r Resource[T]) Get(ctx context.Context, namespace, name string) (*T, error) {
	return decode[T](r.request(http.MethodGet, namespace).Name(name).Do(ctx))
}

// List reads the objects in a namespace, or in all. It fails with NotFound if the cluster lacks the kind.
func (r Resource[T]) List(ctx context.Context, namespace string, options metav1.ListOptions) ([]T, error) {
	request := r.request(http.MethodGet, namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	list, err := decode[struct{ Items []T }](request.Do(ctx))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Each passes on the objects in a namespace, holding only a page of them at a time.
func (r Resource[T]) Each(ctx context.Context, namespace string, see func(T)) error {
	for next := ""; ; {
		page, err := decode[struct {
			Metadata metav1.ListMeta
			Items    []T
		}](r.request(http.MethodGet, namespace).Param("limit", "250").Param("continue", next).Do(ctx))
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			see(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}

// Stream reads a subresource that is not JSON, such as a Pod's log.
func (r Resource[T]) Stream(ctx context.Context, namespace, name, subresource string, query url.Values) (io.ReadCloser, error) {
	request := r.request(http.MethodGet, namespace).Name(name).SubResource(subresource)
	for key := range query {
		request.Param(key, query.Get(key))
	}
	return request.Stream(ctx)
}

// Create makes an object.
func (r Resource[T]) Create(ctx context.Context, namespace string, object *T) error {
	return send(ctx, r.request(http.MethodPost, namespace), "application/json", object)
}

// Merge sets the fields that patch has.
func (r Resource[T]) Merge(ctx context.Context, namespace, name string, patch *T) error {
	return send(ctx, r.request(http.MethodPatch, namespace).Name(name), string(types.MergePatchType), patch)
}

func (r Resource[T]) request(method, namespace string) *rest.Request {
	return r.client.Verb(method).AbsPath(r.path).NamespaceIfScoped(namespace, namespace != "").Resource(r.name)
}

func send(ctx context.Context, request *rest.Request, contentType string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return request.Param("fieldValidation", metav1.FieldValidationStrict).SetHeader("Content-Type", contentType).Body(body).Do(ctx).Error()
}

func decode[T any](result rest.Result) (*T, error) {
	if err := result.Error(); err != nil { // unlike Raw's, this error has the server's message
		return nil, err
	}
	body, _ := result.Raw()
	object := new(T)
	if err := json.Unmarshal(body, object); err != nil {
		return nil, fmt.Errorf("decode the answer: %w", err)
	}
	return object, nil
}
