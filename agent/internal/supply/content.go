package supply

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// content is what a supply's object holds. It may have a password, so it is never printed.
type content struct {
	// body is a project's spec or a Secret's data, as JSON with sorted keys. It is empty if it is not known.
	body   string
	digest string
	// allowLocal and problem are a project's, as the hub sent them.
	allowLocal bool
	problem    string
	// project and place are what a Secret is for.
	project, place string
}

func projectContent(s *pb.Supply, reserved []string) content {
	c := content{digest: s.GetDigest(), allowLocal: s.GetProject().GetAllowLocal(), problem: s.GetProject().GetProblem()}
	if c.problem != "" {
		return c
	}
	var spec map[string]any
	if err := utiljson.Unmarshal(s.GetProject().GetSpec(), &spec); err != nil || spec == nil {
		c.problem = "the hub sent a spec that is not a JSON object"
		return c
	}
	reserve(spec, reserved)
	c.body = encode(spec)
	return c
}

// reserve denies the namespaces in which a workload could take over Argo CD or the agent. An administrator allows one
// by naming it in a destination; a wildcard does not.
func reserve(spec map[string]any, reserved []string) {
	destinations, _ := spec["destinations"].([]any)
	for _, namespace := range slices.Compact(slices.Clone(reserved)) {
		named := slices.ContainsFunc(destinations, func(entry any) bool {
			fields, _ := entry.(map[string]any)
			return fields["namespace"] == namespace
		})
		if !named {
			destinations = append(destinations, map[string]any{"server": wire.DenyServer, "namespace": namespace})
		}
	}
	spec["destinations"] = destinations
}

func repositoryContent(s *pb.Supply) content {
	c := content{digest: s.GetDigest(), body: encode(s.GetRepository().GetData())}
	c.readScope()
	return c
}

func (c *content) readScope() {
	var data struct {
		Project []byte `json:"project"`
		URL     []byte `json:"url"`
	}
	_ = json.Unmarshal([]byte(c.body), &data) // a Secret without them serves nothing
	c.project, c.place = string(data.Project), placeOf(string(data.URL))
}

// serves reports whether Argo CD may use this Secret for an Application.
func (c content) serves(needs argo.Needs) bool {
	return c.project == needs.Project && slices.ContainsFunc(needs.Repositories, func(url string) bool { return placeOf(url) == c.place })
}

// placeOf is equal for every two URLs that Argo CD takes for one repository, and for a few more.
func placeOf(url string) string {
	url = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(url)), ".git")
	return strings.ReplaceAll(strings.TrimPrefix(url, "ssh://"), ":", "/")
}

// encode cannot fail on what came from JSON or from the wire.
func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// fill sets a field of an object to the body.
func (c content) fill(object *unstructured.Unstructured, field string) error {
	var body map[string]any
	err := utiljson.Unmarshal([]byte(c.body), &body)
	object.Object[field] = body
	return err
}
