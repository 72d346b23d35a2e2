package check

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	pb "towline.io/towline/proto/towline/v1"
)

// bounds are inclusive, and infinite where a check has none.
type bounds struct{ min, max float64 }

func parseBounds(check *pb.PrometheusCheck) (bounds, error) {
	low, lowErr := strconv.ParseFloat(cmp.Or(check.GetMin(), "-Inf"), 64)
	high, highErr := strconv.ParseFloat(cmp.Or(check.GetMax(), "+Inf"), 64)
	switch {
	case lowErr != nil || highErr != nil || math.IsNaN(low) || math.IsNaN(high):
		return bounds{}, errors.New("min and max must be decimal numbers")
	case math.IsInf(low, 0) && math.IsInf(high, 0):
		return bounds{}, errors.New("set min, max or both")
	case low > high:
		return bounds{}, fmt.Errorf("min %g is above max %g, so nothing can pass", low, high)
	}
	return bounds{low, high}, nil
}

// hold names only the worst of the values.
func (b bounds) hold(values []float64) error {
	lowest, highest := slices.Min(values), slices.Max(values) // NaN if any value is
	switch {
	case math.IsNaN(highest):
		return errors.New("the query returned NaN, as a ratio does when there is no traffic")
	case math.IsInf(lowest, 0) || math.IsInf(highest, 0):
		return errors.New("the query returned an infinite value, as a division by zero does")
	case highest > b.max:
		return outOfBounds{highest, fmt.Sprintf("above max %g", b.max)}
	case lowest < b.min:
		return outOfBounds{lowest, fmt.Sprintf("below min %g", b.min)}
	}
	return nil
}

type outOfBounds struct {
	value float64
	bound string
}

func (e outOfBounds) Error() string {
	return fmt.Sprintf("the query returned %g, %s", e.value, e.bound)
}
