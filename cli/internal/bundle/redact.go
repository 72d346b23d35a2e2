package bundle

import (
	"regexp"
	"slices"
	"strings"

	"towline.io/towline/internal/redact"
)

const redacted = "REDACTED"

// keep returns a value with only the allowed paths left, so that a field that nobody thought of stays out.
// A path goes through lists, and one that ends in "/" allows every key that begins so.
func keep(value any, path string, allowed []string) any {
	whole := slices.ContainsFunc(allowed, func(a string) bool {
		return path == a || strings.HasPrefix(path, a+".") || strings.HasSuffix(a, "/") && strings.HasPrefix(path, a)
	})
	onTheWay := path == "" || slices.ContainsFunc(allowed, func(a string) bool { return strings.HasPrefix(a, path+".") })
	if !whole && !onTheWay {
		return redacted
	}
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, field := range value {
			kept[key] = keep(field, strings.TrimPrefix(path+"."+key, "."), allowed)
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = keep(item, path, allowed)
		}
		return kept
	case string:
		if whole {
			return scrub(value)
		}
	default:
		if whole {
			return value
		}
	}
	return redacted
}

// credentials are the forms that one takes in a URL, a message or a line of a log.
var credentials = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`), redacted},
	{regexp.MustCompile(`(://)\S*@`), "${1}" + redacted + "@"},
	{regexp.MustCompile(`(://[^\s?"']*\?)[^\s"']+`), "${1}" + redacted},
	{regexp.MustCompile(`(?i)\b(Bearer|Basic|Authorization: token) [\w.~+/=-]+`), "$1 " + redacted},
	{regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`), redacted},
	{regexp.MustCompile(`(?i)((?:password|passwd|token|secret|(?:api|access|private)[_-]?key)[\w-]*(?:=|(?:\\?")?:[ \t]*))(?:'[^'\n]*'|\\?"(?:[^"\\]|\\[^"])*\\?"|[^\s"]+)`), "${1}" + redacted},
}

func scrub(text string) string {
	for _, c := range credentials {
		text = c.pattern.ReplaceAllString(text, c.with)
	}
	return redact.Logins(text, redacted+"@")
}
