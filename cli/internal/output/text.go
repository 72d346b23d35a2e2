// Package output writes to a terminal. Clusters choose much of the text, so none of it passes with its control characters.
package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Clean makes text one line that can neither move the cursor nor reorder what is around it.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case isControl(r):
			return -1
		}
		return r
	}, text)
}

// isControl includes three characters that YAML cannot hold as they are.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// Printer writes cleaned lines and tables. After a failed write it writes no more, and Err says why.
type Printer struct {
	w    io.Writer
	err  error
	last string
}

// NewPrinter returns a Printer that writes to w.
func NewPrinter(w io.Writer) *Printer { return &Printer{w: w} }

// Err is the first write error.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// Linef writes one line.
func (p *Printer) Linef(format string, args ...any) {
	p.write(strings.TrimRight(Clean(fmt.Sprintf(format, args...)), " ") + "\n")
}

// Progress writes lines, unless they are the same as last time.
func (p *Printer) Progress(lines ...string) {
	if all := strings.Join(lines, "\n"); all != p.last {
		p.last = all
		for _, line := range lines {
			p.Linef("%s", line)
		}
	}
}

// Table is rows under a header.
type Table struct {
	// Columns are always shown, and Wide follow them in wide output.
	Columns, Wide []string
	rows          [][]any
}

// Add appends a row, with a cell for each column and each wide column.
func (t *Table) Add(cells ...any) { t.rows = append(t.rows, cells) }

// Table writes t. An empty cell shows as "-", so that columns can be split on spaces.
func (p *Printer) Table(t Table, format Format) {
	header := t.Columns
	if format == Wide {
		header = slices.Concat(t.Columns, t.Wide)
	}
	var text strings.Builder
	text.WriteString(strings.Join(header, "\t") + "\n")
	cells := make([]string, len(header))
	for _, row := range t.rows {
		for i := range cells {
			cells[i] = cmp.Or(Clean(fmt.Sprint(row[i])), "-")
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	_, _ = io.WriteString(w, text.String()) // a Builder cannot fail
	_ = w.Flush()
	p.write(aligned.String())
}

// Age is the time since then, as kubectl writes it, or empty if then is not known.
func Age(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(0, now.Sub(then)))
}

// Count writes "1 cluster" or "2 clusters".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Abridge lists names, but only so many unless the output is wide.
func Abridge(names []string, shown int, format Format) string {
	if len(names) <= shown || format == Wide {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// YesNo writes a cell that is true or false.
func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
