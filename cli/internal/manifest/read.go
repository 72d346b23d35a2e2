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

// ReadFiles refuses a file that has no object, which is likely the output of a command that failed.
func ReadFiles(names []string, stdin io.Reader) ([]Object, error) {
	var all []Object
	for _, name := range names {
		objects, err := ReadFile(name, stdin)
		if err != nil {
			return nil, err
		}
		if len(objects) == 0 {
			return nil, fmt.Errorf("%s: the file has no object", name)
		}
		all = append(all, objects...)
	}
	return all, nil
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
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil && json.NewDecoder(bytes.NewReader(input)).Decode(&struct{}{}) == nil {
			err = fmt.Errorf(`%w; JSON is read as YAML, so put --- between objects, and write the characters that \/ or a surrogate pair stands for, as "jq ." does`, err)
		} else if err != nil && (strings.Contains(err.Error(), "cannot start any token") || strings.Contains(err.Error(), "mapping values are not allowed")) {
			err = fmt.Errorf("%w; look there and in the line before for a tab, a no-break space, a code fence or a value that needs quotes", err)
		}
		var node yamlv3.Node
		if err == nil {
			err = positions.Decode(&node)
		}
		if err == nil && document != nil {
			objects, err = appendDocument(objects, document, node.Content[0], expanded)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// checkKeys refuses a key that is written twice. The decoder's strict mode would also refuse one that overrides a merge.
func checkKeys(node *yamlv3.Node) error {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Tag != "!!merge" {
			if seen[child.Value] {
				return fmt.Errorf("line %d: key %.80q is already set; remove one, or put --- between documents", child.Line, child.Value)
			}
			seen[child.Value] = true
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func appendDocument(objects []Object, document any, node *yamlv3.Node, expanded *boundedBuffer) ([]Object, error) {
	if err := checkKeys(node); err != nil {
		return nil, err
	}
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
		return nil, fmt.Errorf("not a Kubernetes object: the one at line %d needs a kind, and its name and namespace must be strings", node.Line)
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
