# For `promtool test rules`. The clock starts at 0, and an entry without exp_alerts expects silence.
rule_files: [../chart/files/alerts.yaml]
tests:
- name: a change of leader is quiet, and the loss of the last is not
  interval: 1m
  input_series:
  - {series: 'towline_clusters{state="Fresh", instance="a"}', values: '3x4 stale'}
  - {series: 'towline_clusters{state="Fresh", instance="b"}', values: '_x7 3x8 stale'}
  alert_rule_test:
  - {alertname: TowlineNoLeader, eval_time: 6m}
  - {alertname: TowlineNoLeader, eval_time: 12m}
  - {alertname: TowlineNoLeader, eval_time: 19m}
  - alertname: TowlineNoLeader
    eval_time: 22m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Towline hub replica leads, or none can be scraped.
        description: Without a leader no change rolls out, and the other alerts are blind. Workloads keep running.
- name: clusters that are still being enrolled are no outage
  interval: 1m
  input_series:
  - {series: 'towline_clusters{state="Fresh"}', values: '4x9 1x10'}
  - {series: 'towline_clusters{state="Silent"}', values: '0x9 2x10'}
  - {series: 'towline_clusters{state="NotReconciling"}', values: '0x9 1x10'}
  - {series: 'towline_clusters{state="NeverConnected"}', values: '100x20'}
  alert_rule_test:
  - {alertname: TowlineFleetStale, eval_time: 9m}
  - {alertname: TowlineFleetStale, eval_time: 14m}
  - alertname: TowlineFleetStale
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: Most clusters are stale.
        description: 75% of the clusters have no fresh report, so rollouts cannot pass.
- name: a tenth may be stale, and revoked clusters do not count
  interval: 1m
  input_series:
  - {series: 'towline_clusters{state="Fresh"}', values: '9x39 8x40'}
  - {series: 'towline_clusters{state="Silent"}', values: '1x80'}
  - {series: 'towline_clusters{state="NeverConnected"}', values: '0x39 1x40'}
  - {series: 'towline_clusters{state="Revoked"}', values: '50x80'}
  alert_rule_test:
  - {alertname: TowlineClustersStale, eval_time: 39m}
  - {alertname: TowlineClustersStale, eval_time: 69m}
  - alertname: TowlineClustersStale
    eval_time: 70m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: More than a tenth of the clusters are stale.
        description: 20% of the enrolled clusters have no fresh report.
- name: many silent clusters make one alert
  interval: 1m
  input_series:
  - {series: 'towline_cluster_last_contact_timestamp_seconds{managed_cluster="a"}', values: '-85200x60'}
  - {series: 'towline_cluster_last_contact_timestamp_seconds{managed_cluster="b"}', values: '-85200x60'}
  - {series: 'towline_cluster_last_contact_timestamp_seconds{managed_cluster="c"}', values: '0x60'}
  alert_rule_test:
  - {alertname: TowlineClustersLongSilent, eval_time: 30m}
  - alertname: TowlineClustersLongSilent
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Clusters have not been heard for a day.
        description: 2 of the clusters have been silent for more than 24 hours.
- name: only a connected cluster is expected to renew
  interval: 1m
  input_series:
  - {series: 'towline_cluster_certificate_lifetime_seconds', values: '86400x60'}
  - {series: 'towline_cluster_certificate_expiry_timestamp_seconds{managed_cluster="late"}', values: '9840x60'}
  - {series: 'towline_cluster_certificate_expiry_timestamp_seconds{managed_cluster="due"}', values: '17280x60'}
  - {series: 'towline_cluster_certificate_expiry_timestamp_seconds{managed_cluster="offline"}', values: '60x60'}
  - {series: 'towline_cluster_last_contact_timestamp_seconds{managed_cluster="offline"}', values: '0x60'}
  alert_rule_test:
  - {alertname: TowlineClusterCertificatesNotRenewed, eval_time: 30m}
  - alertname: TowlineClusterCertificatesNotRenewed
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Agents' certificates are not being renewed.
        description: 1 of the connected clusters are in the last tenth of their certificate's life.
