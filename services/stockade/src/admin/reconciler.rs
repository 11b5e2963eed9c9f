//! Compares a sample of both tiers with the primary, and repairs and records what differs. Nothing is
//! ever copied from a cache into the database.

use std::{collections::BTreeSet, time::Duration};

use stockade_core::{Key, Kind, Version};
use tokio::{sync::watch, time::sleep};

use super::{
    drift::Drift,
    repair::{Audit, Repaired, record, rewrite},
};
use crate::{
    cache::{Entry, Fetched},
    context::AppContext,
    feed::Progress,
    periodic::{Periodic, jittered},
    store::{Action, ItemFilter, Parsed},
};

/// How many keys a round takes from the local tier's busiest, and from the end of the feed.
const SAMPLE: usize = 250;
const RECENT_BYTES: i64 = 64 << 10;
/// How long a copy that is behind gets to catch up before it counts as drift.
const GRACE: Duration = Duration::from_secs(1);

struct Finding {
    key: Key,
    tier: &'static str,
    drift: Drift,
    cached: Option<Version>,
    truth: Version,
}

pub struct Reconciler {
    context: AppContext,
    progress: watch::Receiver<Progress>,
    interval: Duration,
}

/// What Redis and the local tier hold of one key.
type Copies = (Fetched, Option<Entry>);

impl Reconciler {
    pub fn new(
        context: AppContext,
        progress: watch::Receiver<Progress>,
        interval: Duration,
    ) -> Self {
        Self { context, progress, interval }
    }

    async fn sample(&self, progress: &Progress) -> anyhow::Result<Vec<Key>> {
        let local = self.context.local.clone();
        let mut keys = BTreeSet::from_iter(
            tokio::task::spawn_blocking(move || local.busiest(SAMPLE, |_| true)).await?,
        );
        let mut connection = self.context.store.background.get().await?;
        let start =
            connection.recent_point(progress.generation, progress.point, RECENT_BYTES).await?;
        let steps = connection.steps(start.step - 1, progress.point.step, RECENT_BYTES).await?;
        let entries = steps.iter().rev().flat_map(|step| step.entries().flatten());
        keys.extend(entries.take(SAMPLE).map(|entry| entry.key()));
        Ok(keys.into_iter().collect())
    }

    async fn copies(&self, generation: i64, keys: &[Key]) -> Vec<Copies> {
        // An outage of Redis is the monitor's to report; the local tier can still be checked.
        let fetched = match &self.context.redis {
            Some(redis) => redis.fetch(generation, keys).await.unwrap_or_default(),
            None => Vec::new(),
        };
        let fetched = fetched.into_iter().chain(std::iter::repeat_with(|| Fetched::Nothing));
        let local = |key| {
            self.context
                .local
                .peek(key)
                .filter(crate::cache::Cached::is_vouched)
                .map(|copy| copy.entry().clone())
        };
        fetched.zip(keys.iter().map(local)).collect()
    }

    async fn find(&self, progress: &Progress) -> anyhow::Result<Vec<Finding>> {
        let (keys, store) = (self.sample(progress).await?, &self.context.store);
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let copies = self.copies(progress.generation, &keys).await;
        let snapshot = store.background.get().await?.snapshot(&keys).await?;
        let (truths, read_by) =
            (Entry::all_of(&keys, snapshot, &bytes::Bytes::new()), store.clock.uptime());
        let mut findings = compare(&keys, copies, &truths);
        if !findings.iter().any(|finding| finding.drift == Drift::Behind) {
            return Ok(findings);
        }

        // A copy is behind for no good reason only once the feed has been followed, and delivered,
        // past the moment at which the primary was read.
        sleep(GRACE / 2).await;
        let followed = *self.progress.borrow();
        sleep(GRACE / 2).await;
        let is_followed =
            followed.complete_to > read_by && followed.generation == progress.generation;
        let is_delivered =
            store.background.get().await?.delivery_summary().await?.step >= followed.point.step;
        findings.retain(|finding| finding.drift != Drift::Behind);
        let again = compare(&keys, self.copies(progress.generation, &keys).await, &truths);
        let is_late = |finding: &Finding| {
            finding.drift == Drift::Behind
                && is_followed
                && (is_delivered || finding.tier == "local")
        };
        findings.extend(again.into_iter().filter(is_late));
        Ok(findings)
    }

    async fn repair(
        &self,
        Finding { key, tier, drift, cached, truth }: Finding,
    ) -> anyhow::Result<()> {
        let (kind, how) = match drift {
            Drift::Behind => ("behind", "was behind the primary"),
            Drift::Ahead => ("ahead", "was ahead of the primary"),
            Drift::Content => ("content", "had other content than the primary"),
        };
        let Key { owner_id, warehouse_id, sku_id, .. } = &key;
        tracing::warn!(%owner_id, %warehouse_id, %sku_id, tier, kind, cache_version = cached, data_version = truth, "a cache entry has drifted");
        let metrics = &self.context.metrics;
        metrics.drift.with_label_values(&[kind]).inc();
        metrics.drift_version_gap.observe(f64::from(
            u32::try_from(cached.unwrap_or(truth).abs_diff(truth)).unwrap_or(u32::MAX),
        ));

        let keys = std::slice::from_ref(&key);
        // If Redis was not reached, what it holds is found again when it is back.
        let rewritten = rewrite(&self.context, keys, Action::Evict, "reconciler").await?.repaired;
        let repaired =
            rewritten.into_iter().map(|repaired| Repaired { before: cached, ..repaired }).collect();
        let scope = ItemFilter {
            owner_id: Some(owner_id.clone()),
            warehouse_id: (key.kind != Kind::Product).then(|| warehouse_id.clone()),
            sku_id: Some(sku_id.clone()),
            ..ItemFilter::default()
        };
        let audit = Audit {
            reason: format!("the {tier} entry {how}"),
            caller: self.context.replica.to_string(),
            operator_id: String::new(),
        };
        record(&self.context.store, &format!("drift_{kind}"), audit, &scope, repaired).await?;
        Ok(())
    }
}

fn compare(keys: &[Key], copies: Vec<Copies>, truths: &[Parsed<Entry>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((key, (fetched, local)), truth) in keys.iter().zip(copies).zip(truths) {
        // A damaged record is no reason to drop what the caches still have of it.
        let Ok(truth) = truth else { continue };
        let of = |entry: Entry| Some((Drift::between(&entry, truth)?, Some(entry.version)));
        let in_redis = match fetched {
            Fetched::Entry(entry) => of(entry),
            Fetched::Garbage => Some((Drift::Content, None)),
            Fetched::Nothing => None,
        };
        // One repair mends both tiers.
        let found = in_redis.map(|found| ("Redis", found)).or_else(|| Some(("local", of(local?)?)));
        findings.extend(found.map(|(tier, (drift, cached))| Finding {
            key: key.clone(),
            tier,
            drift,
            cached,
            truth: truth.version,
        }));
    }
    findings
}

impl Periodic for Reconciler {
    const NAME: &'static str = "reconciler";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        sleep(jittered(self.interval)).await;
        let progress = *self
            .progress
            .wait_for(|progress| progress.is_connected && progress.generation != 0)
            .await?;
        for finding in self.find(&progress).await? {
            self.repair(finding).await?;
        }
        Ok(Duration::ZERO)
    }
}
