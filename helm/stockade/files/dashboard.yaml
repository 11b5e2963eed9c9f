# The Grafana dashboard: one row a layer. templates/dashboard.yaml lays it out.
# Each panel's queries map a legend to PromQL, in which $release selects the release's series.
rows:
  - title: Calls
    panels:
      - title: Calls by method
        unit: reqps
        queries:
          "{{method}}": sum by (method) (rate(stockade_calls_total{$release}[$__rate_interval]))
      - title: Latency, p99
        unit: s
        queries:
          "{{method}}": histogram_quantile(0.99, sum by (method, le) (rate(stockade_call_duration_seconds_bucket{$release}[$__rate_interval])))
      - title: Refusals and failures by reason
        unit: reqps
        queries:
          "{{reason}}": sum by (reason) (rate(stockade_calls_total{$release, reason!=""}[$__rate_interval]))
      - title: Changes by warehouse
        unit: ops
        queries:
          "{{warehouse}}": sum by (warehouse) (rate(stockade_changes_total{$release}[$__rate_interval]))
      - title: Retries given their first answer
        unit: reqps
        queries:
          replays: sum(rate(stockade_replays_total{$release}[$__rate_interval]))
      - title: Watchers
        unit: short
        queries:
          streams: sum(stockade_watchers{$release})

  - title: Caches
    panels:
      - title: Display answers by tier
        unit: reqps
        queries:
          "{{class}} from {{source}}": sum by (class, source) (rate(stockade_display_reads_total{$release}[$__rate_interval]))
      - title: Fallbacks by reason
        unit: reqps
        queries:
          "{{reason}}": sum by (reason) (rate(stockade_display_fallbacks_total{$release}[$__rate_interval]))
      - title: Stale answers
        unit: reqps
        queries:
          "{{class}}": sum by (class) (rate(stockade_display_stale_total{$release}[$__rate_interval]))
      - title: Old versions refused
        unit: ops
        queries:
          "{{tier}}, {{why}}": sum by (tier, why) (rate(stockade_cache_old_versions_refused_total{$release}[$__rate_interval]))
      - title: Local tier
        unit: bytes
        queries:
          "{{instance}}": stockade_cache_local_bytes{$release}
      - title: Redis answers (1), does not (0), or is not configured (-1)
        unit: short
        queries:
          "{{instance}}": stockade_redis_up{$release}

  - title: Database
    panels:
      - title: Primary answers
        unit: short
        queries:
          "{{instance}}": stockade_db_primary_up{$release}
      - title: Replicas that see a trouble
        unit: short
        queries:
          "{{kind}}": sum by (kind) (stockade_db_trouble{$release})
      - title: Standbys connected
        unit: short
        queries:
          standbys: max(stockade_db_standbys{$release})
      - title: How far the primary's clock is ahead
        unit: s
        queries:
          "{{instance}}": stockade_db_clock_skew_seconds{$release}
      - title: Wait for a connection, p99
        unit: s
        queries:
          "{{pool}}": histogram_quantile(0.99, sum by (pool, le) (rate(stockade_db_pool_wait_seconds_bucket{$release}[$__rate_interval])))
      - title: Requests in each commit
        unit: short
        queries:
          mean: sum(rate(stockade_db_group_size_sum{$release}[$__rate_interval])) / sum(rate(stockade_db_group_size_count{$release}[$__rate_interval]))
      - title: Commits decided again
        unit: ops
        queries:
          "{{kind}}": sum by (kind) (rate(stockade_db_conflicts_total{$release}[$__rate_interval]))
      - title: Keys loaded for display
        unit: ops
        queries:
          "{{source}}": sum by (source) (rate(stockade_cache_loads_total{$release}[$__rate_interval]))
      - title: Standby lag
        unit: s
        queries:
          lag: max(stockade_db_standby_lag_seconds{$release})

  - title: Sync
    panels:
      - title: Commit to cache, p99
        unit: s
        queries:
          "{{tier}}": histogram_quantile(0.99, sum by (tier, le) (rate(stockade_sync_commit_to_cache_seconds_bucket{$release}[$__rate_interval])))
      - title: Lag
        unit: s
        queries:
          "feed at {{instance}}": stockade_feed_lag_seconds{$release}
          oldest undelivered commit: max(stockade_sync_oldest_age_seconds{$release})
      - title: Backlog
        unit: short
        queries:
          waiting: max(stockade_sync_backlog_steps{$release})
          "{{state}} keys": max by (state) (stockade_sync_failed_deliveries{$release})
      - title: Retries by result
        unit: ops
        queries:
          "{{result}}": sum by (result) (rate(stockade_sync_retries_total{$release}[$__rate_interval]))
      - title: Oldest dead letter
        unit: s
        queries:
          age: max(stockade_sync_dead_letter_age_seconds{$release})
      - title: Drift in the last 15 minutes
        unit: short
        queries:
          "{{kind}}": sum by (kind) (increase(stockade_sync_drift_total{$release}[15m]))
          version gap, p99: histogram_quantile(0.99, sum by (le) (rate(stockade_sync_drift_version_gap_bucket{$release}[15m])))
