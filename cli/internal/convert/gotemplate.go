package convert

import (
	"strconv"
	"strings"
	"text/template/parse"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// goText translates one string of an ApplicationSet that sets goTemplate.
type goText struct {
	*converter
	path  *field.Path
	out   *text
	depth int
}

// expression is a translated operand or pipeline. The zero value is one that was refused.
type expression struct {
	source   string
	kind     kind
	constant *string // a string's value, if no cluster or function changes it
}

func constant(s string) expression {
	return expression{source: strconv.Quote(s), kind: kindString, constant: &s}
}

func (g goText) translate(source string) {
	if !strings.Contains(source, "{{") {
		g.out.literal(source)
		return
	}
	tree, trees := parse.New("line"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck // so that every unknown function is named, not just the first
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		g.refuse(g.path, "%.200s", strings.Replace(err.Error(), "template: line:", "line ", 1))
	} else if len(trees) != 1 || trees[tree.Name] != tree {
		g.refuse(g.path, "define and block are not supported; write the text in place")
	} else {
		g.list(tree.Root)
	}
}

func (g goText) unsupported(node parse.Node) expression {
	g.refuse(g.path, "%.80q cannot be converted: only parameters, literals, functions and if can; rewrite it", node.String())
	return expression{}
}

func (g *goText) descend() bool {
	if g.depth++; g.depth > maxDepth {
		g.refuse(g.path, "actions are nested deeper than the limit of %d levels", maxDepth)
	}
	return g.depth <= maxDepth
}

func (g goText) list(list *parse.ListNode) {
	if !g.descend() {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			g.out.literal(string(node.Text))
		case *parse.ActionNode:
			switch e := g.pipe(node.Pipe); {
			case e.constant != nil:
				g.out.literal(*e.constant)
			case e.kind == kindList:
				g.refuse(g.path, "a list cannot be printed; use join or toJson")
			default:
				g.out.action(e.source)
			}
		case *parse.IfNode:
			g.out.action("if " + g.pipe(node.Pipe).source)
			g.list(node.List)
			if node.ElseList != nil {
				g.out.action("else")
				g.list(node.ElseList)
			}
			g.out.action("end")
		default:
			g.unsupported(node)
		}
	}
}

func (g goText) pipe(pipe *parse.PipeNode) (result expression) {
	if len(pipe.Decl) > 0 {
		return g.unsupported(pipe)
	}
	if !g.descend() {
		return expression{}
	}
	var piped []expression
	sources := make([]string, len(pipe.Cmds))
	for i, command := range pipe.Cmds {
		result = g.command(command, piped)
		sources[i], piped = result.source, []expression{result}
	}
	result.source = strings.Join(sources, " | ")
	return result
}

func (g goText) command(command *parse.CommandNode, piped []expression) expression {
	function, isCall := command.Args[0].(*parse.IdentifierNode)
	operands := command.Args[1:]
	if !isCall {
		if len(operands)+len(piped) > 0 {
			return g.unsupported(command)
		}
		return g.operand(command.Args[0])
	}
	if function.Ident == "index" && len(operands) == 2 && len(piped) == 0 {
		if key, ok := operands[1].(*parse.StringNode); ok && strings.TrimPrefix(operands[0].String(), "$") == ".values" {
			return constant(g.value(key.Text, g.path))
		}
	}
	words := []string{function.Ident}
	var args []expression
	for _, node := range operands {
		arg := g.operand(node)
		args, words = append(args, arg), append(words, arg.source)
	}
	result, err := resultOf(function.Ident, append(args, piped...))
	if err != nil {
		g.refuse(g.path, "function %.80s: %v", function.Ident, err)
	}
	return expression{source: strings.Join(words, " "), kind: result}
}

func (g goText) operand(node parse.Node) expression {
	switch node := node.(type) {
	case *parse.StringNode:
		return constant(node.Text)
	case *parse.BoolNode:
		return expression{source: node.String(), kind: kindBoolean}
	case *parse.NumberNode:
		if _, err := strconv.Atoi(node.Text); err == nil {
			return expression{source: node.Text, kind: kindInteger}
		}
	case *parse.FieldNode:
		return g.parameter(node.Ident)
	case *parse.VariableNode:
		if node.Ident[0] == "$" && len(node.Ident) > 1 {
			return g.parameter(node.Ident[1:])
		}
	case *parse.PipeNode:
		e := g.pipe(node)
		e.source = "(" + e.source + ")"
		return e
	}
	return g.unsupported(node)
}

func (g goText) parameter(names []string) expression {
	name := strings.Join(names, ".")
	switch {
	case name == "name" || name == "clusterName":
		return expression{source: clusterName, kind: kindString}
	case len(names) == 2 && names[0] == "values":
		return constant(g.value(names[1], g.path))
	}
	g.refuseParameter(name, g.path)
	return expression{}
}
