// Package check finds faults before they bite: in files, on the hub, and ahead of an upgrade. It changes nothing.
package check

import (
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/internal/answer"
)

const (
	fault   = answer.SeverityError
	warning = answer.SeverityWarning
	unknown = answer.SeverityUnknown
)

// Report is what was looked at, and what was found.
type Report struct {
	Checked  []string         `json:"checked"`
	Findings []answer.Finding `json:"findings"`
}

func newReport() *Report { return &Report{Checked: []string{}, Findings: []answer.Finding{}} }

// Count is how many findings have a severity.
func (r *Report) Count(severity answer.Severity) int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(f answer.Finding) bool { return f.Severity != severity }))
}

// note records a finding about one object. Rules that take one serve both files and the hub.
type note func(severity answer.Severity, rule, field, format string, args ...any)

func (r *Report) about(kind, namespace, name string) note {
	if namespace != "" {
		name = namespace + "/" + name
	}
	if kind != "" {
		name = strings.TrimSpace(kind + " " + name)
	}
	return func(severity answer.Severity, rule, field, format string, args ...any) {
		r.Findings = append(r.Findings, answer.Finding{Severity: severity, Rule: rule, Object: name, Field: field, Message: fmt.Sprintf(format, args...)})
	}
}
