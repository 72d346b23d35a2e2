package delivery

import (
	"fmt"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
)

var budgetForm = regexp.MustCompile(`^([0-9]{1,6}|(100|[1-9]?[0-9])%)$`)

// limits returns the Application's limits on removal. If they cannot be read, they allow none.
func (a *application) limits() (limits v1alpha1.RemovalLimits, err error) {
	none := v1alpha1.RemovalLimits{Budget: new(intstr.FromInt32(0))}
	if text, ok := a.Annotations[v1alpha1.AnnotationRemovalGrace]; ok {
		grace, err := time.ParseDuration(text)
		if err != nil || grace < time.Second {
			return none, fmt.Errorf("annotation %s must be a duration of at least 1s, such as 90s or 5m", v1alpha1.AnnotationRemovalGrace)
		}
		limits.Grace = &metav1.Duration{Duration: grace}
	}
	if text, ok := a.Annotations[v1alpha1.AnnotationRemovalBudget]; ok {
		if !budgetForm.MatchString(text) {
			return none, fmt.Errorf("annotation %s must be a number of Applications, or a percent from 0%% to 100%%", v1alpha1.AnnotationRemovalBudget)
		}
		limits.Budget = new(intstr.Parse(text))
	}
	return limits, nil
}
