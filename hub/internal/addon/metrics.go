package addon

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var certificateRefusals = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "towline_certificate_refusals_total", Help: "The requests for an agent's certificate that the hub has refused.",
})
