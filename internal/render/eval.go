package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template/parse"
)

var (
	errSteps     = fmt.Errorf("rendering takes more than the limit of %d steps; use fewer or shorter ranges", maxSteps)
	errWork      = fmt.Errorf("rendering handles more than the limit of %d MiB of text; use fewer or smaller values", maxWork>>20)
	errValueSize = fmt.Errorf("a value grows past the limit of %d KiB", maxSize>>10)

	// These unwind to the nearest range, which the parser guarantees.
	errBreak    = errors.New("break")
	errContinue = errors.New("continue")
)

// evaluator runs the templates of one render, on one budget. It walks the standard parser's tree itself because
// text/template's executor can be neither metered nor stopped.
type evaluator struct {
	root        dict
	variables   []variable
	out         strings.Builder
	steps, work int
	written     int
}

type variable struct {
	name  string
	value any
}

func newEvaluator(cluster string, in Inputs) *evaluator {
	return &evaluator{root: dict{entries: map[string]any{"cluster": dict{entries: map[string]any{
		"name":        cluster,
		"labels":      dict{"label", untyped(in.Labels)},
		"annotations": dict{"annotation", untyped(in.Annotations)},
		"claims":      dict{"claim", untyped(in.Claims)},
	}}}}}
}

func (e *evaluator) run(t *text) (string, error) {
	e.out.Reset()
	e.variables = append(e.variables[:0], variable{"$", e.root})
	if err := e.list(e.root, t.root); err != nil {
		return "", fmt.Errorf("%s: %w", t.path, err)
	}
	// trunc can split a character, and protobuf refuses a string that is not UTF-8.
	return strings.ToValidUTF8(e.out.String(), "\uFFFD"), nil
}

func (e *evaluator) spend(steps, bytes int) error {
	e.steps += steps
	e.work += bytes
	switch {
	case e.steps > maxSteps:
		return errSteps
	case e.work > maxWork:
		return errWork
	}
	return nil
}

func (e *evaluator) write(s string) error {
	if e.written += len(s); e.written > maxSize {
		return errResultSize
	}
	e.out.WriteString(s)
	return nil
}

func (e *evaluator) list(dot any, list *parse.ListNode) error {
	if list == nil {
		return nil
	}
	defer e.leaveScope(len(e.variables))
	for _, node := range list.Nodes {
		if err := e.spend(1, 0); err != nil {
			return err
		}
		if err := e.statement(dot, node); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluator) leaveScope(size int) { e.variables = e.variables[:size] }

func (e *evaluator) statement(dot any, node parse.Node) error {
	switch node := node.(type) {
	case *parse.TextNode:
		return e.write(string(node.Text))
	case *parse.ActionNode:
		value, err := present(e.pipe(dot, node.Pipe))
		if err != nil || len(node.Pipe.Decl) > 0 {
			return err
		}
		s, err := printable(value)
		if err != nil {
			return err
		}
		return e.write(s)
	case *parse.IfNode:
		return e.branch(dot, &node.BranchNode)
	case *parse.WithNode:
		return e.branch(dot, &node.BranchNode)
	case *parse.RangeNode:
		return e.loop(dot, node)
	case *parse.BreakNode:
		return errBreak
	case *parse.ContinueNode:
		return errContinue
	}
	return fmt.Errorf("%s is not supported", clip(node.String()))
}

func (e *evaluator) branch(dot any, node *parse.BranchNode) error {
	defer e.leaveScope(len(e.variables))
	value, err := present(e.pipe(dot, node.Pipe))
	switch {
	case err != nil:
		return err
	case !truthy(value):
		return e.list(dot, node.ElseList)
	case node.NodeType == parse.NodeWith:
		return e.list(value, node.List)
	}
	return e.list(dot, node.List)
}

func (e *evaluator) loop(dot any, node *parse.RangeNode) error {
	defer e.leaveScope(len(e.variables))
	value, err := present(e.pipe(dot, node.Pipe))
	if err != nil {
		return err
	}
	items, err := itemsOf(value)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return e.list(dot, node.ElseList)
	}
	if err := e.spend(len(items), 0); err != nil {
		return err
	}
	for _, item := range items {
		names := node.Pipe.Decl // none, the value's, or the key's and the value's
		for i, name := range names {
			if err := e.assign(name, item[len(item)-len(names)+i]); err != nil {
				return err
			}
		}
		if err := e.list(item[1], node.List); errors.Is(err, errBreak) {
			break
		} else if err != nil && !errors.Is(err, errContinue) {
			return err
		}
	}
	return nil
}

