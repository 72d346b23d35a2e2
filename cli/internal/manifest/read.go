// Package manifest reads Kubernetes objects from files as kubectl does, and remembers where each field was written.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const (
	maxInput    = 4 << 20
	maxExpanded = 16 << 20 // an alias repeats its anchor, so a small file can stand for a huge one
)

// Object is a document, or an item of a List.
type Object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`

	File string `json:"-"`
	JSON []byte `json:"-"`

	node *yamlv3.Node
}

func (o Object) String() string {
	if o.Metadata.Namespace == "" {
		return o.Metadata.Name
	}
	return o.Metadata.Namespace + "/" + o.Metadata.Name
}

// ReadFile reads a file, or stdin for "-".
func ReadFile(name string, stdin io.Reader) ([]Object, error) {
	in := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	objects, err := Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := range objects {
		objects[i].File = name
	}
	return objects, nil
}

// Read leaves encodings, line ends and document markers to the YAML decoder, which reads JSON too.
func Read(in io.Reader) ([]Object, error) {
	input, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(input) > maxInput {
		return nil, fmt.Errorf("the input is over the limit of %d MiB; split it", maxInput>>20)
	}
	decoder := yamlv2.NewDecoder(bytes.NewReader(input))
	// Version 2 reads values as Kubernetes does, and only version 3 knows lines.
	positions := yamlv3.NewDecoder(bytes.NewReader(input))
	var objects []Object
	expanded := &boundedBuffer{left: maxExpanded}
	for n := 1; ; n++ {
		var document yamlDocument
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var node yamlv3.Node
		if err == nil {
			err = positions.Decode(&node)
		}
		if err == nil && document.value != nil {
			objects, err = appendDocument(objects, document.value, node.Content[0], expanded)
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

func appendDocument(objects []Object, document any, node *yamlv3.Node, expanded *boundedBuffer) ([]Object, error) {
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
	return appendObject(objects, raw, node)
}

func appendObject(objects []Object, raw []byte, node *yamlv3.Node) ([]Object, error) {
	o := Object{JSON: raw, node: node}
	err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &o)
	if err != nil || o.Kind == "" {
		return nil, errors.New("not a Kubernetes object: it needs a kind, and its name and namespace must be strings")
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if !strings.HasSuffix(o.Kind, "List") {
		return append(objects, o), nil
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &list); err != nil {
		return nil, fmt.Errorf("the items of a %.80s must be a list", o.Kind)
	}
	for i, item := range list.Items {
		written, _ := locate(node, fmt.Sprintf("items[%d]", i))
		if objects, err = appendObject(objects, item, written); err != nil {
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
