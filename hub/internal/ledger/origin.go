package ledger

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
)

// Origin is what the ledger of an Application on the hub remembers of it. The ApplicationSet controller would strip
// a note that was left on the Application itself.
type Origin struct {
	// Cluster is where the Application is delivered. It is empty while the Application is gone or left alone.
	Cluster string `json:"cluster,omitempty"`
	// Current is true if that cluster's order is the Application as it was last seen.
	Current bool `json:"current,omitempty"`
	// Set names the ApplicationSet that owns it, if one does.
	Set    string                 `json:"set,omitempty"`
	Limits v1alpha1.RemovalLimits `json:"limits,omitzero"`
	// Cascade is whether it has Argo CD's resources finalizer, or had when Deleted was set.
	Cascade bool `json:"cascade,omitempty"`
	Deleted bool `json:"deleted,omitempty"`
	// Restored is set from a restore of the ledger until the Application is delivered again.
	Restored bool `json:"restored,omitempty"`
	// Absent has, for each member that is no longer the target, since when, in Unix milliseconds. It is replaced, not changed.
	Absent map[string]int64 `json:"absent,omitempty"`
	// Asked identifies the request that the ledger's command stands for, until that is taken off the Application.
	Asked string `json:"asked,omitempty"`
	// Ended is when that command was seen to have ended, in Unix milliseconds.
	Ended int64 `json:"ended,omitempty"`
}

var prefixes = map[string]string{
	v1alpha1.KindApplication:    v1alpha1.ApplicationPrefix,
	v1alpha1.KindApplicationSet: "applicationset:",
	v1alpha1.KindNamespace:      "namespace:",
}

// Key returns the name under which a store and the wire know the ledger of an object. The kind of a FleetApplication is "".
func Key(kind string, object types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Namespace, Name: prefixes[kind] + object.Name}
}

// Subject undoes Key.
func Subject(key types.NamespacedName) (kind string, object types.NamespacedName) {
	for kind, prefix := range prefixes {
		if name, ok := strings.CutPrefix(key.Name, prefix); ok {
			return kind, types.NamespacedName{Namespace: key.Namespace, Name: name}
		}
	}
	return "", key
}

// ObjectName names a ledger's FleetRollout. A namespace's name has no dot, so a FleetApplication's is unambiguous,
// and no other has a dot.
func ObjectName(key types.NamespacedName) string {
	kind, object := Subject(key)
	if kind == "" {
		return key.Namespace + "." + key.Name
	}
	sum := sha256.Sum256([]byte(key.String()))
	return fmt.Sprintf("%s-%.128s-%x", strings.ToLower(kind), strings.ReplaceAll(object.Name, ".", "-"), sum[:8])
}
