//! The read path: the local tier, then Redis, then the standby, then the primary. Every answer says
//! where it came from and how fresh it is.

mod controls;
mod loader;
mod standby;
mod waiting;

use std::{sync::Arc, time::Duration};

use prometheus::IntCounter;
use stockade_api::v1::{ErrorReason, Source};
use stockade_core::{Key, Kind, Time, Version};
use tokio::{sync::oneshot, task::JoinSet};

pub use self::controls::Controls;
use self::{
    loader::Loader,
    waiting::{Loaded, Stage, Waiter, Waiting},
};
use crate::{
    cache::{Copy, Local, Redis},
    metrics::Metrics,
    settings::Tuning,
    store::{Store, Uptime},
    wire::{Failure, Result},
};

/// What a reader asks of an answer.
#[derive(Clone, Copy, Default)]
pub struct Want {
    pub min_version: Version,
    pub max_staleness: Option<Duration>,
}

pub struct Shown {
    pub copy: Copy,
    pub source: Source,
    /// Why no faster tier answered; empty for the local tier.
    pub fallback_reason: &'static str,
    pub as_of_time: Time,
    pub logical_expire_time: Time,
    pub is_stale: bool,
}

/// An answer, or a place in the queue for one.
pub enum Lookup {
    Shown(Shown),
    Waiting(oneshot::Receiver<Result<Loaded>>),
}

/// The rules and counters of one class of data.
struct Class {
    window: Duration,
    stale_limit: Duration,
    /// By [`Source`], from the local tier on.
    reads: [IntCounter; 4],
    stale: IntCounter,
}

impl Class {
    fn new(name: &str, window: Duration, tuning: &Tuning, metrics: &Metrics) -> Self {
        let reads = ["local", "redis", "standby", "primary"]
            .map(|source| metrics.display_reads.with_label_values(&[name, source]));
        Self {
            window,
            stale_limit: tuning.stale_limit.max(window),
            reads,
            stale: metrics.stale_answers.with_label_values(&[name]),
        }
    }
}

/// The tiers, and what governs them.
#[derive(Clone)]
pub struct Tiers {
    pub store: Arc<Store>,
    pub local: Arc<Local>,
    pub redis: Option<Arc<Redis>>,
    pub controls: Arc<Controls>,
    pub metrics: Arc<Metrics>,
    /// This replica's name.
    pub replica: Arc<str>,
}

impl Tiers {
    /// What to record as the writer of the entries that `part` of this replica reads.
    pub fn written_by(&self, part: &str) -> bytes::Bytes {
        format!("{} ({part})", self.replica).into()
    }
}

pub struct Display {
    tiers: Tiers,
    waiting: Arc<Waiting>,
    stock: Class,
    products: Class,
}

impl Display {
    pub fn start(
        tiers: Tiers,
        tuning: &Tuning,
        progress: tokio::sync::watch::Receiver<crate::feed::Progress>,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let waiting = Arc::new(Waiting::default());
        Loader::start(tiers.clone(), waiting.clone(), tuning, progress, tasks);
        let stock = Class::new("stock", tuning.freshness_window, tuning, &tiers.metrics);
        let products =
            Class::new("product", tuning.product_freshness_window, tuning, &tiers.metrics);
        Self { tiers, waiting, stock, products }
    }

    fn class(&self, key: &Key) -> &Class {
        if key.kind == Kind::Product { &self.products } else { &self.stock }
    }

    /// Answers from the local tier, or starts or joins a load. [`Display::finish`] waits for that.
    pub fn look_up(&self, key: &Key, want: Want) -> Result<Lookup> {
        let (class, now) = (self.class(key), self.tiers.store.clock.uptime());
        let primary_only = if want.max_staleness == Some(Duration::ZERO) {
            Some("max_staleness")
        } else {
            self.tiers
                .controls
                .bypasses(key, self.tiers.store.clock.time_at(now))
                .then_some("bypass")
        };
        let oldest = now
            - want.max_staleness.map_or(class.stale_limit, |limit| limit.min(class.stale_limit));
        let held = if primary_only.is_some() { None } else { self.tiers.local.get(key) };
        let reason = match held {
            None => primary_only.unwrap_or("local_miss"),
            Some(copy) if copy.entry().version < want.min_version => "min_version",
            Some(copy) if copy.as_of < oldest => "too_stale",
            Some(copy) => {
                let shown =
                    self.show(class, Loaded { copy, source: Source::Local, reason: "" }, now);
                if shown.is_stale {
                    self.refresh(key, now);
                }
                return Ok(Lookup::Shown(shown));
            }
        };

        let (reply, answer) = oneshot::channel();
        let waiter = Waiter {
            // A load that began before this replica's own write must not answer a read after it.
            min_version: want.min_version.max(self.tiers.local.newest(key)),
            min_as_of: oldest.max(now - class.window),
            last_resort_as_of: oldest,
            last_resort: None,
            is_primary_only: primary_only.is_some(),
            reason,
            reply: Some(reply),
        };
        self.waiting.join(key, waiter, self.first_stage(), &self.tiers.local)?;
        Ok(Lookup::Waiting(answer))
    }

    pub async fn finish(&self, key: &Key, want: Want, lookup: Lookup) -> Result<Shown> {
        let loaded = match lookup {
            Lookup::Shown(shown) => return Ok(shown),
            Lookup::Waiting(answer) => {
                answer.await.unwrap_or_else(|_| Err(Failure::shutting_down()))?
            }
        };
        let (class, now) = (self.class(key), self.tiers.store.clock.uptime());
        let version = loaded.copy.entry().version;
        if version < want.min_version {
            let message = format!(
                "SKU {} is at version {version} on the primary, below min_version {}",
                key.sku_id, want.min_version
            );
            return Err(Failure::new(ErrorReason::VersionNotReached, message));
        }
        if !loaded.reason.is_empty() {
            self.tiers.metrics.fallbacks.with_label_values(&[loaded.reason]).inc();
        }
        Ok(self.show(class, loaded, now))
    }

    /// Loads the key in the background, unless it is being loaded or the local tier has it fresh.
    pub fn refresh(&self, key: &Key, now: Uptime) {
        let waiter = Waiter { min_as_of: now - self.class(key).window, ..Waiter::default() };
        // Turned away, it is no loss: the next reader asks again.
        let _ = self.waiting.join(key, waiter, self.first_stage(), &self.tiers.local);
    }

    fn first_stage(&self) -> Stage {
        if self.tiers.redis.is_some() { Stage::Redis } else { Stage::Database }
    }

    fn show(&self, class: &Class, Loaded { copy, source, reason }: Loaded, now: Uptime) -> Shown {
        let is_stale = now > copy.as_of + class.window;
        class.reads[source as usize - Source::Local as usize].inc();
        if is_stale {
            class.stale.inc();
        }
        let as_of_time = self.tiers.store.clock.time_at(copy.as_of);
        let logical_expire_time = as_of_time + class.window;
        Shown { copy, source, fallback_reason: reason, as_of_time, logical_expire_time, is_stale }
    }
}
