package output

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain, größe, 東京":       "plain, größe, 東京",
		"\x1b[2Jcleared":         "[2Jcleared",
		"\x1b]0;title\a":         "]0;title",
		"\u009b31mred":           "31mred",
		"\x9b31mred":             "\ufffd31mred",
		"Failed\rHealthy":        "Failed Healthy",
		"a\nb\tc\u2028d":         "a b c d",
		"no\b\bok":               "nook",
		"\u202eyhtlaeH\u2066end": "yhtlaeHend",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTable(t *testing.T) {
	table := Table{Columns: []string{"NAME", "N"}, Wide: []string{"MESSAGE"}}
	table.Add("a", 1, "one\ttwo\nthree")
	table.Add("longer", 20, "")
	for format, want := range map[Format]string{
		"":   "NAME     N\na        1\nlonger   20\n",
		Wide: "NAME     N    MESSAGE\na        1    one two three\nlonger   20   -\n",
	} {
		var out strings.Builder
		NewPrinter(&out).Table(table, format)
		if out.String() != want {
			t.Errorf("format %q gives\n%swant\n%s", format, &out, want)
		}
	}
}

func TestWriteErrorIsKept(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	p := NewPrinter(w)
	p.Linef("lost")
	if !errors.Is(p.Err(), io.ErrClosedPipe) {
		t.Errorf("Err is %v", p.Err())
	}
}

// FuzzObject checks that structured output holds no control character, and still reads back as what was given.
func FuzzObject(f *testing.F) {
	for _, seed := range []string{"plain", "two\nlines\n", "\x1b[2J\u009b\x7f", "\ufeff\ufffe\uffff", "\x00\u202e", `\0` + "\u202e", `\u202e`, "a\n\u2066b", "🚢"} {
		f.Add(seed)
	}
	for r := range rune(0x3000) {
		if unicode.Is(unicode.Bidi_Control, r) {
			f.Add("a " + string(r) + " b")
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = "message: " + strings.ToValidUTF8(text, string(utf8.RuneError))
		for _, format := range []Format{JSON, YAML} {
			var out strings.Builder
			if err := NewPrinter(&out).Object([]string{text}, format); err != nil {
				t.Fatalf("%s: %v", format, err)
			}
			if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && isControl(r) }) {
				t.Errorf("%s has a control character: %q", format, &out)
			}
			var back []string
			if err := yaml.Unmarshal([]byte(out.String()), &back); err != nil || back[0] != text {
				t.Errorf("%s: %q reads back as %q, %v; want %q", format, &out, back, err, text)
			}
		}
	})
}
