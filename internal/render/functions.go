package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"towline.io/towline/internal/templatelimit"
)

// function takes from min to max arguments. One whose result can be many times their size must check before it builds it.
type function struct {
	min, max int
	run      func(args []any) (any, error)
}

const many = templatelimit.Arguments

// functions have the names and argument order of text/template, Sprig and ApplicationSet.
var functions = map[string]function{
	// The evaluator returns early from these two, so only their last argument can be left to give.
	"and": {1, many, lastArgument},
	"or":  {1, many, lastArgument},
	"not": unary(func(v any) (any, error) { return !truthy(v), nil }),
	"eq":  {2, many, equalsAny},
	"ne":  comparison(func(order int) bool { return order != 0 }),
	"lt":  comparison(func(order int) bool { return order < 0 }),
	"le":  comparison(func(order int) bool { return order <= 0 }),
	"gt":  comparison(func(order int) bool { return order > 0 }),
	"ge":  comparison(func(order int) bool { return order >= 0 }),

	"index":   {2, many, index},
	"dig":     {3, many, dig},
	"hasKey":  binary(func(d dict, key string) (any, error) { _, ok := d.entries[key]; return ok, nil }),
	"default": binary(func(fallback, v any) (any, error) { return choose(truthy(v), v, fallback), nil }),
	"empty":   unary(func(v any) (any, error) { return !truthy(v), nil }),
	"ternary": ternary(func(yes, no any, condition bool) (any, error) { return choose(condition, yes, no), nil }),
	"len":     unary(func(v any) (any, error) { return length(v) }),

	"lower":      transform(strings.ToLower),
	"upper":      transform(strings.ToUpper),
	"trim":       transform(strings.TrimSpace),
	"normalize":  transform(normalize),
	"trimAll":    binary(trimAll),
	"trimPrefix": subjectLast(strings.TrimPrefix),
	"trimSuffix": subjectLast(strings.TrimSuffix),
	"contains":   subjectLast(strings.Contains),
	"hasPrefix":  subjectLast(strings.HasPrefix),
	"hasSuffix":  subjectLast(strings.HasSuffix),
	"replace":    ternary(replace),
	"trunc":      binary(trunc),
	"printf":     {1, many, printf},
	"print":      {1, many, sprint},
	"quote":      unary(func(v any) (any, error) { s, err := printable(v); return strconv.Quote(s), err }),
	"toString":   unary(func(v any) (any, error) { return printable(v) }),
	"toJson":     unary(func(v any) (any, error) { out, err := json.Marshal(v); return string(out), err }),
	"atoi":       unary(atoi),

	"list":      {0, many, list},
	"splitList": subjectLast(strings.Split),
	"join":      binary(join),
	"has":       binary(func(item string, l []string) (any, error) { return slices.Contains(l, item), nil }),
	"first":     unary(func(l []string) (any, error) { return element(l, 0) }),
	"last":      unary(func(l []string) (any, error) { return element(l, len(l)-1) }),
}

// accepts checks the number of arguments. Compile does this for every call, so run need not.
func (f function) accepts(n int) error {
	switch {
	case n >= f.min && n <= f.max:
		return nil
	case f.max == 1:
		return fmt.Errorf("takes 1 argument, not %d", n)
	case f.min == f.max:
		return fmt.Errorf("takes %d arguments, not %d", f.min, n)
	}
	return fmt.Errorf("takes %d to %d arguments, not %d", f.min, f.max, n)
}

func argument[T any](args []any, i int) (T, error) {
	value, ok := args[i].(T)
	if !ok {
		return value, fmt.Errorf("argument %d cannot be %s", i+1, describe(args[i]))
	}
	return value, nil
}

func unary[A any](f func(A) (any, error)) function {
	return function{1, 1, func(args []any) (any, error) {
		a, err := argument[A](args, 0)
		if err != nil {
			return nil, err
		}
		return f(a)
	}}
}

func binary[A, B any](f func(A, B) (any, error)) function {
	return function{2, 2, func(args []any) (any, error) {
		b, err := argument[B](args, 1)
		if err != nil {
			return nil, err
		}
		return unary(func(a A) (any, error) { return f(a, b) }).run(args)
	}}
}

func ternary[A, B, C any](f func(A, B, C) (any, error)) function {
	return function{3, 3, func(args []any) (any, error) {
		c, err := argument[C](args, 2)
		if err != nil {
			return nil, err
		}
		return binary(func(a A, b B) (any, error) { return f(a, b, c) }).run(args)
	}}
}

