package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
)

// maxResponseBytes keeps a large app within the agent's memory.
const maxResponseBytes = 16 << 20

var errTooLarge = fmt.Errorf("there is too much to read: the agent takes at most %d MiB at once", maxResponseBytes>>20)

// api is Argo CD's REST API, for one Application. It makes only GET requests, which are safe to repeat.
type api struct {
	access
	// err is why there is no access.
	err    error
	app    *argo.Application
	client *retryablehttp.Client
}

func newAPI(ctx context.Context, clients *kube.Clients, app *argo.Application) *api {
	access, err := readAccess(ctx, clients, app.Namespace)
	a := connect(access, app)
	a.err = err
	return a
}

func connect(access access, app *argo.Application) *api {
	return &api{access: access, app: app, client: &retryablehttp.Client{
		// The token goes through no proxy, and follows no redirect.
		HTTPClient: &http.Client{
			Transport:     &http.Transport{TLSClientConfig: access.tls, DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: 2, RetryWaitMin: 200 * time.Millisecond, RetryWaitMax: time.Second,
		Backoff: retryablehttp.DefaultBackoff, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			if err == nil && response.StatusCode == http.StatusInternalServerError {
				return false, nil // how Argo CD reports an app that it cannot compare
			}
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
	}}
}

func (a *api) close() { a.client.HTTPClient.CloseIdleConnections() }

// get passes read the body of a resource under the Application's own path.
func (a *api) get(ctx context.Context, path string, query url.Values, read func(*json.Decoder) error) error {
	if a.err != nil {
		return a.err
	}
	var spec struct{ Project string }
	_ = json.Unmarshal(a.app.Spec, &spec) // without a project, only the status of a refusal differs
	all := url.Values{"appNamespace": {a.app.Namespace}, "project": {spec.Project}}
	maps.Copy(all, query)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, a.server+"/api/v1/applications/"+url.PathEscape(a.app.Name)+"/"+path+"?"+all.Encode(), nil)
	if err != nil {
		return fmt.Errorf("%w: the server in Secret %s is not a URL", ErrNoAPI, accountSecret)
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := a.client.Do(request)
	if err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("ask Argo CD for %s: %w", path, ctx.Err())
		}
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return fmt.Errorf("%w: its server cannot be reached: %w", ErrNoAPI, err)
	}
	defer response.Body.Close()
	body := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxResponseBytes))
	if response.StatusCode != http.StatusOK {
		return refusalOf(response, body)
	}
	return bounded(read(body))
}

func bounded(err error) error {
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return errTooLarge
	}
	return err
}

func refusalOf(response *http.Response, body *json.Decoder) error {
	var problem struct {
		Message string
		// A stream has it here.
		Error json.RawMessage
	}
	_ = body.Decode(&problem) // the status says enough
	_ = json.Unmarshal(problem.Error, &problem)
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: it refuses the token in Secret %s", ErrNoAPI, accountSecret)
	case http.StatusForbidden:
		return fmt.Errorf("%w: its RBAC must let the account get applications and logs", ErrNoAPI)
	}
	return fmt.Errorf("the cluster's Argo CD answered %s: %s", response.Status, problem.Message)
}

func (a *api) decode(ctx context.Context, path string, query url.Values, into any) error {
	return a.get(ctx, path, query, func(body *json.Decoder) error { return body.Decode(into) })
}

func (a *api) Managed(ctx context.Context) ([]Managed, error) {
	var list struct{ Items []Managed }
	if err := a.decode(ctx, "managed-resources", nil, &list); !errors.Is(err, errTooLarge) {
		return list.Items, err
	}
	var differing []Managed
	room := maxResponseBytes
	for _, r := range a.app.Status.Resources {
		if r.Status != "OutOfSync" {
			continue
		}
		list.Items = nil
		if err := a.decode(ctx, "managed-resources", url.Values{"group": {r.Group}, "kind": {r.Kind}, "namespace": {r.Namespace}, "name": {r.Name}}, &list); err != nil {
			return nil, err
		}
		for _, m := range list.Items {
			if m.Resource == resourceOf(r) { // an empty filter matches any
				differing, room = append(differing, m), room-len(m.Target)-len(m.Live)-len(m.NormalizedLive)-len(m.PredictedLive)
			}
		}
		if room < 0 {
			return nil, errTooLarge
		}
	}
	return differing, nil
}

func (a *api) Tree(ctx context.Context) ([]Node, error) {
	var tree struct{ Nodes []Node }
	err := a.decode(ctx, "resource-tree", nil, &tree)
	return tree.Nodes, err
}

func (a *api) Live(ctx context.Context, n Node) ([]byte, error) {
	var live struct{ Manifest string }
	query := url.Values{"group": {n.Group}, "version": {n.Version}, "kind": {n.Kind}, "namespace": {n.Namespace}, "resourceName": {n.Name}}
	err := a.decode(ctx, "resource", query, &live)
	return []byte(live.Manifest), err
}

func (a *api) containers(ctx context.Context, n Node) ([]string, error) {
	live, err := a.Live(ctx, n)
	if err != nil {
		return nil, err
	}
	var p pod
	err = json.Unmarshal(live, &p)
	return p.containers(), err
}

func (a *api) log(ctx context.Context, pod Node, query url.Values, line func(string)) error {
	query = maps.Clone(query)
	query.Set("namespace", pod.Namespace)
	return a.get(ctx, "pods/"+url.PathEscape(pod.Name)+"/logs", query, func(body *json.Decoder) error {
		for {
			var entry struct {
				Result struct {
					Content, PodName string
					Last             bool
				}
				Error *struct{ Message string }
			}
			switch err := body.Decode(&entry); {
			case errors.Is(err, io.EOF) || entry.Result.Last:
				return nil
			case err != nil:
				return err
			case entry.Error != nil:
				return errors.New(entry.Error.Message)
			case entry.Result.PodName == "": // the kubelet's refusal, passed off as a line
				return errors.New(entry.Result.Content)
			}
			line(entry.Result.Content)
		}
	})
}

func (a *api) events(ctx context.Context, n Node) ([]event, error) {
	var query url.Values
	if n.UID != string(a.app.UID) {
		query = url.Values{"resourceNamespace": {n.Namespace}, "resourceName": {n.Name}, "resourceUID": {n.UID}}
	}
	var list struct{ Items []event }
	err := a.decode(ctx, "events", query, &list)
	return list.Items, err
}
