# For `promtool test rules`. Each series has one value a minute.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
- name: a busy, healthy mesh raises nothing
  interval: 1m
  input_series:
  - { series: 'loyalty_dependency_up{dependency="redis"}', values: 1 1 0 1+0x30 }
  - { series: 'loyalty_calls_total{service="loyalty", code="Ok"}', values: 0+600x30 }
  - { series: 'loyalty_calls_total{service="loyalty", code="FailedPrecondition"}', values: 0+600x30 }
  - { series: 'loyalty_calls_total{service="loyalty", code="Unavailable"}', values: 0+6x30 }
  - { series: 'loyalty_call_duration_seconds_bucket{method="SpendPoints", le="5"}', values: 0+0x30 }
  - { series: 'loyalty_call_duration_seconds_bucket{method="SpendPoints", le="+Inf"}', values: 0+60x30 }
  - { series: loyalty_backlog_commands, values: 90000-2000x30 }
  - { series: 'loyalty_task_queue_backlog{pod="a"}', values: 600+0x30 }
  - { series: 'loyalty_task_queue_backlog{pod="b"}', values: 600+0x30 }
  - { series: 'loyalty_outbox_jobs{lane="email"}', values: 1+1x7 1+1x7 1+1x7 1+1x7 }
  - { series: 'loyalty_sagas_ended_total{outcome="completed"}', values: 0+100x30 }
  - { series: 'loyalty_sagas_ended_total{outcome="compensated"}', values: 0+1x30 }
  - { series: loyalty_dispatch_failures_total, values: 0 0 3+0x30 }
  - { series: loyalty_freezes_total, values: 0+0x30 }
  promql_expr_test:
  - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

- name: silence is noticed
  interval: 1m
  alert_rule_test:
  - alertname: LoyaltyMetricsAbsent
    eval_time: 6m
    exp_alerts:
    - exp_labels: { severity: critical }
      exp_annotations: { summary: "No replica of loyalty is reporting. It is down, or is not being scraped." }

- name: one replica without Temporal is enough
  interval: 1m
  input_series:
  - { series: 'loyalty_dependency_up{dependency="temporal", pod="a"}', values: 1+0x5 }
  - { series: 'loyalty_dependency_up{dependency="temporal", pod="b"}', values: 0+0x5 }
  alert_rule_test:
  - alertname: LoyaltyDependencyDown
    eval_time: 3m
    exp_alerts:
    - exp_labels: { severity: critical, dependency: temporal }
      exp_annotations: { summary: A service cannot use temporal. }

- name: failing, shed and slow calls each have their alert
  interval: 1m
  input_series:
  - { series: 'loyalty_calls_total{service="loyalty", code="Ok"}', values: 0+60x20 }
  - { series: 'loyalty_calls_total{service="loyalty", code="Unavailable"}', values: 0+10x20 }
  - { series: 'loyalty_calls_total{service="loyalty", code="ResourceExhausted"}', values: 0+30x20 }
  - { series: 'loyalty_call_duration_seconds_bucket{method="EarnPoints", le="1"}', values: 0+90x20 }
  - { series: 'loyalty_call_duration_seconds_bucket{method="EarnPoints", le="5"}', values: 0+100x20 }
  - { series: 'loyalty_call_duration_seconds_bucket{method="EarnPoints", le="+Inf"}', values: 0+100x20 }
  alert_rule_test:
  - alertname: LoyaltyCallsFailing
    eval_time: 15m
    exp_alerts:
    - exp_labels: { severity: critical, service: loyalty }
      exp_annotations: { summary: loyalty fails 10% of its calls. }
  - alertname: LoyaltySheddingLoad
    eval_time: 15m
    exp_alerts:
    - exp_labels: { severity: warning, service: loyalty }
      exp_annotations: { summary: "loyalty turns calls away. It is overloaded, or a backlog or Redis is full." }
  - alertname: LoyaltyCallsSlow
    eval_time: 15m
    exp_alerts:
    - exp_labels: { severity: warning, method: EarnPoints }
      exp_annotations: { summary: One call in a hundred to EarnPoints takes over a second. }

