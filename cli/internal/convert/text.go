package convert

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const clusterName = ".cluster.name"

// translate rewrites one string of an ApplicationSet's template as one of Towline's that renders alike.
func (c *converter) translate(source string, path *field.Path) string {
	var out text
	switch {
	case len(source) > maxTemplate:
		c.refuse(path, overSize, maxTemplate>>10)
	case tooManyDollars(source): // the parser takes time in the square of the variables
		c.refuse(path, overDollars, maxDollars)
	case c.set.Spec.GoTemplate:
		goText{converter: c, path: path, out: &out}.translate(source)
	default:
		c.translateTags(source, path, &out)
	}
	result := out.String()
	if tooManyDollars(result) {
		c.refuse(path, overDollars, maxDollars)
	}
	return result
}

const overDollars = `a templated value is over the limit of %d "$"; move the text into Git`

func tooManyDollars(s string) bool {
	return strings.Contains(s, "{{") && strings.Count(s, "$") > maxDollars
}

var (
	anyTag       = regexp.MustCompile(`\{\{.*\}\}`)
	parameterTag = regexp.MustCompile(`^[A-Za-z][\w./\[\]-]*$`)
	loneTag      = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)
	loneAction   = regexp.MustCompile(`^\{\{(?:-\s)?\s*\$?\.(\w+)\s*(?:\s-)?\}\}$`)
)

// isParameter reports whether source is one of the named parameters, and nothing more.
func (c *converter) isParameter(source string, names ...string) bool {
	pattern := loneTag
	if c.set.Spec.GoTemplate {
		pattern = loneAction
	}
	match := pattern.FindStringSubmatch(source)
	return match != nil && slices.Contains(names, match[1])
}

// translateTags handles the default syntax, in which Argo CD leaves as text whatever is not a parameter.
func (c *converter) translateTags(source string, path *field.Path, out *text) {
	if !anyTag.MatchString(source) {
		out.literal(source)
		return
	}
	for {
		before, rest, found := strings.Cut(source, "{{")
		if out.literal(before); !found {
			return
		}
		var tag string
		if tag, source, found = strings.Cut(rest, "}}"); !found {
			c.refuse(path, "a {{ is not closed, which Argo CD refuses too")
			return
		}
		name := strings.TrimSpace(tag)
		key, isValue := strings.CutPrefix(name, "values.")
		switch {
		case name == "name" || name == "clusterName":
			out.action(clusterName)
		case isValue:
			out.literal(c.value(key, path))
		case parameterTag.MatchString(name) && name != "end" && name != "else": // those two are from a Helm template
			c.refuseParameter(name, path)
		default:
			c.note(path, "braces that hold no parameter stay text, as they do now; goTemplate is off")
			out.literal("{{" + tag + "}}")
		}
	}
}

// value gives one of the generator's values, which Argo CD does not template.
func (c *converter) value(key string, path *field.Path) string {
	value, ok := c.values[key]
	if !ok {
		c.refuse(path, "the generator has no value %.80q", key)
	}
	if c.substituted += len(value); c.substituted > maxTemplate {
		return "" // the template is refused, so it need not grow
	}
	return value
}

func (c *converter) refuseParameter(name string, path *field.Path) {
	if name == "server" {
		c.refuse(path, "the parameter server can only be the destination, since Towline has no address for a cluster")
		return
	}
	c.refuse(path, "unknown parameter %.80q: only name, clusterName and values.KEY can be converted; if it is meant as text, put it in the generator's values", name)
}

// text builds a template. Literals are escaped only once joined, since two that are harmless apart can form a "{{".
type text struct{ done, pending strings.Builder }

func (t *text) literal(s string) { t.pending.WriteString(s) }

func (t *text) action(s string) {
	before := escape(t.pending.String())
	if rest, touches := strings.CutSuffix(before, "{"); touches {
		before = rest + `{{ "{" }}`
	}
	t.pending.Reset()
	t.done.WriteString(before + "{{ " + s + " }}")
}

func (t *text) String() string { return t.done.String() + escape(t.pending.String()) }

func escape(s string) string { return strings.ReplaceAll(s, "{{", `{{ "{{" }}`) }
