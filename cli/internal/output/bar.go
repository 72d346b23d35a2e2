package output

import "strings"

// Part is a share of a bar.
type Part struct {
	Mark  rune
	Count int32
}

// Bar draws parts in proportion. Each that is not empty gets a cell, so that one failure among thousands shows.
func Bar(width int, parts ...Part) string {
	total, spare := 0, width
	for _, p := range parts {
		if p.Count > 0 {
			total, spare = total+int(p.Count), spare-1
		}
	}
	if total == 0 {
		return strings.Repeat(" ", width)
	}
	var bar strings.Builder
	sum, given := 0, 0
	for _, p := range parts {
		if p.Count > 0 {
			sum += int(p.Count)
			due := (max(spare, 0)*sum + total/2) / total
			bar.WriteString(strings.Repeat(string(p.Mark), 1+due-given))
			given = due
		}
	}
	return bar.String()
}
