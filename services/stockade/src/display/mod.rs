//! The read path: the local tier, then Redis, then the standby, then the primary. Every answer says
//! where it came from and how fresh it is.

mod loader;
mod requirement;
mod single_flight;
mod spreads;
mod standby;

use std::{sync::Arc, time::Duration};

use prometheus::IntCounter;
use stockade_api::v1::{self as pb, ErrorReason, Source};
use stockade_core::{Key, Kind, Time, Version, sourcing::Spread};
use tokio::{sync::oneshot, task::JoinSet};

use self::{
    loader::Loader,
    requirement::{Fit, Requirement},
    single_flight::{Loaded, SingleFlight, Stage, Waiter},
    spreads::{Gathered, Need, SpreadReader},
};
use crate::{
    cache::Cached,
    context::AppContext,
    metrics::Metrics,
    settings::Tuning,
    store::Uptime,
    wire::{Failure, Result, messages::timestamp},
};

/// What a reader asks of an answer.
#[derive(Clone, Copy, Default)]
pub struct Want {
    pub min_version: Version,
    pub max_staleness: Option<Duration>,
}

pub struct Shown {
    pub copy: Cached,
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

    /// Counts an answer, and says whether it is stale.
    fn count(&self, source: Source, as_of: Uptime, now: Uptime) -> bool {
        let is_stale = now > as_of + self.window;
        self.reads[source as usize - Source::Local as usize].inc();
        if is_stale {
            self.stale.inc();
        }
        is_stale
    }
}

pub struct Display {
    context: AppContext,
    flights: Arc<SingleFlight>,
    spreads: SpreadReader,
    stock: Class,
    /// And warehouses.
    products: Class,
}

impl Display {
    pub fn start(
        context: AppContext,
        tuning: &Tuning,
        progress: tokio::sync::watch::Receiver<crate::feed::Progress>,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let flights = Arc::new(SingleFlight::default());
        Loader::start(context.clone(), flights.clone(), tuning, progress, tasks);
        let stock = Class::new("stock", tuning.freshness_window, tuning, &context.metrics);
        let products =
            Class::new("product", tuning.product_freshness_window, tuning, &context.metrics);
        let spreads = SpreadReader::start(context.clone(), tasks);
        Self { context, flights, spreads, stock, products }
    }

    fn class(&self, key: &Key) -> &Class {
        if key.kind == Kind::Item { &self.stock } else { &self.products }
    }

