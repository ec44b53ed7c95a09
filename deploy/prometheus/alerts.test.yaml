# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a healthy collector with one stray request raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="failmine"}', values: 1x120}
      - {series: 'failmine_ready{job="failmine"}', values: 1x120}
      - {series: 'failmine_problems{job="failmine"}', values: 0x120}
      - {series: 'failmine_worker_restarts_total{job="failmine"}', values: 0x100 1x20}
      - {series: 'failmine_lag_seconds{job="failmine"}', values: 15x120}
      - {series: 'failmine_refused_requests_total{job="failmine", cause="malformed"}', values: 0x100 1x20}
      - {series: 'failmine_rejected_spans_total{job="failmine"}', values: 0x120}
      - {series: 'failmine_traces_set_aside{job="failmine"}', values: 2x120}
      - {series: 'failmine_requests_set_aside{job="failmine"}', values: 2x120}
      - {series: 'failmine_files_damaged{job="failmine"}', values: 0x120}
      - {series: 'failmine_accepted_total{job="failmine", kind="traces"}', values: 0+50x120}
      - {series: 'failmine_last_sample_timestamp_seconds{job="failmine"}', values: 0x120}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2h, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="failmine", instance="a"}', values: 0x120}
      - {series: 'failmine_ready{job="failmine", instance="b"}', values: 0x120}
      - {series: 'failmine_problems{job="failmine", instance="b"}', values: 1x120}
      - {series: 'failmine_ready{job="failmine", instance="c"}', values: 1x120}
      - {series: 'failmine_problems{job="failmine", instance="c"}', values: 1x120}
      - {series: 'failmine_worker_restarts_total{job="failmine", instance="c"}', values: 0+1x120}
      - {series: 'failmine_lag_seconds{job="failmine", instance="b"}', values: 0+60x120}
      - {series: 'failmine_lag_seconds{job="failmine", instance="c"}', values: 0+60x120}
      - {series: 'failmine_refused_requests_total{job="failmine", cause="unauthorized"}', values: 0+1x120}
      - {series: 'failmine_rejected_spans_total{job="failmine"}', values: 0+1x120}
      - {series: 'failmine_traces_set_aside{job="failmine"}', values: 0x100 1x20}
      - {series: 'failmine_requests_set_aside{job="failmine"}', values: 0x100 1x20}
      - {series: 'failmine_files_damaged{job="failmine"}', values: 1x120}
      - {series: 'failmine_accepted_total{job="failmine", kind="traces"}', values: 7x120}
      - {series: 'failmine_last_sample_timestamp_seconds{job="failmine"}', values: -700000+0x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="FailmineDown"}', value: 1}
          - {labels: '{alertname="FailmineNotReady"}', value: 1}
          - {labels: '{alertname="FailmineHasProblems"}', value: 1}
          - {labels: '{alertname="FailmineWorkerRestarting"}', value: 1}
          - {labels: '{alertname="FailmineLagging"}', value: 1}
          - {labels: '{alertname="FailmineRefusingRequests"}', value: 1}
          - {labels: '{alertname="FailmineRejectingSpans"}', value: 1}
          - {labels: '{alertname="FailmineTracesSetAside"}', value: 1}
          - {labels: '{alertname="FailmineRequestsSetAside"}', value: 1}
          - {labels: '{alertname="FailmineFilesDamaged"}', value: 1}
          - {labels: '{alertname="FailmineNoSpans"}', value: 1}
          - {labels: '{alertname="FailmineSampleOverdue"}', value: 1}
