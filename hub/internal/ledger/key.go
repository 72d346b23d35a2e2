package ledger

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
)

// MaxKeyBytes is the bound on a key in FleetCluster's status.apps.
const MaxKeyBytes = 320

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

// ParseApp reads an app's name as the wire and FleetCluster spell it: namespace/name.
func ParseApp(app string) types.NamespacedName {
	namespace, name, _ := strings.Cut(app, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}
