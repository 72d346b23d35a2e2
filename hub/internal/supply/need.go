package supply

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// need is what one order depends on. It is shared, and never changed.
type need struct {
	// namespace is the app's on the hub, which decides the projects that it may use.
	namespace string
	project   string
	// sources are by the name of their Secret on a cluster.
	sources map[string]render.Source
}

func (t *Topic) needOf(app string, apply *towlinev1.Apply) *need {
	order := [2]string{app, apply.GetDigest()}
	if hit, ok := t.needs.Get(order); ok {
		return hit.(*need)
	}
	n := readNeed(app, apply.GetSpec())
	// A template that names its cluster gives every order a digest of its own, though they need the same.
	content := digest(n.namespace, n.project, n.sources)
	if same, ok := t.needs.Get(content); ok {
		n = same.(*need)
	} else {
		t.needs.Add(content, n)
	}
	t.needs.Add(order, n)
	return n
}

// readNeed reads as much of a spec as is well formed. Argo CD refuses the rest.
func readNeed(app string, spec []byte) *need {
	type source struct {
		RepoURL string `json:"repoURL"`
		Chart   string `json:"chart"`
	}
	var fields struct {
		Project        string   `json:"project"`
		Source         source   `json:"source"`
		Sources        []source `json:"sources"`
		SourceHydrator struct {
			DrySource source `json:"drySource"`
		} `json:"sourceHydrator"`
	}
	_ = utiljson.Unmarshal(spec, &fields) // unlike encoding/json it minds case, as the cluster does
	n := &need{namespace: ledger.ParseApp(app).Namespace, project: cmp.Or(fields.Project, "default"), sources: map[string]render.Source{}}
	if len(fields.Sources) == 0 {
		fields.Sources = []source{fields.Source, fields.SourceHydrator.DrySource}
	}
	for _, s := range fields.Sources {
		// Named for what it is for, so that a Secret which replaces another on the hub replaces it on the cluster.
		if url := project.NormalizeURL(s.RepoURL); url != "" {
			n.sources["towline-"+digest(n.project, url)] = render.Source{Project: n.project, RepoURL: s.RepoURL, Chart: s.Chart}
		}
	}
	return n
}

func digest(parts ...any) string {
	text, err := json.Marshal(parts)
	if err != nil {
		panic(fmt.Errorf("encode plain data: %w", err))
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}
