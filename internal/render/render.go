package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// dropped are keys that come along when an Application is copied from a hub. On a spoke they would stop Argo CD,
// make it refresh for ever, or hand the Application to another owner.
var dropped = []string{
	"argocd.argoproj.io/skip-reconcile",
	"argocd.argoproj.io/refresh",
	"argocd.argoproj.io/tracking-id",
	"argocd.argoproj.io/installation-id",
}

var errResultSize = fmt.Errorf("the rendered Application is over the limit of %d KiB; move large values into Git", maxSize>>10)

// Finish is what a revision adds to a template's result.
type Finish struct {
	// PinOf returns a source's pin, or "". If it is nil, the sources are left as they are.
	PinOf  func(Source) string
	Checks []v1alpha1.Check
	Adopt  bool
}

// Render gives the Application for one cluster. The same arguments always give the same result, or the same error.
func (t *Template) Render(cluster string, in Inputs, finish Finish) (*towlinev1.Apply, error) {
	var tree any = t.base.tree
	for _, i := range in.Overrides {
		if i < 0 || i >= len(t.overrides) {
			return nil, fmt.Errorf("the inputs name override %d, but the template has %d", i, len(t.overrides))
		}
		tree = mergePatch(tree, t.overrides[i].tree)
	}
	expanded, err := newEvaluator(cluster, in).expand(tree)
	if err != nil {
		return nil, err
	}
	// Compile has checked these shapes.
	app, _ := expanded.(map[string]any)
	metadata, _ := app["metadata"].(map[string]any)
	spec, _ := app["spec"].(map[string]any)

	apply := &towlinev1.Apply{Name: t.name, Checks: wireChecks(finish.Checks), Adopt: finish.Adopt}
	if apply.Labels, err = metadataMap(metadata, "labels"); err != nil {
		return nil, err
	}
	if apply.Annotations, err = metadataMap(metadata, "annotations"); err != nil {
		return nil, err
	}
	if err := setDestination(spec); err != nil {
		return nil, err
	}
	if finish.PinOf != nil {
		if err := pinSources(spec, finish.PinOf); err != nil {
			return nil, err
		}
	}
	if apply.Spec, err = canonicalJSON(spec); err != nil {
		return nil, fmt.Errorf("encode the spec: %w", err)
	}
	if len(apply.Name)+mapSize(apply.Labels)+mapSize(apply.Annotations)+len(apply.Spec) > maxSize {
		return nil, errResultSize
	}
	apply.Digest = digest(apply)
	return apply, nil
}

// mergePatch follows RFC 7386, and changes neither argument.
func mergePatch(target, patch any) any {
	changes, ok := patch.(map[string]any)
	if !ok {
		return patch
	}
	original, _ := target.(map[string]any)
	merged := make(map[string]any, len(original)+len(changes))
	maps.Copy(merged, original)
	for key, change := range changes {
		if change == nil {
			delete(merged, key)
		} else {
			merged[key] = mergePatch(merged[key], change)
		}
	}
	return merged
}

// expand copies node with each template run. It goes in key order, so that of two errors the same one is reported.
func (e *evaluator) expand(node any) (_ any, err error) {
	switch node := node.(type) {
	case *text:
		return e.run(node)
	case []any:
		out := make([]any, len(node))
		for i := range node {
			if out[i], err = e.expand(node[i]); err != nil {
				return nil, err
			}
		}
		return out, nil
	case map[string]any:
		out := make(map[string]any, len(node))
		for _, key := range sortedKeys(node) {
			if out[key], err = e.expand(node[key]); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return node, nil
}

// metadataMap checks and returns the labels or the annotations.
func metadataMap(metadata map[string]any, kind string) (map[string]string, error) {
	entries, _ := metadata[kind].(map[string]any)
	for _, key := range dropped {
		delete(entries, key)
	}
	if len(entries) == 0 {
		return nil, nil
	}
	out := make(map[string]string, len(entries))
	for _, key := range sortedKeys(entries) {
		out[key], _ = entries[key].(string)
		if err := checkEntry(kind, key, out[key]); err != nil {
			return nil, fmt.Errorf("metadata.%s[%s]: %w", kind, clip(key), err)
		}
	}
	return out, nil
}

func checkEntry(kind, key, value string) error {
	if kind == "annotations" {
		key = strings.ToLower(key) // as the API server does
	}
	if strings.HasPrefix(key, "towline.io/") {
		return errors.New("keys under towline.io/ are Towline's own; use another prefix")
	}
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("not a valid key: %s", problems[0])
	}
	if kind == "labels" && len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%q is not a valid label value: use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end", clip(value))
	}
	return nil
}

func setDestination(spec map[string]any) error {
	dest, ok := spec["destination"].(map[string]any)
	if !ok {
		if spec["destination"] != nil {
			return errors.New("spec.destination: must be an object, such as {namespace: orders}")
		}
		dest = map[string]any{}
		spec["destination"] = dest
	}
	for _, f := range []struct{ key, local string }{{"server", destination.LocalServer}, {"name", destination.LocalName}} {
		if value := dest[f.key]; value != nil && value != "" && value != f.local {
			return fmt.Errorf("spec.destination.%s: %q is not allowed, since each cluster's own Argo CD deploys to that cluster only; "+
				"remove the field, and choose clusters with the Placement", f.key, clip(fmt.Sprint(value)))
		}
	}
	delete(dest, "name") // Argo CD refuses a destination that has both
	dest["server"] = destination.LocalServer
	return nil
}

// canonicalJSON has sorted keys, no spaces, and numbers as they were written.
func canonicalJSON(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// digest hashes length-prefixed fields, since protobuf's encoding is not stable across versions.
// Agents store it, so a change here makes every cluster look edited.
func digest(apply *towlinev1.Apply) string {
	content := fmt.Appendf(nil, "%d:%s", len(apply.Name), apply.Name)
	for _, m := range []map[string]string{apply.Labels, apply.Annotations} {
		content = fmt.Appendf(content, "%d;", len(m))
		for _, key := range sortedKeys(m) {
			content = fmt.Appendf(content, "%d:%s%d:%s", len(key), key, len(m[key]), m[key])
		}
	}
	for _, c := range apply.Checks {
		h, p := c.GetHttp(), c.GetPrometheus()
		content = fmt.Appendf(content, "%q%q%d%q%d%q%q%q", c.Name, h.GetService(), h.GetPort(), h.GetPath(), h.GetStatus(), p.GetQuery(), p.GetMin(), p.GetMax())
	}
	if apply.Adopt {
		content = append(content, "adopt"...)
	}
	sum := sha256.Sum256(append(content, apply.Spec...))
	return hex.EncodeToString(sum[:8])
}
