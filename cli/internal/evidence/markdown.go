package evidence

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/answer"
)

// Markdown returns the report's lines.
func (r Report) Markdown() []string {
	lines := []string{
		"# Evidence for " + literal(r.Namespace+"/"+r.Name), "",
		fmt.Sprintf("Revision %d is proven on %d of the %s below. The app selects %d. Gathered at %s.",
			r.Revision, r.Proven, output.Count(len(r.Clusters), "cluster"), r.Selected, r.GatheredAt.Format(time.RFC3339)), "",
	}
	if r.Unsettled != "" {
		lines = append(lines, "**The release has not settled, and this revision may not be what the spec asks for:** "+literal(r.Unsettled), "")
	}
	lines = append(lines, header(append([]string{"Cluster", "Revision", "Verdict"}, answer.EvidenceLayers[:]...)...)...)
	for _, c := range r.Clusters {
		cells := []string{c.Name, "", string(c.Verdict)}
		if c.Revision != 0 {
			cells[1] = fmt.Sprint(c.Revision)
		}
		for i := range answer.EvidenceLayers {
			verdict := answer.Unproven
			if i < len(c.Layers) {
				verdict = c.Layers[i].Verdict
			}
			cells = append(cells, string(verdict))
		}
		lines = append(lines, row(cells...))
	}
	for _, c := range r.Clusters {
		lines = append(lines, "", "## "+literal(c.Name), "", literal(string(c.Verdict)+": "+c.Summary))
		if !c.SeenAt.IsZero() {
			lines = append(lines, "", fmt.Sprintf("Seen at %s, by the cluster's clock.", c.SeenAt.UTC().Format(time.RFC3339)))
		}
		for i, p := range c.Layers {
			lines = append(lines, "", fmt.Sprintf("### %d. %s", i+1, literal(p.Layer)), "", literal(string(p.Verdict)+": "+p.Summary))
			if len(p.Facts) > 0 {
				lines = append(append(lines, ""), header("Subject", "Fact", "Value")...)
			}
			for _, fact := range p.Facts {
				lines = append(lines, row(fact.Subject, fact.Name, fact.Value))
			}
		}
	}
	return lines
}

func header(names ...string) []string {
	return []string{"| " + strings.Join(names, " | ") + " |", strings.Repeat("|---", len(names)) + "|"}
}

// A table is split into cells before code spans are read. Renderers disagree on a pipe after two backslashes.
var pipes = strings.NewReplacer(`\|`, `\ \|`, "|", `\|`)

func row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + pipes.Replace(literal(cell)) + " |"
	}
	return line
}

// literal puts text in a code span. Backslashes would not do: renderers link a bare URL, an address or an @name anyway.
func literal(text string) string {
	text = cmp.Or(strings.TrimSpace(output.Clean(text)), "-")
	// With no backquote left in it, nothing can end the span.
	return "`" + strings.ReplaceAll(text, "`", "'") + "`"
}