func (e *evaluator) pipe(dot any, pipe *parse.PipeNode) (value any, err error) {
	for _, command := range pipe.Cmds {
		if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
			value, err = e.call(dot, name.Ident, command.Args[1:], value)
		} else {
			value, err = e.operand(dot, command.Args[0])
		}
		if err != nil {
			return nil, err
		}
	}
	for _, name := range pipe.Decl {
		if !pipe.IsAssign {
			e.variables = append(e.variables, variable{name.Ident[0], value})
		} else if err := e.assign(name, value); err != nil {
			return nil, err
		}
	}
	return value, nil
}

func (e *evaluator) assign(name *parse.VariableNode, value any) error {
	v, err := e.variable(name.Ident[0])
	if err == nil {
		v.value = value
	}
	return err
}

func (e *evaluator) variable(name string) (*variable, error) {
	for i := range slices.Backward(e.variables) {
		if err := e.spend(0, len(name)); err != nil {
			return nil, err
		}
		if e.variables[i].name == name {
			return &e.variables[i], nil
		}
	}
	return nil, fmt.Errorf("variable %s is not defined", clip(name))
}

func (e *evaluator) operand(dot any, node parse.Node) (any, error) {
	if err := e.spend(1, 0); err != nil {
		return nil, err
	}
	switch node := node.(type) {
	case *parse.StringNode:
		return node.Text, nil
	case *parse.NumberNode:
		return int(node.Int64), nil
	case *parse.BoolNode:
		return node.True, nil
	case *parse.DotNode:
		return dot, nil
	case *parse.FieldNode:
		return e.fields(dot, node.Ident)
	case *parse.VariableNode:
		v, err := e.variable(node.Ident[0])
		if err != nil {
			return nil, err
		}
		return e.fields(v.value, node.Ident[1:])
	case *parse.ChainNode:
		value, err := e.operand(dot, node.Node)
		if err != nil {
			return nil, err
		}
		return e.fields(value, node.Field)
	case *parse.PipeNode:
		return e.pipe(dot, node)
	case *parse.IdentifierNode:
		return e.call(dot, node.Ident, nil, nil)
	}
	return nil, fmt.Errorf("%s is not supported", clip(node.String()))
}

func (e *evaluator) fields(value any, names []string) (_ any, err error) {
	for _, name := range names {
		if err := e.spend(0, len(name)); err != nil {
			return nil, err
		}
		if value, err = element(value, name); err != nil {
			return nil, err
		}
	}
	return value, nil
}

// call runs a function. Its last argument is piped, unless that is nil.
func (e *evaluator) call(dot any, name string, operands []parse.Node, piped any) (any, error) {
	args := make([]any, 0, len(operands)+1)
	for _, operand := range operands {
		arg, err := e.operand(dot, operand)
		if name == "and" || name == "or" {
			if arg, err = present(arg, err); err == nil && truthy(arg) == (name == "or") {
				return arg, nil
			}
		}
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	if piped != nil {
		args = append(args, piped)
	}
	for i, arg := range args {
		if absent, ok := arg.(missing); ok && (name != "default" || i != 1) {
			return nil, absent
		}
		if err := e.spend(1, sizeOf(arg)); err != nil {
			return nil, err
		}
	}
	if err := e.spend(extraSteps(name, args), 0); err != nil {
		return nil, err
	}
	result, err := functions[name].run(args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	size := sizeOf(result)
	if size > maxSize {
		return nil, fmt.Errorf("%s: %w", name, errValueSize)
	}
	return result, e.spend(1, size)
}
