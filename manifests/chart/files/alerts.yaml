# Prometheus rules for Towline's hub. docs/runbook.md has an entry for each alert.
# The fleet's series move with the lead, and are absent in between. So those rules drop the replica's labels, and keep firing.
groups:
- name: towline
  rules:
  - alert: TowlineNoLeader
    expr: absent(towline_clusters)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Towline hub replica leads, or none can be scraped.
      description: Without a leader no change rolls out, and the other alerts are blind. Workloads keep running.
  - alert: TowlineHubRestarting
    expr: max(changes(process_start_time_seconds[30m]) and on (job, instance) max_over_time(towline_build_info[30m])) > 2
    labels: {severity: critical}
    annotations:
      summary: A Towline hub replica keeps restarting.
      description: A replica has restarted {{ $value }} times in 30 minutes. Other alerts may never get to fire.
  - alert: TowlineFleetStale
    expr: sum(towline_clusters{state=~"Silent|NotReconciling"}) / sum(towline_clusters{state=~"Fresh|Silent|NotReconciling"}) > 0.5
    for: 5m
    keep_firing_for: 5m
    labels: {severity: critical}
    annotations:
      summary: Most clusters are stale.
      description: '{{ $value | humanizePercentage }} of the clusters have no fresh report, so rollouts cannot pass.'
  - alert: TowlineClustersStale
    expr: sum(towline_clusters{state=~"Silent|NotReconciling|NeverConnected"}) / sum(towline_clusters{state!="Revoked"}) > 0.1
    for: 30m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: More than a tenth of the clusters are stale.
      description: '{{ $value | humanizePercentage }} of the enrolled clusters have no fresh report.'
  - alert: TowlineClustersLongSilent
    expr: count(time() - towline_cluster_last_contact_timestamp_seconds > 24 * 3600)
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: Clusters have not been heard for a day.
      description: '{{ $value }} of the clusters have been silent for more than 24 hours.'
  - alert: TowlineClusterCertificatesNotRenewed
    expr: |-
      count(
        towline_cluster_certificate_expiry_timestamp_seconds - time() < scalar(max(towline_cluster_certificate_lifetime_seconds)) / 10
        unless on (managed_cluster) towline_cluster_last_contact_timestamp_seconds
      )
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: Agents' certificates are not being renewed.
      description: '{{ $value }} of the connected clusters are in the last tenth of their certificate''s life.'
  - alert: TowlineHubCertificateExpiring
    expr: min by (certificate) (towline_hub_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: One of the hub's certificates expires within a week.
      description: The hub's {{ $labels.certificate }} certificate has not been replaced.
  - alert: TowlineStreamsRefused
    expr: sum by (reason) (rate(towline_stream_refusals_total{reason!="NotAllowed"}[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The hub keeps refusing agents.
      description: Streams are refused with the reason {{ $labels.reason }}.
  - alert: TowlineAppFailing
    expr: max by (application) (towline_app_clusters{state="Failed"}) > 0
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: An app fails on some clusters.
      description: '{{ $labels.application }} fails on {{ $value }} of its clusters.'
  - alert: TowlineAppStalled
    expr: |-
      max by (application) (towline_app_state{state="Stalled"}) == 1
      unless on (application) towline_app_clusters{state="Failed"} > 0
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: An app goes no further until somebody acts.
      description: '{{ $labels.application }} is stalled.'
  - alert: TowlineAppStale
    expr: |-
      max by (application) (towline_app_clusters{state="Stale"}) > 0
      and on (application) towline_app_state{state="Unknown"} == 1
    for: 30m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: Too few clusters report to tell how an app stands.
      description: '{{ $labels.application }} is stale on {{ $value }} of its clusters.'
  - alert: TowlineAppSourcesUnresolved
    expr: max by (application) (towline_app_sources_unresolved) == 1
    for: 30m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: The hub cannot read an app's repository.
      description: A push does not roll out to {{ $labels.application }}.
  - alert: TowlineDeliveredApplicationsFailing
    expr: max(towline_delivered_applications{state="Failed"}) > 0
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: Applications that are delivered from the hub fail.
      description: '{{ $value }} of the hub''s Argo CD Applications fail on their clusters.'
  - alert: TowlineRemovalHeld
    expr: max by (kind, name) (towline_held_removals) > 0
    for: 15m
    keep_firing_for: 5m
    labels: {severity: warning}
    annotations:
      summary: A removal waits for approval.
      description: '{{ $labels.kind }} {{ $labels.name }} holds {{ $value }} of its removals.'
  - alert: TowlineAcknowledgementsSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(towline_order_acknowledgement_seconds_bucket[10m]))) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Orders are slow to reach clusters.
      description: A tenth of the orders take longer than {{ $value | humanizeDuration }} to be acknowledged.
  - alert: TowlineOrderUnacknowledged
    expr: max(towline_oldest_unacknowledged_order_seconds) > 300
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A connected agent does not answer an order.
      description: An order has gone unanswered for {{ $value | humanizeDuration }}.
  - alert: TowlineReconcileErrors
    expr: sum by (controller) (increase(controller_runtime_reconcile_errors_total[20m]) and on (job, instance) towline_build_info) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: A controller of the hub keeps failing.
      description: The controller {{ $labels.controller }} has had errors for half an hour.
