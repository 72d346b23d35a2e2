package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Report is the result of a run.
type Report struct {
	Machine Machine  `json:"machine"`
	Apps    int      `json:"apps"`
	Edits   int      `json:"edits"`
	Figures []Figure `json:"figures"`
}

// Machine is what a run had to work with.
type Machine struct {
	Platform string `json:"platform"`
	Cores    int    `json:"cores"`
	// Load is the one-minute load average before the first lab started.
	Load float64 `json:"load"`
}

// Figure is one measured number. Lower is better.
type Figure struct {
	// Name is for programs, and Title for people.
	Name  string  `json:"name"`
	Title string  `json:"title"`
	Unit  string  `json:"unit"`
	Value float64 `json:"value"`
	// Floor is the same work without Towline, in the same run. Ratio is Value over Floor.
	Floor *float64 `json:"floor,omitempty"`
	Ratio *float64 `json:"ratio,omitempty"`
	// Peer is the same work through ManifestWorks and OCM's work agent.
	Peer *float64 `json:"manifestWork,omitempty"`
	// Target is the most that Value should be.
	Target *float64 `json:"target,omitempty"`
	Met    *bool    `json:"met,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

func (f Figure) beside(floor float64) Figure {
	f.Floor, f.Ratio = &floor, new(f.Value/floor)
	return f
}

func (f Figure) atMost(target float64) Figure {
	f.Target, f.Met = &target, new(f.Value <= target)
	return f
}

// within sets the target to a multiple of the floor.
func (f Figure) within(times float64) Figure { return f.atMost(times * *f.Floor) }

// summary is for progress, so that a run which fails later has still told what it found.
func (f Figure) summary() string {
	if f.Peer != nil {
		return fmt.Sprintf("%s through ManifestWorks: %s", f.Name, amount(f.Peer, ""))
	}
	line := fmt.Sprintf("%s: %s, floor %s", f.Name, amount(&f.Value, " "+f.Unit), amount(f.Floor, ""))
	return strings.Join(append([]string{line}, f.Notes...), "; ")
}

// add appends figures. One that has a Peer and the name of an earlier figure only gives that figure its Peer.
func (r *Report) add(figures []Figure) {
	for _, f := range figures {
		i := slices.IndexFunc(r.Figures, func(earlier Figure) bool { return earlier.Name == f.Name })
		if f.Peer == nil {
			r.Figures = append(r.Figures, f)
		} else if i >= 0 {
			r.Figures[i].Peer = f.Peer
			r.Figures[i].Notes = append(r.Figures[i].Notes, f.Notes...)
		}
	}
}

func newReport(o Options) (*Report, error) {
	machine := Machine{Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU()}
	load, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return nil, fmt.Errorf("the benchmarks need Linux: %w", err)
	}
	_, err = fmt.Sscan(string(load), &machine.Load)
	return &Report{Machine: machine, Apps: o.Apps, Edits: o.Edits}, err
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteTable writes the report for people.
func (r *Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Machine: %s, %d cores, load %.2f at the start. Apps: %d. Edits: %d.\n\n",
		r.Machine.Platform, r.Machine.Cores, r.Machine.Load, r.Apps, r.Edits)
	fmt.Fprintln(table, "MEASUREMENT\tRESULT\tFLOOR\tRATIO\tMANIFESTWORK\tTARGET")
	var notes strings.Builder
	for _, f := range r.Figures {
		unit := " " + f.Unit
		target := amount(f.Target, unit)
		if f.Met != nil {
			target += map[bool]string{true: ": met", false: ": MISSED"}[*f.Met]
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", f.Title, amount(&f.Value, unit), amount(f.Floor, unit), amount(f.Ratio, "x"), amount(f.Peer, unit), target)
		if len(f.Notes) > 0 {
			fmt.Fprintf(&notes, "\n%s:\n  %s\n", f.Title, strings.Join(f.Notes, "\n  "))
		}
	}
	fmt.Fprint(table, &notes)
	return table.Flush()
}

func amount(value *float64, unit string) string {
	if value == nil {
		return "-"
	}
	return strconv.FormatFloat(math.Round(*value*10)/10, 'f', -1, 64) + unit
}
