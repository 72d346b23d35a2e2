package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/internal/templatelimit"
)

// kind is the type of an expression. Towline's functions are stricter than Sprig's, so a call is converted only with
// arguments for which the two agree.
type kind string

const (
	kindString  kind = "a string"
	kindInteger kind = "an integer"
	kindBoolean kind = "a boolean"
	kindList    kind = "a list"

	// These stand only in signatures.
	kindAny   kind = "anything"
	kindAlike kind = "a string, an integer or a boolean" // the same one throughout a call
)

const maxArguments = templatelimit.Arguments

type signature struct {
	names    string
	args     []kind
	variadic bool // the last argument may repeat
	result   kind
}

var signatures = []signature{
	{"and or", []kind{kindAlike}, true, kindAlike},
	{"not empty", []kind{kindAny}, false, kindBoolean},
	{"eq", []kind{kindAlike, kindAlike}, true, kindBoolean},
	{"ne lt le gt ge", []kind{kindAlike, kindAlike}, false, kindBoolean},
	{"default", []kind{kindAlike, kindAlike}, false, kindAlike},
	{"ternary", []kind{kindAlike, kindAlike, kindBoolean}, false, kindAlike},
	{"lower upper trim normalize", []kind{kindString}, false, kindString},
	{"trimPrefix trimSuffix", []kind{kindString, kindString}, false, kindString},
	{"contains hasPrefix hasSuffix", []kind{kindString, kindString}, false, kindBoolean},
	{"replace", []kind{kindString, kindString, kindString}, false, kindString},
	{"trunc", []kind{kindInteger, kindString}, false, kindString},
	{"quote toString", []kind{kindAlike}, false, kindString},
	{"toJson", []kind{kindAny}, false, kindString},
	{"print printf", []kind{kindString}, true, kindString},
	{"list", []kind{kindString}, true, kindList},
	{"splitList", []kind{kindString, kindString}, false, kindList},
	{"join", []kind{kindString, kindList}, false, kindString},
	{"has", []kind{kindString, kindList}, false, kindBoolean},
	{"first last", []kind{kindList}, false, kindString},
	{"index", []kind{kindList, kindInteger}, false, kindString},
}

// resultOf checks a call. An argument with no kind has been refused already, and passes.
func resultOf(name string, args []expression) (kind, error) {
	at := slices.IndexFunc(signatures, func(s signature) bool { return slices.Contains(strings.Fields(s.names), name) })
	if at < 0 {
		return "", errors.New("cannot be converted; docs/convert.md lists those that can")
	}
	s := signatures[at]
	if n := len(args); n < len(s.args) || n > len(s.args) && !s.variadic || n > maxArguments {
		return "", fmt.Errorf("cannot be converted with %d arguments", n)
	}
	alike := kindAlike
	for i, arg := range args {
		want := s.args[min(i, len(s.args)-1)]
		if want == kindAlike {
			if alike == kindAlike && arg.kind != kindList {
				alike = arg.kind
			}
			want = alike
		}
		if arg.kind != "" && want != "" && want != kindAny && arg.kind != want {
			return "", fmt.Errorf("argument %d is %s, and must be %s", i+1, arg.kind, want)
		}
	}
	if name == "printf" && !plainFormat(args[0].constant, len(args)-1) {
		return "", errors.New("needs a literal format, with a %s for each value and no other verb")
	}
	if s.result == kindAlike {
		return alike, nil
	}
	return s.result, nil
}

func plainFormat(format *string, values int) bool {
	if format == nil {
		return false
	}
	verbs := strings.ReplaceAll(*format, "%%", "")
	return strings.Count(verbs, "%") == values && strings.Count(verbs, "%s") == values
}
