package output

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

// Size gives a terminal's columns and rows. Both are zero for anything else.
type Size func() (columns, rows int)

// SizeOf measures w on each call, since a window can be resized.
func SizeOf(w io.Writer) Size {
	return func() (columns, rows int) {
		if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
			columns, rows, _ = term.GetSize(int(file.Fd())) // it fails for what is not a terminal
		}
		return max(columns, 0), max(rows, 0)
	}
}

// Live shows lines that change. On a terminal it redraws them; elsewhere it writes those that are new.
type Live struct {
	p     *Printer
	size  Size
	lines []string
	drawn int // rows
}

// Live returns a display. Nothing else may write to the terminal until it is cleared.
func (p *Printer) Live(size Size) *Live { return &Live{p: p, size: size} }

// Show replaces what is shown.
func (l *Live) Show(lines ...string) {
	if slices.Equal(lines, l.lines) {
		return
	}
	if columns, rows := l.size(); columns > 0 && rows > 0 {
		l.redraw(lines, columns, rows)
	} else {
		for _, line := range lines {
			if !slices.Contains(l.lines, line) {
				l.p.Linef("%s", line)
			}
		}
	}
	l.lines = lines
}

// Clear takes the display off a terminal.
func (l *Live) Clear() { l.Show() }

// redraw folds lines itself, with the terminal's own folding off, so that it knows how far up to go next time.
func (l *Live) redraw(lines []string, columns, rows int) {
	var folded []string
	for _, line := range lines {
		for row := range slices.Chunk([]rune(Clean(line)), columns) {
			folded = append(folded, string(row)+"\n")
		}
	}
	folded = folded[:min(len(folded), rows-1)] // what scrolls away cannot be erased
	erase := ""
	if l.drawn > 0 {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", l.drawn)
	}
	l.p.write(erase + "\x1b[?7l" + strings.Join(folded, "") + "\x1b[?7h")
	l.drawn = len(folded)
}
