package rollout

// The reasons of conditions that the hub itself acts on. Users know them too, so their values never change.
const (
	ReasonLedgerUnreadable = "LedgerUnreadable"
	ReasonLedgerTooLarge   = "LedgerTooLarge"
	ReasonInvalidRollout   = "InvalidRollout"
	ReasonTooManyClusters  = "TooManyClusters"
	reasonInvalidTemplate  = "InvalidTemplate"
	reasonQueued           = "Queued"
)
