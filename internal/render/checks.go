package render

import (
	"cmp"
	"net/http"

	"towline.io/towline/api/v1alpha1"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// wireChecks fills in the defaults, so that the agent has none.
func wireChecks(checks []v1alpha1.Check) (out []*towlinev1.Check) {
	for _, c := range checks {
		check := &towlinev1.Check{Name: c.Name}
		if h := c.HTTP; h != nil {
			check.Kind = &towlinev1.Check_Http{Http: &towlinev1.HTTPCheck{
				Service: h.Service, Port: h.Port, Path: cmp.Or(h.Path, "/"), Status: cmp.Or(h.Status, http.StatusOK),
			}}
		} else if p := c.Prometheus; p != nil {
			check.Kind = &towlinev1.Check_Prometheus{Prometheus: &towlinev1.PrometheusCheck{Query: p.Query, Min: p.Min, Max: p.Max}}
		}
		out = append(out, check)
	}
	return out
}
