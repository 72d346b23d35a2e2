package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template/parse"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// text is one string value, parsed as a Go template.
type text struct {
	path *field.Path
	root *parse.ListNode
}

var errNamedTemplate = errors.New("define, template and block are not supported, since they can recurse; write the text in place")

func compileText(source string, path *field.Path, u *uses) (*text, error) {
	if err := checkDollars(source); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	tree := parse.New("line")
	tree.Mode = parse.SkipFuncCheck // the checker has better advice
	trees := map[string]*parse.Tree{}
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		message := clip(strings.Replace(err.Error(), "template: line:", "line ", 1))
		if strings.Contains(message, "bad character") {
			message += `; for a key with '-', '.' or '/' in it, write {{ index .cluster.labels "the-key" }}`
		}
		return nil, fmt.Errorf("%s: %s", path, message)
	}
	if len(trees) != 1 || trees[tree.Name] != tree {
		return nil, fmt.Errorf("%s: %w", path, errNamedTemplate)
	}
	if err := (checker{uses: u, dotIsRoot: true}).node(tree.Root); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &text{path: path, root: tree.Root}, nil
}

// checker refuses what no cluster could render, and records what a template reads. A value that is bound to a variable
// or to dot is recorded whole where it is bound, so only paths from the root need following.
type checker struct {
	uses          *uses
	dotIsRoot     bool
	depth, ranges int
}

func (c checker) node(node parse.Node) error {
	if path, ok := c.path(node); ok {
		return c.read(path)
	}
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			return c.nodes(node.Nodes)
		}
	case *parse.ActionNode:
		return c.node(node.Pipe)
	case *parse.PipeNode:
		return c.pipe(node)
	case *parse.ChainNode:
		return c.node(node.Node)
	case *parse.IfNode:
		return c.branch(&node.BranchNode)
	case *parse.WithNode:
		return c.branch(&node.BranchNode)
	case *parse.RangeNode:
		return c.branch(&node.BranchNode)
	case *parse.TemplateNode:
		return errNamedTemplate
	case *parse.IdentifierNode:
		return checkCall(node.Ident, 0)
	case *parse.NilNode:
		return errors.New(`nil is not supported; use ""`)
	case *parse.NumberNode:
		if !node.IsInt || strings.Contains(node.Text, ".") {
			return fmt.Errorf("%s is not an integer; put it in quotes", clip(node.Text))
		}
	}
	return nil
}

func (c checker) nodes(nodes []parse.Node) error {
	if c.depth++; c.depth > maxTextDepth {
		return fmt.Errorf("actions are nested deeper than the limit of %d levels", maxTextDepth)
	}
	for _, node := range nodes {
		if err := c.node(node); err != nil {
			return err
		}
	}
	return nil
}

func (c checker) branch(node *parse.BranchNode) error {
	body := c
	body.dotIsRoot = c.dotIsRoot && node.NodeType == parse.NodeIf
	if node.NodeType == parse.NodeRange {
		if body.ranges++; body.ranges > maxRangeDepth {
			return fmt.Errorf("range is nested deeper than the limit of %d levels", maxRangeDepth)
		}
	}
	if err := c.node(node.Pipe); err != nil {
		return err
	}
	if err := body.node(node.List); err != nil {
		return err
	}
	return c.node(node.ElseList)
}

func (c checker) pipe(pipe *parse.PipeNode) error {
	if slices.ContainsFunc(pipe.Decl, func(v *parse.VariableNode) bool { return v.Ident[0] == "$" }) {
		return errors.New("$ cannot be assigned; give the variable a name")
	}
	commands := pipe.Cmds
	for i, command := range commands {
		if err := checkCommand(command.Args, i > 0); err != nil {
			return err
		}
	}
	if len(commands) > 1 && len(commands[0].Args) == 1 {
		// "X | dig ..." is "dig ... X".
		if path, ok := c.lookup(slices.Concat(commands[1].Args, commands[0].Args)); ok {
			if err := c.read(path); err != nil {
				return err
			}
			return c.commands(commands[2:], true)
		}
	}
	return c.commands(commands, false)
}

func (c checker) commands(commands []*parse.CommandNode, piped bool) error {
	for _, command := range commands {
		if err := c.command(command.Args, piped); err != nil {
			return err
		}
		piped = true
	}
	return nil
}

