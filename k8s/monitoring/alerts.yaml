# Prometheus alert rules. They expect the scrape to add the label `namespace`, and tell meshes apart by it.
# Every replica of loyalty reports the same mesh-wide backlogs, hence `max`.
groups:
- name: loyalty-mesh
  rules:
  - alert: LoyaltyMetricsAbsent
    expr: absent(loyalty_backlog_commands)
    for: 5m
    labels: { severity: critical }
    annotations:
      summary: No replica of loyalty is reporting. It is down, or is not being scraped.

  - alert: LoyaltyDependencyDown
    expr: min by (namespace, dependency) (loyalty_dependency_up) == 0
    for: 2m
    labels: { severity: critical }
    annotations:
      summary: A service cannot use {{ $labels.dependency }}.

  # A refusal, such as INSUFFICIENT_POINTS, is the caller's business and does not count.
  - alert: LoyaltyCallsFailing
    expr: |
      sum by (namespace, service) (
        rate(loyalty_calls_total{code=~"Unavailable|DeadlineExceeded|Internal|Unknown|DataLoss"}[5m]))
      / sum by (namespace, service) (rate(loyalty_calls_total[5m])) > 0.05
    for: 5m
    labels: { severity: critical }
    annotations:
      summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its calls."

  - alert: LoyaltySheddingLoad
    expr: sum by (namespace, service) (rate(loyalty_calls_total{code="ResourceExhausted"}[5m])) > 0.1
    for: 5m
    labels: { severity: warning }
    annotations:
      summary: "{{ $labels.service }} turns calls away. It is overloaded, or a backlog or Redis is full."

  # The calls that a till waits for. A spend may wait for its retries, and a watch lasts for days.
  - alert: LoyaltyCallsSlow
    expr: |
      histogram_quantile(0.99, sum by (namespace, method, le) (
        rate(loyalty_call_duration_seconds_bucket{method=~"EarnPoints|RecordPurchases|GetBalance"}[5m]))) > 1
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: One call in a hundred to {{ $labels.method }} takes over a second.

  - alert: LoyaltyBacklogNotDraining
    expr: |
      max by (namespace) (loyalty_backlog_commands) > 1000
      and deriv(max by (namespace) (loyalty_backlog_commands)[10m:]) >= 0
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "{{ $value }} commands wait for their members' workflows, and the queue is not shrinking."

  - alert: LoyaltyScenarioEventsStuck
    expr: |
      max by (namespace) (loyalty_scenario_backlog_events) > 0
      and resets(max by (namespace) (loyalty_scenario_backlog_events)[10m:]) == 0
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "{{ $value }} events wait to be routed to scenarios. The scenario service's log says why."

  - alert: LoyaltyScenarioRoutingFailing
    expr: max by (namespace) (loyalty_scenario_deferred_customers) > 0
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "Routing fails for {{ $value }} customers' events. The scenario service's log has the errors."

  - alert: LoyaltyWorkersBehind
    expr: max by (namespace) (loyalty_task_queue_backlog) > 1000
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "{{ $value }} Temporal tasks wait for a worker. Loyalty needs more replicas."

  - alert: LoyaltyDispatchFailing
    expr: sum by (namespace) (rate(loyalty_dispatch_failures_total[5m])) > 0
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: Commands keep failing to reach their workflows. Loyalty's log says why.

  # A busy outbox is seldom empty, but its length falls back.
  - alert: LoyaltyOutboxStuck
    expr: |
      max by (namespace, lane) (loyalty_outbox_jobs) > 0
      and resets(max by (namespace, lane) (loyalty_outbox_jobs)[10m:]) == 0
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: "{{ $value }} jobs wait in the {{ $labels.lane }} outbox, which is not shrinking."

  - alert: LoyaltySpendsCompensated
    expr: |
      sum by (namespace) (rate(loyalty_sagas_ended_total{outcome="compensated"}[10m]))
      / sum by (namespace) (rate(loyalty_sagas_ended_total[10m])) > 0.1
    for: 10m
    labels: { severity: critical }
    annotations:
      summary: "{{ $value | humanizePercentage }} of spends end without a reward. Look at the redemption service."

  # The second half catches a pod that froze a member before it was first scraped.
  - alert: LoyaltyMemberFrozen
    expr: |
      count by (namespace) (
        increase(loyalty_freezes_total[1h]) > 0
        or (loyalty_freezes_total > 0 unless loyalty_freezes_total offset 1h))
    labels: { severity: critical }
    annotations:
      summary: Redis and Temporal disagree about a member, who is frozen. One of them has lost writes.

  - alert: LoyaltyAuditFailed
    expr: max by (namespace) (loyalty_audit_discrepancies) > 0
    labels: { severity: critical }
    annotations:
      summary: "The last audit found {{ $value }} discrepancies. `loyalty audit` names them."

  - alert: LoyaltyHistoryRetentionTooShort
    expr: max by (namespace) (loyalty_history_retention_too_short) > 0
    for: 30m
    labels: { severity: warning }
    annotations:
      summary: Temporal deletes histories before a repair could use them. Raise the namespace's retention.

  # Twice the default interval.
  - alert: LoyaltyAuditOverdue
    expr: time() - max by (namespace) (loyalty_audit_finished_timestamp_seconds) > 2 * 24 * 3600
    labels: { severity: warning }
    annotations:
      summary: No audit has finished for two days. The schedule loyalty-audit in the Temporal UI shows why.

  # Certificates last a year and are renewed each week, so this means that renewal has stopped.
  - alert: LoyaltyCertificateExpiring
    expr: min by (namespace) (loyalty_certificate_expiry_timestamp_seconds) - time() < 21 * 24 * 3600
    for: 10m
    labels: { severity: critical }
    annotations:
      summary: A mesh certificate expires within 21 days, or cannot be read. Check the CronJob certificate-renewal.
