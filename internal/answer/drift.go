package answer

// Drift is why an app is OutOfSync on one cluster. An app that is Synced has no findings.
type Drift struct {
	Findings []DriftFinding `json:"findings,omitempty"`
	// Note says what the findings leave out.
	Note string `json:"note,omitempty"`
}

// DriftCause is why a resource differs from Git. A client must tolerate others.
type DriftCause string

// The causes.
const (
	DriftUnknown       DriftCause = "Unknown"
	DriftNotSynced     DriftCause = "NotSynced"
	DriftEdited        DriftCause = "Edited"
	DriftController    DriftCause = "Controller"
	DriftWebhook       DriftCause = "Webhook"
	DriftNormalized    DriftCause = "Normalized"
	DriftReordered     DriftCause = "Reordered"
	DriftRandom        DriftCause = "Random"
	DriftAggregated    DriftCause = "Aggregated"
	DriftNotInSchema   DriftCause = "NotInSchema"
	DriftEmpty         DriftCause = "Empty"
	DriftLeftover      DriftCause = "Leftover"
	DriftTrackingLabel DriftCause = "TrackingLabel"
	DriftShared        DriftCause = "Shared"
	DriftCrossplane    DriftCause = "Crossplane"
)

// DriftFinding is one field, or one whole resource, that differs from Git.
type DriftFinding struct {
	Resource Resource   `json:"resource"`
	Field    string     `json:"field,omitempty"`
	Cause    DriftCause `json:"cause"`
	// Manager is the field manager that wrote the live value, unless that is Argo CD.
	Manager string `json:"manager,omitempty"`
	// Git and Live are short JSON or "(hidden)", and empty for a value that is absent, random or a Secret's.
	Git  string `json:"git,omitempty"`
	Live string `json:"live,omitempty"`
	// Order lists the positions in Git, from 1, of a reordered list's items as the cluster has them.
	Order []int     `json:"order,omitempty"`
	Rule  DriftRule `json:"rule,omitzero"`
}

// DriftRule makes Argo CD accept a difference. It is zero where the difference should be mended, not hidden.
type DriftRule struct {
	JSONPointer          string `json:"jsonPointer,omitempty"`
	JQPathExpression     string `json:"jqPathExpression,omitempty"`
	ManagedFieldsManager string `json:"managedFieldsManager,omitempty"`
	// Respect says that a sync must leave the live value alone, too.
	Respect bool `json:"respect,omitempty"`
	// Freezes says that a sync which does so would keep the whole list around the field, as it does with a list that it cannot merge.
	Freezes bool `json:"freezes,omitempty"`

	// KnownField is to be compared as a KnownType.
	KnownField string `json:"knownField,omitempty"`
	KnownType  string `json:"knownType,omitempty"`
}
