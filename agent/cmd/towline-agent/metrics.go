package main

import (
	"fmt"
	"net/http"
	"runtime/metrics"
)

// serveMetrics gives two gauges under the names that Prometheus's client uses, which the agent is smaller without.
func serveMetrics(w http.ResponseWriter, _ *http.Request) {
	samples := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for i, name := range []string{"go_goroutines", "go_gc_heap_live_bytes"} {
		fmt.Fprintf(w, "# TYPE %s gauge\n%[1]s %d\n", name, samples[i].Value.Uint64())
	}
}