    /// Why no cache may answer, whatever the key.
    fn primary_only(&self, max_staleness: Option<Duration>) -> Option<&'static str> {
        if max_staleness == Some(Duration::ZERO) {
            Some("max_staleness")
        } else {
            self.context.store.has_new_primary().then_some("new_primary")
        }
    }

    async fn gather(
        &self,
        keys: &[Key],
        max_staleness: Option<Duration>,
        is_for_display: bool,
    ) -> Result<Gathered> {
        let (Class { window, stale_limit, .. }, now) =
            (&self.stock, self.context.store.clock.uptime());
        let need = Need {
            fresh_since: now - *window,
            usable_since: now - max_staleness.map_or(*stale_limit, |age| age.min(*stale_limit)),
            primary_only: self.primary_only(max_staleness),
            is_for_display,
        };
        self.spreads.gather(keys, need).await
    }

    /// SKUs across warehouses, with the promise that stock has. Each key is a product's, or has no SKU
    /// for the owner's warehouse records.
    pub async fn spreads(
        &self,
        keys: &[Key],
        max_staleness: Option<Duration>,
    ) -> Result<(Vec<Arc<Spread>>, pb::Freshness)> {
        let Gathered { spreads, as_of, source, reason } =
            self.gather(keys, max_staleness, true).await?;
        if !reason.is_empty() {
            self.context.metrics.fallbacks.with_label_values(&[reason]).inc();
        }
        let (clock, class) = (&self.context.store.clock, &self.stock);
        let freshness = pb::Freshness {
            source: source.into(),
            served_by: String::from(&*self.context.replica),
            as_of_time: Some(timestamp(clock.time_at(as_of))),
            logical_expire_time: Some(timestamp(clock.time_at(as_of) + class.window)),
            stale: class.count(source, as_of, clock.uptime()),
            fallback_reason: reason.into(),
        };
        Ok((spreads, freshness))
    }

    /// The same to plan an order from: as the primary has them, or else within the freshness window.
    pub async fn spreads_to_plan(
        &self,
        keys: &[Key],
        from_primary: bool,
    ) -> Result<Vec<Arc<Spread>>> {
        let max_staleness = if from_primary { Duration::ZERO } else { self.stock.window };
        Ok(self.gather(keys, Some(max_staleness), false).await?.spreads)
    }

    /// Answers from the local tier, or starts or joins a load. [`Display::finish`] waits for that.
    pub fn look_up(&self, key: &Key, want: Want) -> Result<Lookup> {
        let (class, now) = (self.class(key), self.context.store.clock.uptime());
        let primary_only = self.primary_only(want.max_staleness).or_else(|| {
            self.context
                .controls
                .bypasses(key, self.context.store.clock.time_at(now))
                .then_some("bypass")
        });
        let oldest = want.max_staleness.map_or(class.stale_limit, |age| age.min(class.stale_limit));
        let copy = self.context.local.get(key);
        let mut requirement = Requirement {
            min_version: want.min_version,
            fresh_since: now - class.window,
            usable_since: (now - oldest).max(self.context.local.last_forgotten_write()),
            primary_only,
        };
        let reason = match copy.map(|copy| (requirement.fit(&copy), copy)) {
            None => primary_only.unwrap_or("local_miss"),
            Some((Fit::Unfit(reason), _)) => reason,
            Some((fit, copy)) => {
                if fit == Fit::Stale {
                    self.refresh(key, now);
                }
                let loaded = Loaded { copy, source: Source::Local, reason: "" };
                return Ok(Lookup::Shown(self.show(class, loaded, now)));
            }
        };

        // A load that began before this replica's own write must not answer a read after it.
        requirement.min_version = want.min_version.max(self.context.local.newest(key));
        // The follower may have started again since this was first read.
        requirement.usable_since =
            requirement.usable_since.max(self.context.local.last_forgotten_write());
        let (reply, answer) = oneshot::channel();
        let waiter = Waiter { requirement, last_resort: None, reason, reply: Some(reply) };
        self.flights.join(key, waiter, self.first_stage(), &self.context.local)?;
        Ok(Lookup::Waiting(answer))
    }

    pub async fn finish(&self, key: &Key, want: Want, lookup: Lookup) -> Result<Shown> {
        let loaded = match lookup {
            Lookup::Shown(shown) => return Ok(shown),
            Lookup::Waiting(answer) => {
                answer.await.unwrap_or_else(|_| Err(Failure::shutting_down()))?
            }
        };
        let (class, now) = (self.class(key), self.context.store.clock.uptime());
        let version = loaded.copy.entry().version;
        if version < want.min_version {
            let subject = match key.kind {
                Kind::Warehouse => format!("warehouse {}", key.warehouse_id),
                _ => format!("SKU {}", key.sku_id),
            };
            let message = format!(
                "{subject} is at version {version} on the primary, below min_version {}",
                want.min_version
            );
            return Err(Failure::new(ErrorReason::VersionNotReached, message));
        }
        if !loaded.reason.is_empty() {
            self.context.metrics.fallbacks.with_label_values(&[loaded.reason]).inc();
        }
        Ok(self.show(class, loaded, now))
    }

    /// Loads the key in the background, unless it is being loaded or the local tier has it fresh.
    pub fn refresh(&self, key: &Key, now: Uptime) {
        let fresh_since = now - self.class(key).window;
        let requirement = Requirement { fresh_since, ..Requirement::default() };
        let waiter = Waiter { requirement, ..Waiter::default() };
        // Turned away, it is no loss: the next reader asks again.
        let _ = self.flights.join(key, waiter, self.first_stage(), &self.context.local);
    }

    fn first_stage(&self) -> Stage {
        if self.context.redis.is_some() { Stage::Redis } else { Stage::Database }
    }

    fn show(&self, class: &Class, Loaded { copy, source, reason }: Loaded, now: Uptime) -> Shown {
        let is_stale = class.count(source, copy.as_of, now);
        let as_of_time = self.context.store.clock.time_at(copy.as_of);
        let logical_expire_time = as_of_time + class.window;
        Shown { copy, source, fallback_reason: reason, as_of_time, logical_expire_time, is_stale }
    }
}
