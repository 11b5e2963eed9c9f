# Prometheus alerts. The chart narrows the job matcher to its own release, and puts alerts.runbookUrl
# in place of docs/operations.md.
groups:
  - name: stockade.calls
    rules:
      - alert: StockadeDown
        expr: absent(up{job="stockade"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped.
          description: Look at the pods' events and logs.
          runbook_url: docs/operations.md#runbook
      - alert: StockadeCallsFailing
        expr: >-
          sum by (namespace, job) (rate(stockade_calls_total{job="stockade", reason=~"INTERNAL|PRIMARY_UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
          / sum by (namespace, job) (rate(stockade_calls_total{job="stockade"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail. Refusals such as INSUFFICIENT_STOCK do not count."
          description: The replicas' logs have the cause.
          runbook_url: docs/operations.md#calls-fail-with-primary_unavailable
      - alert: StockadeSheddingLoad
        expr: sum by (namespace, job) (rate(stockade_calls_total{job="stockade", reason="OVERLOADED"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} calls a second are refused as OVERLOADED."
          description: Add replicas if they are short of CPU. Otherwise look at the primary.
          runbook_url: docs/operations.md#writes-are-slow-or-overloaded
      - alert: StockadeReservationsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, le)
          (rate(stockade_call_duration_seconds_bucket{job="stockade", method="AuthorizeReservation"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of AuthorizeReservation is {{ $value | humanizeDuration }}."
          description: Look at the primary's disk, and for outside transactions that hold stock rows.
          runbook_url: docs/operations.md#writes-are-slow-or-overloaded

  - name: stockade.caches
    rules:
      - alert: StockadeRedisDown
        expr: stockade_redis_up{job="stockade"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} cannot reach Redis."
          description: Writes are unaffected. Display reads that miss the local tier go to the database.
          runbook_url: docs/operations.md#redis-is-down-or-behind
      - alert: StockadeAnswersStale
        expr: >-
          sum by (namespace, job) (rate(stockade_display_stale_total{job="stockade"}[5m]))
          / sum by (namespace, job) (rate(stockade_display_reads_total{job="stockade"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of display answers are marked stale."
          description: Run `stockade explain` on an item to see which replica is behind.
          runbook_url: docs/operations.md#stale-answers

  - name: stockade.database
    rules:
      - alert: StockadePrimaryUnreachable
        expr: stockade_db_primary_up{job="stockade"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Replica {{ $labels.instance }} cannot reach the primary, and takes no writes."
          description: Replicas reconnect by themselves once PostgreSQL is back.
          runbook_url: docs/operations.md#calls-fail-with-primary_unavailable
      - alert: StockadeWritesFailing
        expr: sum by (namespace, job) (stockade_db_trouble{job="stockade", kind="writes_failing"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Writes fail in the database on {{ $value }} replicas."
          description: The replicas' logs have the cause.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadeDiskFull
        expr: sum by (namespace, job) (stockade_db_trouble{job="stockade", kind="disk_full"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "The primary's disk is full, as {{ $value }} replicas have found."
          description: Give it room. Writes resume by themselves.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadeSynchronousStandbyLost
        expr: sum by (namespace, job) (stockade_db_trouble{job="stockade", kind="standby_lost"}) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No synchronous standby confirms commits, so {{ $value }} replicas acknowledge no write."
          description: Bring the standby back, or have commits wait for another.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadeNoSynchronousStandby
        expr: sum by (namespace, job) (stockade_db_trouble{job="stockade", kind="no_synchronous_standby"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits wait for no standby, as {{ $value }} replicas have found."
          description: A failover can lose acknowledged writes. Set synchronous_standby_names.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadeFsyncOff
        expr: sum by (namespace, job) (stockade_db_trouble{job="stockade", kind="fsync_off"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The primary has fsync = off, as {{ $value }} replicas have found."
          description: A power cut can lose or corrupt anything. Turn it on.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadeClockSkew
        expr: abs(stockade_db_clock_skew_seconds{job="stockade"}) > 0.5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The primary's clock is {{ $value | humanizeDuration }} from that of replica {{ $labels.instance }}."
          description: Replicas ignore a step that their own clocks do not share. Correct the clock that is wrong.
          runbook_url: docs/operations.md#the-primary-is-in-trouble
      - alert: StockadePoolExhausted
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, pool, le)
          (rate(stockade_db_pool_wait_seconds_bucket{job="stockade"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 wait for a connection of the pool {{ $labels.pool }} is {{ $value | humanizeDuration }}."
          description: Look for slow queries, or enlarge the pool within the connection budget.
          runbook_url: docs/operations.md#writes-are-slow-or-overloaded
      - alert: StockadeStandbyLagging
        expr: stockade_db_standby_lag_seconds{job="stockade"} > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The standby is {{ $value | humanizeDuration }} behind."
          description: Display loads have moved to the primary. Look at the standby's replay.
          runbook_url: docs/operations.md#display-reads-load-the-primary

  - name: stockade.sync
    rules:
      - alert: StockadeFeedLagging
        expr: stockade_feed_lag_seconds{job="stockade"} > 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Replica {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the feed."
          description: Its cached answers expire, and its watchers wait. Run `stockade explain` on an item.
          runbook_url: docs/operations.md#stale-answers
      - alert: StockadeSyncBacklog
        expr: max by (namespace, job) (stockade_sync_oldest_age_seconds{job="stockade"}) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A commit has waited {{ $value | humanizeDuration }} for the relay or Redis."
          description: Run `stockade events list`.
          runbook_url: docs/operations.md#redis-is-down-or-behind
      - alert: StockadeDeadLetters
        expr: max by (namespace, job) (stockade_sync_failed_deliveries{job="stockade", state="dead"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} keys could not be written to Redis after every retry."
          description: Run `stockade events list` for the last error, then `stockade events retry`.
          runbook_url: docs/operations.md#dead-letters
      - alert: StockadeCacheDrift
        expr: sum by (namespace, job, kind) (increase(stockade_sync_drift_total{job="stockade", kind=~"ahead|content"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A cache held something that the primary never did, {{ $value | humanize }} times in 15 minutes ({{ $labels.kind }})."
          description: Find out what else writes to this Redis.
          runbook_url: docs/operations.md#drift