- name: a certificate enters its last week
  interval: 1m
  input_series:
  - {series: 'towline_hub_certificate_expiry_timestamp_seconds{certificate="serving"}', values: '606000x60'}
  - {series: 'towline_hub_certificate_expiry_timestamp_seconds{certificate="client-ca"}', values: '300000000x60'}
  alert_rule_test:
  - {alertname: TowlineHubCertificateExpiring, eval_time: 30m}
  - alertname: TowlineHubCertificateExpiring
    eval_time: 40m
    exp_alerts:
    - exp_labels: {severity: warning, certificate: serving}
      exp_annotations:
        summary: One of the hub's certificates expires within a week.
        description: The hub's serving certificate has not been replaced.
- name: one refusal is quiet, and so is a revoked agent that keeps dialling
  interval: 1m
  input_series:
  - {series: 'towline_stream_refusals_total{reason="NotAllowed"}', values: '0+15x40'}
  - {series: 'towline_stream_refusals_total{reason="Limit"}', values: '0 1x39'}
  - {series: 'towline_stream_refusals_total{reason="Certificate"}', values: '0x19 15+15x20'}
  alert_rule_test:
  - {alertname: TowlineStreamsRefused, eval_time: 19m}
  - {alertname: TowlineStreamsRefused, eval_time: 30m}
  - alertname: TowlineStreamsRefused
    eval_time: 36m
    exp_alerts:
    - exp_labels: {severity: warning, reason: Certificate}
      exp_annotations:
        summary: The hub keeps refusing agents.
        description: Streams are refused with the reason Certificate.
- name: a failure outlasts a change of leader, and stale is not failed
  interval: 1m
  input_series:
  - {series: 'towline_app_clusters{application="shop/orders", state="Failed", instance="a"}', values: '2x16 stale'}
  - {series: 'towline_app_clusters{application="shop/orders", state="Failed", instance="b"}', values: '_x19 2x10'}
  - {series: 'towline_app_clusters{application="shop/pay", state="Failed"}', values: '0x20'}
  - {series: 'towline_app_clusters{application="shop/pay", state="Stale"}', values: '9x20'}
  alert_rule_test:
  - {alertname: TowlineAppFailing, eval_time: 14m}
  - alertname: TowlineAppFailing
    eval_time: 25m
    exp_alerts:
    - exp_labels: {severity: warning, application: shop/orders}
      exp_annotations:
        summary: An app fails on some clusters.
        description: shop/orders fails on 2 of its clusters.
- name: a long rollout is not a stall, and a failing app has its own alert
  interval: 1m
  input_series:
  - {series: 'towline_app_state{application="shop/pay", state="Stalled"}', values: '1x40'}
  - {series: 'towline_app_clusters{application="shop/pay", state="Failed"}', values: '1x40'}
  - {series: 'towline_app_clusters{application="shop/orders", state="Failed"}', values: '0x40'}
  - {series: 'towline_app_state{application="shop/orders", state="Reconciling"}', values: '1x19 0x20'}
  - {series: 'towline_app_state{application="shop/orders", state="Stalled"}', values: '0x19 1x20'}
  alert_rule_test:
  - {alertname: TowlineAppStalled, eval_time: 19m}
  - {alertname: TowlineAppStalled, eval_time: 34m}
  - alertname: TowlineAppStalled
    eval_time: 35m
    exp_alerts:
    - exp_labels: {severity: warning, application: shop/orders}
      exp_annotations:
        summary: An app goes no further until somebody acts.
        description: shop/orders is stalled.
- name: delivered Applications fail
  interval: 1m
  input_series:
  - {series: 'towline_delivered_applications{state="Failed"}', values: '0x19 3x20'}
  - {series: 'towline_delivered_applications{state="Stale"}', values: '5x40'}
  alert_rule_test:
  - {alertname: TowlineDeliveredApplicationsFailing, eval_time: 19m}
  - {alertname: TowlineDeliveredApplicationsFailing, eval_time: 34m}
  - alertname: TowlineDeliveredApplicationsFailing
    eval_time: 35m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Applications that are delivered from the hub fail.
        description: 3 of the hub's Argo CD Applications fail on their clusters.
- name: a hold that ends by itself is quiet
  interval: 1m
  input_series:
  - {series: 'towline_held_removals{kind="FleetApplication", name="shop/orders"}', values: '412x20'}
  - {series: 'towline_held_removals{kind="FleetEnrollment", name="towline-system/all"}', values: '20x11 stale'}
  alert_rule_test:
  - {alertname: TowlineRemovalHeld, eval_time: 14m}
  - alertname: TowlineRemovalHeld
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning, kind: FleetApplication, name: shop/orders}
      exp_annotations:
        summary: A removal waits for approval.
        description: FleetApplication shop/orders holds 412 of its removals.
