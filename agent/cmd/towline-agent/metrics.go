package main

import (
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/presence"
	"towline.io/towline/internal/version"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

var appStates = map[pb.State]string{
	pb.State_STATE_UNSPECIFIED: "Stale", pb.State_STATE_PROGRESSING: "Progressing", pb.State_STATE_WAITING: "Waiting",
	pb.State_STATE_HEALTHY: "Healthy", pb.State_STATE_FAILED: "Failed", pb.State_STATE_SKIPPED: "Skipped", pb.State_STATE_REMOVING: "Removing",
}

// metricsHandler serves how the agent stands. It names no app, since anything on the cluster can reach it.
func metricsHandler(client *link.Client, status *presence.Presence) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})),
	)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	gauge("towline_agent_build_info", "Always 1, with the agent's version.", prometheus.Labels{"version": version.String()},
		func() float64 { return 1 })
	gauge("towline_agent_connected", "1 while the hub is heard from.", nil,
		func() float64 { return oneIf(time.Since(status.LastContact()) < wire.StaleAfter) })
	gauge("towline_agent_last_contact_timestamp_seconds", "When this process last heard the hub, or 0.", nil,
		func() float64 { return timestamp(status.LastContact()) })
	gauge("towline_agent_certificate_expiry_timestamp_seconds", "When the newest certificate that the agent has read expires, or 0.", nil,
		func() float64 { return timestamp(client.CertificateExpiry()) })
	gauge("towline_agent_argocd_reconciling", "1 while the cluster's Argo CD reconciles.", nil,
		func() float64 { return oneIf(client.Outbox.Reconciling()) })
	count := func(match func(*pb.Report) bool) func() float64 {
		return func() float64 { return float64(client.Outbox.Count(match)) }
	}
	gauge("towline_agent_refused_orders", "The apps whose newest order the agent has refused.", nil,
		count(func(r *pb.Report) bool { return r.GetRefused() != nil }))
	for state, name := range appStates {
		gauge("towline_agent_apps", "The apps that the agent holds, by state.", prometheus.Labels{"state": name},
			count(func(r *pb.Report) bool { return r.GetState() == state }))
	}
	// A compressor would cost more memory than the page does.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 { return float64(max(0, t.Unix())) }