func (c checker) command(args []parse.Node, piped bool) error {
	if path, ok := c.lookup(args); ok && !piped {
		return c.read(path)
	}
	if _, call := args[0].(*parse.IdentifierNode); call {
		args = args[1:]
	}
	return c.nodes(args)
}

// checkCommand checks that only a function is given arguments, and the right number.
func checkCommand(args []parse.Node, piped bool) error {
	n := len(args) - 1
	if piped {
		n++
	}
	if function, ok := args[0].(*parse.IdentifierNode); ok {
		return checkCall(function.Ident, n)
	}
	if n > 0 {
		return fmt.Errorf("%s is not a function, so it takes no arguments", clip(args[0].String()))
	}
	return nil
}

func checkCall(name string, arguments int) error {
	function, ok := functions[name]
	if !ok {
		return fmt.Errorf("%q is not a function; %s", clip(name), advice(name))
	}
	if err := function.accepts(arguments); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// path resolves a node that is a plain path from the root.
func (c checker) path(node parse.Node) ([]string, bool) {
	switch node := node.(type) {
	case *parse.DotNode:
		return nil, c.dotIsRoot
	case *parse.FieldNode:
		return node.Ident, c.dotIsRoot
	case *parse.VariableNode:
		return node.Ident[1:], node.Ident[0] == "$"
	}
	return nil, false
}

// lookup resolves a call of index, hasKey or dig whose keys are literal. It records what dig's default reads.
func (c checker) lookup(args []parse.Node) ([]string, bool) {
	function, ok := args[0].(*parse.IdentifierNode)
	if !ok || len(args) < 3 {
		return nil, false
	}
	from, keys := args[1], args[2:]
	last := len(args) - 1
	if function.Ident == "dig" {
		from, keys = args[last], args[1:last-1]
	} else if function.Ident != "index" && function.Ident != "hasKey" {
		return nil, false
	}
	path, ok := c.path(from)
	if !ok {
		return nil, false
	}
	path = slices.Clone(path)
	for _, key := range keys {
		literal, ok := key.(*parse.StringNode)
		if !ok {
			return nil, false
		}
		path = append(path, literal.Text)
	}
	if function.Ident == "dig" && !c.simple(args[last-1]) {
		return nil, false
	}
	return path, true
}

// simple reports whether node is a literal or a valid path, which it records.
func (c checker) simple(node parse.Node) bool {
	switch node.(type) {
	case *parse.StringNode, *parse.BoolNode, *parse.NumberNode, *parse.FieldNode, *parse.VariableNode, *parse.DotNode:
		return c.node(node) == nil
	}
	return false
}

func (c checker) read(path []string) error {
	switch {
	case len(path) > 0 && path[0] != "cluster":
		return fmt.Errorf(".%s is not defined; %s", clip(strings.Join(path, ".")), advice(path[0]))
	case len(path) > 1 && !slices.Contains([]string{"name", "labels", "annotations", "claims"}, path[1]):
		return fmt.Errorf(".cluster.%s is not defined; %s", clip(path[1]), advice(path[1]))
	case len(path) > 2 && path[1] == "name":
		return errors.New(".cluster.name is a string, and has no fields")
	case len(path) > 3:
		return fmt.Errorf("a key with '.' in it needs index: write {{ index .cluster.%s %q }}", path[1], clip(strings.Join(path[2:], ".")))
	}
	c.uses.record(path)
	return nil
}

// advice answers an unknown name, most of which are pasted from an ApplicationSet's cluster generator.
func advice(name string) string {
	switch name {
	case "name", "clusterName":
		return "for the cluster's name, write {{ .cluster.name }}"
	case "nameNormalized":
		return "write {{ .cluster.name | normalize }}"
	case "server", "url":
		return "leave spec.destination.server out, since it is always the cluster itself"
	case "metadata", "labels", "annotations":
		return "write {{ .cluster.labels.KEY }} or {{ .cluster.annotations.KEY }}"
	case "cluster":
		return "it needs a leading dot, as in {{ .cluster.name }}"
	}
	return "a template has .cluster.name, .cluster.labels, .cluster.annotations, .cluster.claims and the functions in docs/templates.md. " +
		`To pass braces on to Helm, write {{ "{{" }}`
}
