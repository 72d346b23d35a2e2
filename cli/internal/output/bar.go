package output

import "strings"

// Part is a share of a bar.
type Part struct {
	Mark  rune
	Count int32
}

// Bar draws parts in proportion. Each that is not empty gets a cell, so that one failure among thousands shows.
func Bar(width int, parts ...Part) string {
	cells, total, spare := make([]int, len(parts)), 0, width
	for i, p := range parts {
		if p.Count > 0 {
			cells[i], total, spare = 1, total+int(p.Count), spare-1
		}
	}
	if total == 0 {
		return strings.Repeat(" ", width)
	}
	owed := func(i int) int { return int(parts[i].Count)*width - cells[i]*total }
	for range spare {
		most := 0
		for i := range parts {
			if owed(i) > owed(most) {
				most = i
			}
		}
		cells[most]++
	}
	var bar strings.Builder
	for i, p := range parts {
		bar.WriteString(strings.Repeat(string(p.Mark), cells[i]))
	}
	return bar.String()
}
