package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// Format is the value of --output. The zero value is the usual text.
type Format string

// The formats.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }

// Type names the value in help.
func (*Format) Type() string { return "format" }

// Set parses the flag.
func (f *Format) Set(value string) error {
	switch *f = Format(value); *f {
	case Wide, JSON, YAML:
		return nil
	}
	return errors.New("use json, yaml or wide")
}

// Structured reports whether the output is for a program.
func (f *Format) Structured() bool { return *f == JSON || *f == YAML }

// Object writes value as JSON or YAML. Control characters are escaped, not removed, so a program reads what is stored.
func (p *Printer) Object(value any, format Format) error {
	raw, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return err
	}
	text := string(raw) + "\n"
	if format == YAML {
		text, err = toYAML(text)
	}
	if err == nil {
		p.write(escapeControls(text))
	}
	return err
}

// toYAML leaves bidirectional controls only in double-quoted strings, where they can be escaped. The encoder takes
// them for printable, so each gets a NUL in front, which forces the quotes and is then taken out.
func toYAML(jsonText string) (string, error) {
	out, err := yaml.JSONToYAML([]byte(escapeControls(bidi.ReplaceAllString(jsonText, `\u0000$0`))))
	return markedBidi.ReplaceAllString(string(out), "$1"), err
}

var (
	bidi       = regexp.MustCompile(`[\x{061c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
	markedBidi = regexp.MustCompile(`\\0(` + bidi.String() + `)`)
)

// escapeControls covers those that the encoders leave as they are, such as the one-character form of "ESC [".
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
