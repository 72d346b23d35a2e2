package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yamlv2 "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const (
	maxInput    = 4 << 20
	maxExpanded = 16 << 20 // an alias repeats its anchor, so a small file can stand for a huge one
)

// object is a document, or an item of a List.
type object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`

	raw []byte
}

func (o object) String() string {
	if o.Metadata.Namespace == "" {
		return o.Metadata.Name
	}
	return o.Metadata.Namespace + "/" + o.Metadata.Name
}

// read leaves encodings, line ends and document markers to the YAML decoder, which reads JSON too.
func read(in io.Reader) ([]object, error) {
	input, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(input) > maxInput {
		return nil, fmt.Errorf("the input is over the limit of %d MiB; convert fewer ApplicationSets at a time", maxInput>>20)
	}
	decoder := yamlv2.NewDecoder(bytes.NewReader(input))
	var objects []object
	expanded := &boundedBuffer{left: maxExpanded}
	for n := 1; ; n++ {
		var document yamlDocument
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && document.value != nil {
			objects, err = appendDocument(objects, document.value, expanded)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// yamlDocument refuses a key that is written twice. The decoder's strict mode would also refuse one that overrides a merge.
type yamlDocument struct{ value any }

func (d *yamlDocument) UnmarshalYAML(unmarshal func(any) error) error {
	if err := unmarshal(&d.value); err != nil {
		return err
	}
	if _, ok := d.value.(map[any]any); !ok {
		return nil
	}
	var written yamlv2.MapSlice // has repeated keys, and no merged ones
	if err := unmarshal(&written); err != nil {
		return err
	}
	return checkKeys(written)
}

func checkKeys(node any) error {
	var children []any
	switch node := node.(type) {
	case []any:
		children = node
	case yamlv2.MapSlice:
		seen := map[any]bool{} // the first decoding has refused keys that cannot be hashed
		for _, item := range node {
			if seen[item.Key] {
				return fmt.Errorf("key %.80q is already set; remove one, or put --- between documents", fmt.Sprint(item.Key))
			}
			seen[item.Key], children = true, append(children, item.Value)
		}
	}
	for _, child := range children {
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func appendDocument(objects []object, document any, expanded *boundedBuffer) ([]object, error) {
	expanded.text.Reset()
	encoder := yamlv2.NewEncoder(expanded)
	if err := encoder.Encode(document); expanded.left < 0 {
		return nil, errExpanded
	} else if err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	raw, err := yaml.YAMLToJSON(expanded.text.Bytes())
	if err != nil {
		return nil, err
	}
	return appendObject(objects, raw)
}

func appendObject(objects []object, raw []byte) ([]object, error) {
	o := object{raw: raw}
	err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &o)
	if err != nil || o.Kind == "" {
		return nil, errors.New("not a Kubernetes object: it needs a kind, and its name and namespace must be strings")
	}
	if o.Kind != "List" && o.Kind != "ApplicationSetList" {
		return append(objects, o), nil
	}
	for i, item := range o.Items {
		if objects, err = appendObject(objects, item); err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return objects, nil
}

var errExpanded = fmt.Errorf("with its aliases and nesting written out, the input is over the limit of %d MiB", maxExpanded>>20)

type boundedBuffer struct {
	text bytes.Buffer
	left int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.left -= len(p); b.left < 0 {
		return 0, errExpanded
	}
	return b.text.Write(p)
}
