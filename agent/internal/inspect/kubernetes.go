package inspect

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/answer"
)

// kubernetes reads an app with the agent's own rights, which reach its namespaces only if an administrator has said so.
type kubernetes struct {
	clients *kube.Clients
	app     *argo.Application
	notes   *answer.Notes
}

// owned are the kinds that lead from a workload to its Pods, owners first.
var owned = []struct{ group, kind, path, plural string }{
	{"apps", "ReplicaSet", "/apis/apps/v1", "replicasets"},
	{"batch", "Job", "/apis/batch/v1", "jobs"},
	{"", "Pod", "/api/v1", "pods"},
}

type object struct {
	Metadata struct {
		Name, UID       string
		OwnerReferences []metav1.OwnerReference
	}
}

// Tree starts from the Application's status, and follows owner references.
func (k kubernetes) Tree(ctx context.Context) (nodes []Node, err error) {
	known, namespaces := map[answer.Resource]bool{}, map[string]bool{}
	for _, r := range permitted(k.app.Status) {
		nodes = append(nodes, Node{Resource: resourceOf(r), Version: r.Version, Health: r.Health})
		known[resourceOf(r)], namespaces[r.Namespace] = true, true
	}
	delete(namespaces, "")
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		for _, kind := range owned {
			err := kube.NewResource[object](k.clients, kind.path, kind.plural).Each(ctx, namespace, func(o object) {
				n := Node{Resource: answer.Resource{Group: kind.group, Kind: kind.kind, Namespace: namespace, Name: o.Metadata.Name}, UID: o.Metadata.UID}
				for _, ref := range o.Metadata.OwnerReferences {
					owner := answer.Resource{Group: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, Kind: ref.Kind, Namespace: namespace, Name: ref.Name}
					if known[owner] {
						n.Parents = append(n.Parents, owner)
					}
				}
				if len(n.Parents) > 0 && !known[n.Resource] {
					nodes, known[n.Resource] = append(nodes, n), true
				}
			})
			if apierrors.IsForbidden(err) {
				k.notes.Notef("Pods may be missing: the agent may not list pods, replicasets and jobs in namespace %s", namespace)
			} else if err != nil {
				return nil, err
			}
		}
	}
	return nodes, nil
}

// permitted returns the resources that Argo CD has let the app have. A status also lists what a manifest merely names,
// which may be another team's: as Unknown if the project forbids its kind, and as OutOfSync if it forbids its namespace.
func permitted(status argo.Status) []argo.Resource {
	var compared struct{ Destination struct{ Namespace string } }
	_ = json.Unmarshal(status.Sync.ComparedTo, &compared) // with no destination, less is shown
	return slices.DeleteFunc(slices.Clone(status.Resources), func(r argo.Resource) bool {
		seen := r.Status == "Synced" || r.RequiresPruning || r.Health.Status != ""
		atHome := r.Namespace != "" && r.Namespace == compared.Destination.Namespace
		return r.Status == "Unknown" || r.Health.Status == "Missing" || !seen && !atHome
	})
}

func (k kubernetes) pods() kube.Resource[pod] {
	return kube.NewResource[pod](k.clients, "/api/v1", "pods")
}

func (k kubernetes) containers(ctx context.Context, n Node) ([]string, error) {
	p, err := k.pods().Get(ctx, n.Namespace, n.Name)
	if err != nil {
		return nil, err
	}
	return p.containers(), nil
}

func (k kubernetes) log(ctx context.Context, pod Node, query url.Values, line func(string)) error {
	body, err := k.pods().Stream(ctx, pod.Namespace, pod.Name, "log", query)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReader(http.MaxBytesReader(nil, body, maxResponseBytes)); ; {
		text, err := lines.ReadString('\n')
		if text != "" {
			line(strings.TrimSuffix(text, "\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return bounded(err)
		}
	}
}

func (k kubernetes) events(ctx context.Context, n Node) ([]event, error) {
	about := fields.Set{"involvedObject.kind": n.Kind, "involvedObject.namespace": n.Namespace, "involvedObject.name": n.Name}
	if n.UID != "" {
		about["involvedObject.uid"] = n.UID
	}
	events, err := kube.NewResource[event](k.clients, "/api/v1", "events").List(ctx, n.Namespace, metav1.ListOptions{FieldSelector: about.AsSelector().String(), Limit: maxEvents})
	if apierrors.IsForbidden(err) {
		return nil, errors.New("the agent may not list them")
	}
	return events, err
}