- name: a backlog is counted once, however many replicas report it
  interval: 1m
  input_series:
  - { series: 'loyalty_backlog_commands{pod="a"}', values: 2000+100x20 }
  - { series: 'loyalty_backlog_commands{pod="b"}', values: 2000+100x20 }
  - { series: 'loyalty_task_queue_backlog{pod="a"}', values: 1500+0x20 }
  - { series: 'loyalty_task_queue_backlog{pod="b"}', values: 1500+0x20 }
  - { series: 'loyalty_outbox_jobs{lane="rewards", pod="a"}', values: 3+0x20 }
  - { series: 'loyalty_outbox_jobs{lane="rewards", pod="b"}', values: 3+0x20 }
  - { series: 'loyalty_outbox_jobs{lane="email", pod="a"}', values: 0+0x20 }
  - { series: 'loyalty_scenario_backlog_events{pod="c"}', values: 7+0x20 }
  - { series: 'loyalty_scenario_deferred_customers{pod="c"}', values: 2+0x20 }
  alert_rule_test:
  - alertname: LoyaltyScenarioRoutingFailing
    eval_time: 20m
    exp_alerts:
    - exp_labels: { severity: warning }
      exp_annotations: { summary: "Routing fails for 2 customers' events. The scenario service's log has the errors." }
  - alertname: LoyaltyScenarioEventsStuck
    eval_time: 20m
    exp_alerts:
    - exp_labels: { severity: warning }
      exp_annotations: { summary: "7 events wait to be routed to scenarios. The scenario service's log says why." }
  - alertname: LoyaltyBacklogNotDraining
    eval_time: 20m
    exp_alerts:
    - exp_labels: { severity: warning }
      exp_annotations: { summary: "4000 commands wait for their members' workflows, and the queue is not shrinking." }
  - alertname: LoyaltyWorkersBehind
    eval_time: 20m
    exp_alerts:
    - exp_labels: { severity: warning }
      exp_annotations: { summary: 1500 Temporal tasks wait for a worker. Loyalty needs more replicas. }
  - alertname: LoyaltyOutboxStuck
    eval_time: 20m
    exp_alerts:
    - exp_labels: { severity: warning, lane: rewards }
      exp_annotations: { summary: "3 jobs wait in the rewards outbox, which is not shrinking." }

- name: failing dispatches and compensated spends
  interval: 1m
  input_series:
  - { series: loyalty_dispatch_failures_total, values: 0+1x20 }
  - { series: 'loyalty_sagas_ended_total{outcome="completed"}', values: 0+30x20 }
  - { series: 'loyalty_sagas_ended_total{outcome="compensated"}', values: 0+10x20 }
  alert_rule_test:
  - alertname: LoyaltyDispatchFailing
    eval_time: 15m
    exp_alerts:
    - exp_labels: { severity: warning }
      exp_annotations: { summary: Commands keep failing to reach their workflows. Loyalty's log says why. }
  - alertname: LoyaltySpendsCompensated
    eval_time: 15m
    exp_alerts:
    - exp_labels: { severity: critical }
      exp_annotations: { summary: 25% of spends end without a reward. Look at the redemption service. }

- name: one freeze fires at once, even if the counter was never seen at zero, and clears after an hour
  interval: 1m
  input_series:
  - { series: 'loyalty_freezes_total{namespace="old"}', values: 0+0x69 1+0x70 }
  - { series: 'loyalty_freezes_total{namespace="new"}', values: _x70 1+0x70 }
  alert_rule_test:
  - alertname: LoyaltyMemberFrozen
    eval_time: 71m
    exp_alerts:
    - exp_labels: { severity: critical, namespace: old }
      exp_annotations: &frozen
        summary: Redis and Temporal disagree about a member, who is frozen. One of them has lost writes.
    - exp_labels: { severity: critical, namespace: new }
      exp_annotations: *frozen
  - { alertname: LoyaltyMemberFrozen, eval_time: 135m, exp_alerts: [] }

- name: a retention that cannot be raised, until an operator raises it
  interval: 1m
  input_series:
  - { series: 'loyalty_history_retention_too_short{pod="a"}', values: 1+0x40 0+0x20 }
  promql_expr_test:
  - { expr: 'count(ALERTS{alertname="LoyaltyHistoryRetentionTooShort"})', eval_time: 35m, exp_samples: [{ labels: "{}", value: 1 }] }
  - { expr: 'count(ALERTS{alertname="LoyaltyHistoryRetentionTooShort"})', eval_time: 50m, exp_samples: [] }

- name: an audit that finds something, and then no more audits
  interval: 1h
  input_series:
  - { series: 'loyalty_audit_discrepancies{pod="a"}', values: 0 3+0x50 }
  - { series: 'loyalty_audit_finished_timestamp_seconds{pod="a"}', values: 0 3600+0x50 }
  promql_expr_test:
  - { expr: 'count(ALERTS{alertname=~"LoyaltyAudit.*"})', eval_time: 0h, exp_samples: [] }
  - { expr: 'count(ALERTS{alertname=~"LoyaltyAudit.*"})', eval_time: 2h, exp_samples: [{ labels: "{}", value: 1 }] }
  - { expr: 'count(ALERTS{alertname=~"LoyaltyAudit.*"})', eval_time: 50h, exp_samples: [{ labels: "{}", value: 2 }] }

- name: one certificate that nears its expiry fires, until it is renewed
  interval: 1m
  input_series:
  # 21 days and 10 minutes, and then a year.
  - { series: 'loyalty_certificate_expiry_timestamp_seconds{pod="a"}', values: 1815000+0x30 31622400+0x10 }
  - { series: 'loyalty_certificate_expiry_timestamp_seconds{pod="b"}', values: 31622400+0x40 }
  alert_rule_test:
  - { alertname: LoyaltyCertificateExpiring, eval_time: 15m, exp_alerts: [] }
  - alertname: LoyaltyCertificateExpiring
    eval_time: 25m
    exp_alerts:
    - exp_labels: { severity: critical }
      exp_annotations:
        summary: A mesh certificate expires within 21 days, or cannot be read. Check the CronJob certificate-renewal.
  - { alertname: LoyaltyCertificateExpiring, eval_time: 35m, exp_alerts: [] }
