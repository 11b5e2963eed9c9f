//! Every metric, in four layers: calls, caches, database and sync. All labels are bounded.

use std::collections::HashSet;

use parking_lot::Mutex;
use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};
use stockade_core::WarehouseId;

const SECONDS: &[f64] =
    &[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];
const SIZES: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0];
/// Warehouses past this many share the label `other`.
const LABELLED_WAREHOUSES: usize = 200;

pub struct Metrics {
    registry: Registry,
    warehouses: Mutex<HashSet<WarehouseId>>,

    pub calls: IntCounterVec,
    pub call_duration: HistogramVec,
    pub replays: IntCounter,
    changes: IntCounterVec,

    pub display_reads: IntCounterVec,
    pub fallbacks: IntCounterVec,
    pub stale_answers: IntCounterVec,
    pub old_versions_refused: IntCounterVec,
    pub loads: IntCounterVec,
    pub local_bytes: IntGauge,
    pub redis_up: IntGauge,

    pub pool_wait: HistogramVec,
    pub group_size: Histogram,
    pub conflicts: IntCounterVec,
    pub plans: IntCounterVec,
    pub primary_up: IntGauge,
    pub troubles: IntGaugeVec,
    pub standbys: IntGauge,
    pub standby_lag: Gauge,
    pub clock_skew: Gauge,

    pub feed_lag: Gauge,
    pub generations: IntCounter,
    pub sync_backlog: IntGauge,
    pub sync_oldest_age: Gauge,
    pub commit_to_cache: HistogramVec,
    pub sync_retries: IntCounterVec,
    pub failed_deliveries: IntGaugeVec,
    pub dead_letter_age: Gauge,
    pub drift: IntCounterVec,
    pub drift_version_gap: Histogram,
    pub watchers: IntGauge,
}

struct Builder(Registry);

impl Builder {
    fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> M {
        let metric = metric.expect("a valid metric");
        self.0.register(Box::new(metric.clone())).expect("a unique name");
        metric
    }

    /// A counter whose series for `known` exist from the start, so that an alert sees their first rise.
    fn counters(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        known: &[&[&str]],
    ) -> IntCounterVec {
        let counters = self.add(IntCounterVec::new(Opts::new(name, help), labels));
        for values in known {
            counters.with_label_values(values).reset();
        }
        counters
    }

    fn durations(&self, name: &str, help: &str, label: &str) -> HistogramVec {
        self.add(HistogramVec::new(
            HistogramOpts::new(name, help).buckets(SECONDS.into()),
            &[label],
        ))
    }

    fn sizes(&self, name: &str, help: &str) -> Histogram {
        self.add(Histogram::with_opts(HistogramOpts::new(name, help).buckets(SIZES.into())))
    }
}

impl Default for Metrics {
    #[rustfmt::skip]
    fn default() -> Self {
        let b = Builder(Registry::new_custom(Some("stockade".into()), None).expect("a valid prefix"));
        Self {
            calls: b.counters("calls_total", "Calls, by method, gRPC code and error reason.", &["method", "code", "reason"], &[]),
            call_duration: b.durations("call_duration_seconds", "Time to answer a call.", "method"),
            replays: b.add(IntCounter::new("replays_total", "Writes answered with their stored first answer.")),
            changes: b.counters("changes_total", "Changes that this replica committed.", &["warehouse"], &[]),

            display_reads: b.counters("display_reads_total", "Display answers, by data class and tier.", &["class", "source"], &[]),
            fallbacks: b.counters("display_fallbacks_total", "Display answers that missed the local tier, by why.", &["reason"], &[&["redis_miss"]]),
            stale_answers: b.counters("display_stale_total", "Display answers marked stale.", &["class"], &[&["stock"], &["product"]]),
            old_versions_refused: b.counters("cache_old_versions_refused_total", "Entries that a tier refused as older than, or a repeat of, what it knew.", &["tier", "why"],
                &[&["local", "older"], &["local", "repeated"], &["redis", "older"], &["redis", "repeated"]]),
            loads: b.counters("cache_loads_total", "Keys read from a database for display.", &["source"], &[&["primary"], &["standby"]]),
            local_bytes: b.add(IntGauge::new("cache_local_bytes", "The size of the local tier.")),
            redis_up: b.add(IntGauge::new("redis_up", "1 if Redis answers, 0 if not, -1 if there is none.")),

            pool_wait: b.durations("db_pool_wait_seconds", "Time spent waiting for a free connection.", "pool"),
            group_size: b.sizes("db_group_size", "Requests in each commit."),
            conflicts: b.counters("db_conflicts_total", "Commits that had to be decided again, by why.", &["kind"], &[&["stale"], &["taken"], &["blocked"]]),
            plans: b.counters("sourcing_plans_total", "Choices of warehouses for orders, by how they ended.", &["result"], &[&["exact"], &["inexact"], &["outdated"]]),
            primary_up: b.add(IntGauge::new("db_primary_up", "1 if the primary answers.")),
            troubles: b.add(IntGaugeVec::new(Opts::new("db_trouble", "1 while the primary has this kind of trouble."), &["kind"])),
            standbys: b.add(IntGauge::new("db_standbys", "Streaming standbys that are connected to the primary.")),
            clock_skew: b.add(Gauge::new("db_clock_skew_seconds", "How far the primary's clock is ahead of this replica's.")),
            standby_lag: b.add(Gauge::new("db_standby_lag_seconds", "How long the standby has lacked a step of the feed.")),

            feed_lag: b.add(Gauge::new("feed_lag_seconds", "How far behind the present this replica's view of the feed is.")),
            generations: b.add(IntCounter::new("feed_generations_total", "Times that this replica started its caches afresh.")),
            sync_backlog: b.add(IntGauge::new("sync_backlog_steps", "Commits in the feed that have not been offered to Redis.")),
            sync_oldest_age: b.add(Gauge::new("sync_oldest_age_seconds", "The age of the oldest commit that awaits the relay or Redis.")),
            commit_to_cache: b.durations("sync_commit_to_cache_seconds", "Time from a commit until a tier reflects it.", "tier"),
            sync_retries: b.counters("sync_retries_total", "Retries of failed Redis keys, by result.", &["result"], &[&["delivered"], &["failed"], &["dead"]]),
            failed_deliveries: b.add(IntGaugeVec::new(Opts::new("sync_failed_deliveries", "Keys that are retrying or dead."), &["state"])),
            dead_letter_age: b.add(Gauge::new("sync_dead_letter_age_seconds", "The age of the oldest dead letter.")),
            drift: b.counters("sync_drift_total", "Cache entries that the reconciler found wrong.", &["kind"], &[&["behind"], &["ahead"], &["content"]]),
            drift_version_gap: b.sizes("sync_drift_version_gap", "How many versions off a drifted entry was."),
            watchers: b.add(IntGauge::new("watchers", "Open WatchChanges streams.")),

            warehouses: Mutex::default(),
            registry: b.0,
        }
    }
}

impl Metrics {
    pub fn count_changes(&self, warehouse: &WarehouseId, count: u64) {
        let mut labelled = self.warehouses.lock();
        if labelled.len() < LABELLED_WAREHOUSES {
            labelled.insert(warehouse.clone());
        }
        let label = if labelled.contains(warehouse) { warehouse.as_str() } else { "other" };
        self.changes.with_label_values(&[label]).inc_by(count);
    }

    /// Everything, in Prometheus's text format.
    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
