package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"towline.io/towline/internal/templatelimit"
)

const maxDollars = templatelimit.Dollars

func checkDollars(source string) error {
	if n := strings.Count(source, "$"); n > maxDollars {
		return fmt.Errorf(`a templated value has %d "$", over the limit of %d; use fewer variables, or move the text into Git`, n, maxDollars)
	}
	return nil
}

// extraSteps charges a step for each byte of a format, which is far slower to check than other text is to copy.
func extraSteps(function string, args []any) int {
	if function != "printf" {
		return 0
	}
	return sizeOf(args[0])
}

// Exhausted reports whether a render failed by using up its budget.
func Exhausted(err error) bool {
	return slices.ContainsFunc([]error{errSteps, errWork, errValueSize, errResultSize}, func(limit error) bool { return errors.Is(err, limit) })
}
