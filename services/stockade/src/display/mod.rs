//! The read path: the local tier, then Redis, then the standby, then the primary. Every answer says
//! where it came from and how fresh it is.

mod loader;
mod requirement;
mod single_flight;
mod standby;

use std::{sync::Arc, time::Duration};

use prometheus::IntCounter;
use stockade_api::v1::{ErrorReason, Source};
use stockade_core::{Key, Kind, Time, Version};
use tokio::{sync::oneshot, task::JoinSet};

use self::{
    loader::Loader,
    requirement::{Fit, Requirement},
    single_flight::{Loaded, SingleFlight, Stage, Waiter},
};
use crate::{
    cache::Cached,
    context::AppContext,
    metrics::Metrics,
    settings::Tuning,
    store::Uptime,
    wire::{Failure, Result},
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
}

pub struct Display {
    context: AppContext,
    flights: Arc<SingleFlight>,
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
        Self { context, flights, stock, products }
    }

    fn class(&self, key: &Key) -> &Class {
        if key.kind == Kind::Item { &self.stock } else { &self.products }
    }

    /// Answers from the local tier, or starts or joins a load. [`Display::finish`] waits for that.
    pub fn look_up(&self, key: &Key, want: Want) -> Result<Lookup> {
        let (class, now) = (self.class(key), self.context.store.clock.uptime());
        let primary_only = if want.max_staleness == Some(Duration::ZERO) {
            Some("max_staleness")
        } else if self.context.store.has_new_primary() {
            Some("new_primary")
        } else {
            self.context
                .controls
                .bypasses(key, self.context.store.clock.time_at(now))
                .then_some("bypass")
        };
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
        let is_stale = now > copy.as_of + class.window;
        class.reads[source as usize - Source::Local as usize].inc();
        if is_stale {
            class.stale.inc();
        }
        let as_of_time = self.context.store.clock.time_at(copy.as_of);
        let logical_expire_time = as_of_time + class.window;
        Shown { copy, source, fallback_reason: reason, as_of_time, logical_expire_time, is_stale }
    }
}
