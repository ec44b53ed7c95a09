# For a job named failmine. In a cluster every process reports the store's gauges, so `max` makes one alert of them.
groups:
  - name: failmine
    rules:
      - alert: FailmineDown
        expr: up{job="failmine"} == 0 or absent(up{job="failmine"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: failmine cannot be scraped.
          description: If it is down, exporters with no queue of their own are dropping spans.

      - alert: FailmineNotReady
        expr: failmine_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: failmine asks every sender to retry.
          description: /healthz names the cause, such as a full disk or too large a backlog.

      - alert: FailmineHasProblems
        expr: failmine_problems > 0 and failmine_ready == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: failmine accepts spans, but its worker is stopped or failing, or some data is left out.
          description: /healthz names the cause.

      - alert: FailmineWorkerRestarting
        expr: increase(failmine_worker_restarts_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The worker keeps dying.
          description: Look in the log, and check its limit on memory.

      - alert: FailmineLagging
        expr: max by (job) (failmine_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Spans wait over five minutes to become trajectories.
          description: Nothing is lost yet. Past receiver.max_backlog_mib, senders are asked to retry.

      - alert: FailmineRefusingRequests
        expr: sum by (job, cause) (rate(failmine_refused_requests_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Requests keep being refused: {{ $labels.cause }}."
          description: Exporters drop a batch that is unauthorized, malformed or too_large.

      - alert: FailmineRejectingSpans
        expr: sum by (job) (rate(failmine_rejected_spans_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Spans keep arriving with invalid ids.
          description: The log says which id is wrong.

      - alert: FailmineTracesSetAside
        expr: max by (job) (failmine_traces_set_aside) > max by (job) (failmine_traces_set_aside offset 1h)
        labels: {severity: warning}
        annotations:
          summary: More traces could not be assembled.
          description: Their spans are kept. `collector status` gives the reasons.

      - alert: FailmineRequestsSetAside
        expr: max by (job) (failmine_requests_set_aside) > max by (job) (failmine_requests_set_aside offset 1h)
        labels: {severity: warning}
        annotations:
          summary: More acknowledged requests could not be stored.
          description: They are kept. `collector status` gives the reason, and `collector rebuild` tries them again.

      - alert: FailmineFilesDamaged
        expr: max by (job) (failmine_files_damaged) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A file of the store is missing, changed or unreadable, and backups are not whole.
          description: /healthz names it. Put it back, or run `collector rebuild`.

      - alert: FailmineNoSpans
        expr: sum by (job) (increase(failmine_accepted_total{kind="traces"}[6h])) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No span has arrived for hours.
          description: Check the agent's exporter, or lengthen this rule's window if its traffic is sparse.

      - alert: FailmineSampleOverdue
        expr: time() - max by (job) (failmine_last_sample_timestamp_seconds) > 8 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The queue has not been sampled for over eight days.
          description: Check that `miner serve` or `miner up` runs, and look in its log.
