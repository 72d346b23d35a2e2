package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// maxProblems keeps the answer to a generated or hostile file short and quick.
const maxProblems = 50

// Problem is a field that the API server would not take as it was meant. Path may be empty.
type Problem struct{ Path, Message string }

// Decode fills a typed object strictly. Its error has a line for each cause, with the file and line.
func (o Object) Decode(into any) error {
	var errs []error
	for _, p := range o.Problems(into) {
		errs = append(errs, fmt.Errorf("%s:%d: %s", o.File, o.Line(p.Path), strings.TrimPrefix(p.Path+": "+p.Message, ": ")))
	}
	return errors.Join(errs...)
}

// Problems is Decode for a caller that prints them itself.
func (o Object) Problems(into any) []Problem {
	if problems := o.Unquoted(); len(problems) > 0 {
		return problems
	}
	strict, err := kjson.UnmarshalStrict(o.JSON, into)
	if err != nil {
		return []Problem{{Message: strings.TrimPrefix(err.Error(), "json: ")}}
	}
	var problems []Problem
	for _, err := range strict[:min(len(strict), maxProblems)] {
		problem := Problem{Message: err.Error()}
		if unknown := kjson.FieldError(nil); errors.As(err, &unknown) {
			problem = Problem{unknown.FieldPath(), "unknown field; check its spelling and indentation"}
		}
		problems = append(problems, problem)
	}
	return problems
}

// Unquoted finds labels, selector values, parameters and revisions that YAML reads as a number or a boolean. Making
// text of them would be no kindness: kubectl refuses the file, and 1.10 has become 1.1.
func (o Object) Unquoted() []Problem {
	var problems []Problem
	var walk func(value any, path *field.Path, parent string, text bool)
	walk = func(value any, path *field.Path, parent string, text bool) {
		switch value := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				if key != "valuesObject" { // a chart's values have the chart's types
					walk(value[key], path.Child(key), key, holdsText(parent, key))
				}
			}
		case []any:
			for i, item := range value {
				walk(item, path.Index(i), parent, text)
			}
		case bool, int64, float64:
			if text && len(problems) < maxProblems {
				node, _ := locate(o.node, path.String())
				problems = append(problems, Problem{path.String(),
					fmt.Sprintf("YAML reads the unquoted %s as %s; write %q", node.Value, describe(value), node.Value)})
			}
		}
	}
	var root any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, &root); err != nil {
		return []Problem{{Message: err.Error()}}
	}
	walk(root, nil, "", false)
	return problems
}

func holdsText(parent, key string) bool {
	switch parent {
	case "labels", "annotations", "matchLabels", "commonLabels", "commonAnnotations":
		return true
	case "matchExpressions":
		return key == "values"
	case "parameters", "env":
		return key == "value"
	}
	return key == "targetRevision"
}

func describe(value any) string {
	if _, ok := value.(bool); ok {
		return fmt.Sprint("the boolean ", value)
	}
	return fmt.Sprint("the number ", value)
}
