package output

import (
	"encoding/json"
	"errors"
	"fmt"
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
	text := escapeControls(string(raw) + "\n")
	if format == YAML {
		if raw, err = yaml.JSONToYAML([]byte(text)); err != nil {
			return err
		}
		text = string(raw)
	}
	p.write(text)
	return nil
}

// escapeControls covers those that encoding/json leaves as they are, such as the one-character form of "ESC [".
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
