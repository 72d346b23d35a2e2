// Package metrics tells Prometheus how the fleet stands. It reads the caches at each scrape, so no series outlives its object.
package metrics

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/version"
)

// cacheTimeout bounds a scrape's wait for a cache that has not synced.
const cacheTimeout = 5 * time.Second

var (
	buildInfo    = gauge("towline_build_info", "Always 1, with the hub's version.", "version")
	longestWait  = gauge("towline_oldest_unacknowledged_order_seconds", "How long this replica has awaited a connected agent's report on an order.")
	hubExpiry    = gauge("towline_hub_certificate_expiry_timestamp_seconds", "When a CA, or the administrator's serving certificate, expires.", "certificate")
	certLifetime = gauge("towline_cluster_certificate_lifetime_seconds", "How long the certificates last that the hub gives to agents.")
)

// Options are where the figures come from.
type Options struct {
	Fleet   *fleet.View
	Ledgers *ledger.Store
	// Expiries has the hub's own certificates, by name.
	Expiries     func() map[string]time.Time
	CertLifetime time.Duration
	// LongestWait is the age of this replica's oldest unacknowledged order.
	LongestWait func() time.Duration
}

// collector speaks for the fleet only on the leader, so that a sum over the replicas counts nothing twice.
type collector struct {
	Options
	cache   client.Reader
	leading atomic.Bool
}

// Setup adds the hub's gauges to the manager's /metrics.
func Setup(mgr manager.Manager, o Options) error {
	c := &collector{Options: o, cache: mgr.GetCache()}
	return errors.Join(mgr.Add(c), metrics.Registry.Register(c))
}

// Start runs while this replica leads.
func (c *collector) Start(ctx context.Context) error {
	c.leading.Store(c.Ledgers.WaitForSync(ctx) == nil)
	<-ctx.Done()
	c.leading.Store(false)
	return nil
}

// Describe promises nothing, since the series come and go with the lead.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(series chan<- prometheus.Metric) {
	out := sink(series)
	out.set(buildInfo, 1, version.String())
	out.set(longestWait, c.LongestWait().Seconds())
	if !c.leading.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cacheTimeout)
	defer cancel()
	var (
		apps        v1alpha1.FleetApplicationList
		enrollments v1alpha1.FleetEnrollmentList
	)
	if err := errors.Join(c.cache.List(ctx, &apps, client.UnsafeDisableDeepCopy), c.cache.List(ctx, &enrollments, client.UnsafeDisableDeepCopy)); err != nil {
		series <- prometheus.NewInvalidMetric(appState, err) // a failed scrape, since a partial one would end alerts
		return
	}
	var clusters []fleet.Cluster
	for _, name := range c.Fleet.Names() {
		clusters = append(clusters, c.Fleet.Cluster(name))
	}
	out.clusters(clusters)
	out.apps(apps.Items)
	out.removals(apps.Items, enrollments.Items, c.Ledgers.Select(func(l *ledger.Ledger) bool { return l.Held != nil }))
	out.set(certLifetime, c.CertLifetime.Seconds())
	for name, expiry := range c.Expiries() {
		out.setTime(hubExpiry, expiry, name)
	}
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// sink takes the series of one scrape.
type sink chan<- prometheus.Metric

func (s sink) set(gauge *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
}

// setTime leaves out a time that is not known.
func (s sink) setTime(gauge *prometheus.Desc, t time.Time, labels ...string) {
	if !t.IsZero() {
		s.set(gauge, float64(t.Unix()), labels...)
	}
}

// setStates adds each count with its state as the last label.
func (s sink) setStates(gauge *prometheus.Desc, counts map[string]int32, labels ...string) {
	for state, count := range counts {
		s.set(gauge, float64(count), append(labels, state)...)
	}
}
