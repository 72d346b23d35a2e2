// Package condition sets status conditions in one way across the hub.
package condition

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/internal/wire"
)

// maxMessageBytes leaves room for a message that quotes a cluster's.
const maxMessageBytes = 2 * wire.MaxTextBytes

// Cause is why a condition holds. The zero value is no cause.
type Cause struct {
	Reason, Message string
}

// Set gives a condition a status and a cause. Its transition time moves only with the status.
func Set(list *[]metav1.Condition, generation int64, kind string, status metav1.ConditionStatus, cause Cause) {
	meta.SetStatusCondition(list, metav1.Condition{
		Type:               kind,
		Status:             status,
		ObservedGeneration: generation,
		Reason:             cause.Reason,
		Message:            wire.Clip(cause.Message, maxMessageBytes),
	})
}

// Flag sets a condition that is True while there is a cause, and otherwise False for the reason given.
func Flag(list *[]metav1.Condition, generation int64, kind string, cause Cause, otherwise string) {
	if cause.Reason == "" {
		Set(list, generation, kind, metav1.ConditionFalse, Cause{Reason: otherwise})
		return
	}
	Set(list, generation, kind, metav1.ConditionTrue, cause)
}
