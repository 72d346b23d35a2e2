package answer

// Severity is how much a Finding weighs.
type Severity string

// The severities.
const (
	// SeverityError does not work, or will stop working.
	SeverityError Severity = "error"
	// SeverityWarning works, but hardly as it was meant.
	SeverityWarning Severity = "warning"
	// SeverityUnknown could not be looked at.
	SeverityUnknown Severity = "unknown"
)

// Finding is one result of `towline check`.
type Finding struct {
	Severity Severity `json:"severity"`
	// Rule is a stable name, for scripts.
	Rule string `json:"rule"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Clusters are the spokes that have this finding. Without them or a file, it is about the hub.
	Clusters []string `json:"clusters,omitempty"`
	Object   string   `json:"object,omitempty"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
}

// Upgrade is what a release of OpenShift GitOps would break on one cluster.
type Upgrade struct {
	Release  string    `json:"release"`
	Findings []Finding `json:"findings"`
}
