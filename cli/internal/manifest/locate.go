package manifest

import (
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Line is where a field such as spec.overrides[0].selector was written, or else the nearest field above it.
func (o Object) Line(path string) int {
	_, line := locate(o.node, path)
	return line
}

// locate follows a path as far as it exists. A key may have dots, as labels do, so the longest one that fits wins.
func locate(node *yamlv3.Node, path string) (*yamlv3.Node, int) {
	line := node.Line
	for path != "" {
		var next *yamlv3.Node
		rest := path
		eachChild(node, func(name string, at, value *yamlv3.Node) {
			for _, form := range []string{name, "." + name, "[" + name + "]"} {
				after, ok := strings.CutPrefix(path, form)
				if ok && len(after) < len(rest) && (after == "" || after[0] == '.' || after[0] == '[') {
					next, rest, line = value, after, at.Line
				}
			}
		})
		if next == nil {
			break
		}
		node, path = next, rest
	}
	return resolve(node), line
}

// eachChild visits a node's own children before merged ones, which they override.
func eachChild(node *yamlv3.Node, visit func(name string, at, value *yamlv3.Node)) {
	node = resolve(node)
	if node.Kind == yamlv3.SequenceNode {
		for i, item := range node.Content {
			visit(strconv.Itoa(i), item, item)
		}
		return
	}
	var merged []*yamlv3.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		switch key, value := node.Content[i], node.Content[i+1]; {
		case key.Tag != "!!merge":
			visit(key.Value, key, value)
		case value.Kind == yamlv3.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		eachChild(other, visit)
	}
}

func resolve(node *yamlv3.Node) *yamlv3.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}
