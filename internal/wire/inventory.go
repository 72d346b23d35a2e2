package wire

import "strings"

// The limits of an inventory, which also has at most MaxApps entries.
const (
	// MaxApplicationBytes is the size of a whole Application on the wire.
	MaxApplicationBytes = 128 << 10
	// MaxWanted is how many whole Applications the hub asks of one cluster at a time.
	MaxWanted = 8
	// MaxProjects is how many AppProjects are reported, and MaxPatterns how many items of each of their lists.
	MaxProjects = 20
	MaxPatterns = 8
	// MaxNoteBytes is the longest pattern, and the longest message of an entry or a resource.
	MaxNoteBytes = 256
	// MaxWordBytes is the longest state or phase, and MaxRevisionBytes the longest revision.
	MaxWordBytes     = 32
	MaxRevisionBytes = 80
	// MaxNameBytes is the longest name in Kubernetes.
	MaxNameBytes = 253
)

// The lengths of the lists in an Application's status.
const (
	MaxConditions = 16
	MaxHistory    = 10
	MaxImages     = 64
)

// HubApplication returns the name of the Application on the hub that an order's app stands for, if it is one.
func HubApplication(app string) (name string, ok bool) {
	_, name, ok = strings.Cut(app, "/application:")
	return name, ok
}
