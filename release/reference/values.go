package main

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (p *page) values(chart fs.FS) error {
	text, err := fs.ReadFile(chart, "chart/values.yaml")
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return fmt.Errorf("read values.yaml: %w", err)
	}
	p.start("Chart values", "manifests/chart/values.yaml",
		"Helm refuses an unknown or malformed value before it installs anything. [Installing](../install.md) shows them in use.")
	p.table("Value", "Default", "Meaning")
	return p.valueRows("", document.Content[0])
}

func (p *page) valueRows(prefix string, mapping *yaml.Node) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		path, value := prefix+pair[0].Value, pair[1]
		meaning := prose(strings.ReplaceAll("\n"+pair[0].HeadComment, "\n#", " "))
		if isGroup(value) {
			if meaning != "" {
				p.row("**"+code(path)+"**", "", meaning)
			}
			if err := p.valueRows(path+".", value); err != nil {
				return err
			}
			continue
		}
		if meaning == "" {
			return fmt.Errorf("values.yaml: %s needs a comment on the line above it", path)
		}
		value.Style |= yaml.FlowStyle
		text, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		p.row(code(path), code(strings.TrimSpace(string(text))), meaning)
	}
	return nil
}

// isGroup tells a map of values from a value that is a map, such as resources, in which nothing has a comment.
func isGroup(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && slices.ContainsFunc(node.Content, func(child *yaml.Node) bool {
		return child.HeadComment != "" || isGroup(child)
	})
}
