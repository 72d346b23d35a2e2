package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	errNotAnAnswer = errors.New("the answer is not that of Prometheus's query API; check the address in the FleetEnrollment")

	// syntaxError is the one kind of error text that is passed on, since it is about the query alone.
	// Others quote series: "found duplicate series for the match group {...}".
	syntaxError = regexp.MustCompile(`\d+:\d+: parse error: [ -~]{1,160}`)
)

// answer is from /api/v1/query. It has no field for labels, so none can reach a message.
type answer struct {
	Status    string   `json:"status"`
	ErrorType string   `json:"errorType"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

type sample struct {
	// Value is a time and a quoted number. A native histogram has none.
	Value []json.RawMessage `json:"value"`
}

// valuesOf returns at least one value, or an error.
func valuesOf(status int, body []byte) ([]float64, error) {
	var a answer
	parsed := json.Unmarshal(body, &a) == nil
	switch {
	case status != http.StatusOK:
		return nil, fmt.Errorf("the query was answered with %d%s", status, a.cause(status))
	case !parsed || a.Status != "success":
		return nil, errNotAnAnswer
	// Remarks on the query start with "PromQL". Any other warning is about a store that did not answer.
	case slices.ContainsFunc(a.Warnings, func(w string) bool { return !strings.HasPrefix(w, "PromQL ") }):
		return nil, errors.New("the query's result came with a warning, so it may be incomplete")
	}
	samples, err := a.samples()
	if err != nil {
		return nil, err
	}
	values := make([]float64, len(samples))
	for i, s := range samples {
		if len(s.Value) != 2 {
			return nil, errors.New("the query returned a sample that is not a number; for a histogram use histogram_quantile()")
		}
		if values[i], err = strconv.ParseFloat(strings.Trim(string(s.Value[1]), `"`), 64); err != nil {
			return nil, errNotAnAnswer
		}
	}
	return values, nil
}

func (a *answer) samples() (samples []sample, err error) {
	switch a.Data.ResultType {
	case "vector":
		err = json.Unmarshal(a.Data.Result, &samples)
	case "scalar":
		samples = make([]sample, 1)
		err = json.Unmarshal(a.Data.Result, &samples[0].Value)
	default:
		return nil, errors.New("the query must return an instant vector or a scalar, not a range or a string")
	}
	switch {
	case err != nil:
		return nil, errNotAnAnswer
	case len(samples) == 0:
		return nil, errors.New("the query returned no data; if that means zero, end it with `or vector(0)`")
	}
	return samples, nil
}

func (a *answer) cause(status int) string {
	switch syntax := syntaxError.FindString(a.Error); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return ": the agent may not query this Prometheus"
	case a.ErrorType == "bad_data" && syntax != "":
		return ": " + syntax
	case slices.Contains([]string{"bad_data", "execution", "timeout", "canceled", "unavailable", "internal"}, a.ErrorType):
		return ": error type " + a.ErrorType + "; run the query in Prometheus to see why"
	}
	return ""
}
