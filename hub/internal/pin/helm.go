package pin

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"go.yaml.in/yaml/v2"
)

// parsing admits one index at a time, since YAML takes many times its size in memory.
var parsing sync.Mutex

func (c *client) helmIndex(ctx context.Context, trusted trust) (catalog, error) {
	body, err := c.site(trusted, basicAuth(c.username, c.password)).fetch(ctx, http.MethodGet, c.path+"/index.yaml", c.query)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]struct {
			Version string `json:"version" yaml:"version"`
		} `json:"entries" yaml:"entries"`
	}
	parsing.Lock()
	defer parsing.Unlock()
	decode := yaml.Unmarshal
	if json.Valid(body) { // as `helm repo index --json` writes it
		decode = json.Unmarshal
	}
	if decode(body, &index) != nil || index.Entries == nil {
		return nil, fault("the server's index.yaml is not a Helm index; check the URL")
	}
	return func(q query) (string, error) {
		var versions []string
		for _, entry := range index.Entries[q.chart] {
			versions = append(versions, entry.Version)
		}
		if len(versions) == 0 {
			return "", fault("the repository has no such chart")
		}
		return chartVersion(q.revision, versions)
	}, nil
}

// chartVersion takes "1.2" as a range unless a version is spelled so. Argo CD hands it to Helm, which does the same.
func chartVersion(revision string, versions []string) (string, error) {
	if revision == "" {
		return "", fault("a chart needs a targetRevision: a version or a range")
	}
	if slices.Contains(versions, revision) {
		return revision, nil
	}
	if version := highest(revision, versions); version != "" {
		return version, nil
	}
	return "", fault("no version of the chart matches")
}
