# Prometheus alerts. The chart narrows the job matcher to its own release.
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
      - alert: StockadeCallsFailing
        expr: >-
          sum by (namespace, job) (rate(stockade_calls_total{job="stockade", reason=~"INTERNAL|PRIMARY_UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
          / sum by (namespace, job) (rate(stockade_calls_total{job="stockade"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls fail. Refusals such as INSUFFICIENT_STOCK do not count.
          description: The replicas' logs have the cause.
      - alert: StockadeSheddingLoad
        expr: sum by (namespace, job) (rate(stockade_calls_total{job="stockade", reason="OVERLOADED"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls are being refused as OVERLOADED.
          description: Add replicas if they are short of CPU. Otherwise look at the primary.
      - alert: StockadeReservationsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, le)
          (rate(stockade_call_duration_seconds_bucket{job="stockade", method="AuthorizeReservation"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p99 of AuthorizeReservation is over 500 ms.
          description: Look at the primary's disk, and for outside transactions that hold stock rows.

  - name: stockade.caches
    rules:
      - alert: StockadeRedisDown
        expr: stockade_redis_up{job="stockade"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot reach Redis.
          description: Writes are unaffected. Display reads that miss the local tier go to the database.
      - alert: StockadeAnswersStale
        expr: >-
          sum by (namespace, job) (rate(stockade_display_stale_total{job="stockade"}[5m]))
          / sum by (namespace, job) (rate(stockade_display_reads_total{job="stockade"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of display answers are marked stale.
          description: Run `stockade explain` on an item to see which replica is behind.

  - name: stockade.database
    rules:
      - alert: StockadePrimaryUnreachable
        expr: stockade_db_primary_up{job="stockade"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach the primary, and takes no writes.
          description: Replicas reconnect by themselves once PostgreSQL is back.
      - alert: StockadePoolExhausted
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, pool, le)
          (rate(stockade_db_pool_wait_seconds_bucket{job="stockade"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work waits over 500 ms for a database connection.
          description: Look for slow queries, or enlarge the pool within the connection budget.
      - alert: StockadeStandbyLagging
        expr: stockade_db_standby_lag_seconds{job="stockade"} > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The standby is over 30 s behind.
          description: Display loads have moved to the primary. Look at the standby's replay.

  - name: stockade.sync
    rules:
      - alert: StockadeFeedLagging
        expr: stockade_feed_lag_seconds{job="stockade"} > 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica's view of the feed is over 2 s old.
          description: Its cached answers expire, and its watchers wait. Run `stockade explain` on an item.
      - alert: StockadeSyncBacklog
        expr: max by (namespace, job) (stockade_sync_oldest_age_seconds{job="stockade"}) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A commit has waited over 30 s for the relay or Redis.
          description: Run `stockade events list`.
      - alert: StockadeDeadLetters
        expr: max by (namespace, job) (stockade_sync_failed_deliveries{job="stockade", state="dead"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Some keys could not be written to Redis after every retry.
          description: Run `stockade events list` for the last error, then `stockade events retry`.
      - alert: StockadeCacheDrift
        expr: sum by (namespace, job, kind) (increase(stockade_sync_drift_total{job="stockade", kind=~"ahead|content"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A cache held something that the primary never did, and it was evicted.
          description: Find out what else writes to this Redis.