- name: fast orders and no orders are quiet
  interval: 1m
  input_series:
  - {series: 'towline_order_acknowledgement_seconds_bucket{le="10"}', values: '0+10x20 200x60'}
  - {series: 'towline_order_acknowledgement_seconds_bucket{le="30"}', values: '0+10x20 200x19 210+10x40'}
  - {series: 'towline_order_acknowledgement_seconds_bucket{le="+Inf"}', values: '0+10x20 200x19 210+10x40'}
  alert_rule_test:
  - {alertname: TowlineAcknowledgementsSlow, eval_time: 20m}
  - {alertname: TowlineAcknowledgementsSlow, eval_time: 40m}
  - alertname: TowlineAcknowledgementsSlow
    eval_time: 60m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Orders are slow to reach clusters.
        description: A tenth of the orders take longer than 28s to be acknowledged.
- name: one error is quiet, and so is another program
  interval: 1m
  input_series:
  - {series: 'towline_build_info{job="towline", instance="a"}', values: '1x40'}
  - {series: 'controller_runtime_reconcile_errors_total{job="towline", instance="a", controller="enrollment"}', values: '0+1x40'}
  - {series: 'controller_runtime_reconcile_errors_total{job="towline", instance="a", controller="pki"}', values: '0 1x39'}
  - {series: 'controller_runtime_reconcile_errors_total{job="other", instance="a", controller="other"}', values: '0+1x40'}
  alert_rule_test:
  - {alertname: TowlineReconcileErrors, eval_time: 25m}
  - alertname: TowlineReconcileErrors
    eval_time: 35m
    exp_alerts:
    - exp_labels: {severity: warning, controller: enrollment}
      exp_annotations:
        summary: A controller of the hub keeps failing.
        description: The controller enrollment has had errors for half an hour.
- name: one restart is quiet, and so is another program
  interval: 1m
  input_series:
  - {series: 'towline_build_info{job="towline", instance="a"}', values: '1x15 stale'}
  - {series: 'process_start_time_seconds{job="towline", instance="a"}', values: '1x4 2x4 3x4 4 stale'}
  - {series: 'process_start_time_seconds{job="other", instance="a"}', values: '1+1x20'}
  alert_rule_test:
  - {alertname: TowlineHubRestarting, eval_time: 12m}
  - alertname: TowlineHubRestarting
    eval_time: 18m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: A Towline hub replica keeps restarting.
        description: A replica has restarted 3 times in 30 minutes. Other alerts may never get to fire.
- name: stale clusters within an app's tolerance are quiet
  interval: 1m
  input_series:
  - {series: 'towline_app_clusters{application="shop/orders", state="Stale"}', values: '50x40'}
  - {series: 'towline_app_state{application="shop/orders", state="Unknown"}', values: '1x40'}
  - {series: 'towline_app_clusters{application="shop/pay", state="Stale"}', values: '3x40'}
  - {series: 'towline_app_state{application="shop/pay", state="Unknown"}', values: '0x40'}
  alert_rule_test:
  - {alertname: TowlineAppStale, eval_time: 29m}
  - alertname: TowlineAppStale
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, application: shop/orders}
      exp_annotations:
        summary: Too few clusters report to tell how an app stands.
        description: shop/orders is stale on 50 of its clusters.
- name: a short outage of Git is quiet
  interval: 1m
  input_series:
  - {series: 'towline_app_sources_unresolved{application="shop/orders"}', values: '1x40'}
  - {series: 'towline_app_sources_unresolved{application="shop/pay"}', values: '1x20 0x20'}
  alert_rule_test:
  - {alertname: TowlineAppSourcesUnresolved, eval_time: 29m}
  - alertname: TowlineAppSourcesUnresolved
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, application: shop/orders}
      exp_annotations:
        summary: The hub cannot read an app's repository.
        description: A push does not roll out to shop/orders.
- name: an order is never answered
  interval: 1m
  input_series:
  - {series: 'towline_oldest_unacknowledged_order_seconds', values: '0+60x20'}
  alert_rule_test:
  - {alertname: TowlineOrderUnacknowledged, eval_time: 10m}
  - alertname: TowlineOrderUnacknowledged
    eval_time: 12m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: A connected agent does not answer an order.
        description: An order has gone unanswered for 12m 0s.