func transform(f func(string) string) function {
	return unary(func(s string) (any, error) { return f(s), nil })
}

// subjectLast adapts a function of package strings to a pipeline.
func subjectLast[T any](f func(subject, other string) T) function {
	return binary(func(other, subject string) (any, error) { return f(subject, other), nil })
}

func comparison(holds func(order int) bool) function {
	return binary(func(a, b any) (any, error) {
		order, err := compare(a, b)
		return holds(order), err
	})
}

func choose(condition bool, yes, no any) any {
	if condition {
		return yes
	}
	return no
}

func lastArgument(args []any) (any, error) { return args[len(args)-1], nil }

func equalsAny(args []any) (any, error) {
	for _, other := range args[1:] {
		if order, err := compare(args[0], other); err != nil || order == 0 {
			return true, err
		}
	}
	return false, nil
}

func index(args []any) (value any, err error) {
	value = args[0]
	for _, key := range args[1:] {
		if value, err = element(value, key); err != nil {
			return nil, err
		}
	}
	return value, nil
}

// dig takes keys, a default and a map.
func dig(args []any) (value any, err error) {
	last := len(args) - 1
	value = args[last]
	for _, key := range args[:last-1] {
		if value, err = element(value, key); err != nil {
			return nil, err
		}
		if _, absent := value.(missing); absent {
			return args[last-1], nil
		}
	}
	return value, nil
}

// normalize makes a DNS name, as ApplicationSet's function of that name does.
func normalize(s string) string {
	s = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '.' {
			return r
		}
		return '-'
	}, strings.ToLower(s))
	return strings.Trim(s[:min(len(s), 253)], "-.")
}

func trimAll(cutset, s string) (any, error) {
	if len(cutset) > many { // strings.Trim scans the set for each character
		return nil, fmt.Errorf("the characters to trim are over the limit of %d bytes", many)
	}
	return strings.Trim(s, cutset), nil
}

func replace(old, with, s string) (any, error) {
	if len(s)+strings.Count(s, old)*(len(with)-len(old)) > maxSize {
		return nil, errValueSize
	}
	return strings.ReplaceAll(s, old, with), nil
}

// trunc keeps the first n bytes, or the last if n is negative.
func trunc(n int, s string) (any, error) {
	if n < 0 {
		return s[max(0, len(s)+n):], nil
	}
	return s[:min(n, len(s))], nil
}

var (
	boundedFormat = regexp.MustCompile(`^([^%]|%[-+ 0]?[0-9]{0,2}(\.[0-9]{1,2})?[sqvdxt]|%%)*$`)
	formatVerb    = regexp.MustCompile(`%[^a-z%]*[a-z%]`)
)

// printf refuses what fmt would write into the result as "%!d(string=3)".
func printf(args []any) (any, error) {
	format, err := argument[string](args, 0)
	if err != nil {
		return nil, err
	}
	if !boundedFormat.MatchString(format) {
		return nil, errors.New("a format is limited to %s, %q, %v, %d, %x and %t, with widths up to 99")
	}
	verbs := slices.DeleteFunc(formatVerb.FindAllString(format, -1), func(verb string) bool { return verb == "%%" })
	if len(verbs) != len(args)-1 {
		return nil, fmt.Errorf("the format takes %d values, not %d", len(verbs), len(args)-1)
	}
	for i, verb := range verbs {
		if !strings.Contains(verbsFor(args[i+1]), verb[len(verb)-1:]) {
			return nil, fmt.Errorf("%s cannot format %s", verb, describe(args[i+1]))
		}
	}
	return fmt.Sprintf(format, args[1:]...), nil
}

func verbsFor(value any) string {
	switch value.(type) {
	case string:
		return "sqvx"
	case int:
		return "dvx"
	case bool:
		return "tv"
	}
	return ""
}

func sprint(args []any) (any, error) {
	if _, err := list(args); err != nil {
		return nil, err
	}
	return fmt.Sprint(args...), nil
}

func atoi(s string) (any, error) {
	n, err := strconv.Atoi(s)
	if err != nil {
		return nil, fmt.Errorf("%q is not an integer", clip(s))
	}
	return n, nil
}

func list(args []any) (_ any, err error) {
	items := make([]string, len(args))
	for i, arg := range args {
		if items[i], err = printable(arg); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func join(separator string, items []string) (any, error) {
	if (len(items)-1)*len(separator) > maxSize {
		return nil, errValueSize
	}
	return strings.Join(items, separator), nil
}
