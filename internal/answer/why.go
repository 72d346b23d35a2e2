package answer

// Why is the chain from an app to one cluster, up to the first link that does not hold.
type Why struct {
	Links []Link `json:"links"`
}

// Stop returns the link at which the chain ends early, or nil if it holds throughout.
func (w Why) Stop() *Link {
	for i, link := range w.Links {
		if link.Stops() {
			return &w.Links[i]
		}
	}
	return nil
}

// Link is one thing that must hold for a cluster to run an app.
type Link struct {
	Name    string    `json:"name"`
	State   LinkState `json:"state"`
	Message string    `json:"message,omitempty"`
	// Next is the step to take, and Run has the arguments of a towline command that helps with it.
	Next string   `json:"next,omitempty"`
	Run  []string `json:"run,omitempty"`
}

// Stops reports whether the links after this one are not looked at.
func (l Link) Stops() bool { return l.State != LinkOK && l.State != LinkUnknown }

// LinkState is how a link stands.
type LinkState string

// The states of a link.
const (
	// LinkOK is known to hold.
	LinkOK LinkState = "OK"
	// LinkUnknown is hidden by a later link.
	LinkUnknown LinkState = "Unknown"
	// LinkWaiting has not failed, and does not hold yet.
	LinkWaiting LinkState = "Waiting"
	// LinkBroken holds only once something is mended.
	LinkBroken LinkState = "Broken"
)
