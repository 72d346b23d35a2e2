package main

import (
	"fmt"
	"strings"
)

// page is Markdown in the making.
type page struct{ strings.Builder }

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `<`, `\<`)

// prose puts a comment on one line, where nothing in it is taken for emphasis or HTML.
func prose(comment string) string { return escaper.Replace(strings.Join(strings.Fields(comment), " ")) }

func code(text string) string { return "`" + text + "`" }

func (p *page) start(title, source, introduction string) {
	fmt.Fprintf(p, "<!-- Generated from %s by `make generate`. DO NOT EDIT. -->\n# %s\n\n%s\n", source, title, introduction)
}

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	p.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}
