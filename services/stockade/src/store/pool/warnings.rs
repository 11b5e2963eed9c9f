//! Notices the warnings that PostgreSQL sends on a connection.
//!
//! A commit whose wait for a synchronous standby is cancelled reports success, and only a warning
//! says that the standby may lack it. sqlx hands warnings to nothing but the current `tracing`
//! subscriber, so statements that must be durable run under this one.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing::{Dispatch, Event, Level, Subscriber, instrument::WithSubscriber};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

pub struct Warnings {
    any: Arc<AtomicBool>,
    subscriber: Dispatch,
}

struct Flag(Arc<AtomicBool>);

impl<S: Subscriber> Layer<S> for Flag {
    fn on_event(&self, _: &Event, _: Context<S>) {
        self.0.store(true, Relaxed);
    }
}

impl Warnings {
    pub fn new() -> Self {
        let any = Arc::<AtomicBool>::default();
        let only = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
        let subscriber = tracing_subscriber::registry().with(Flag(any.clone())).with(only).into();
        Self { any, subscriber }
    }

    pub fn watch<F: Future>(&self, statement: F) -> impl Future<Output = F::Output> + use<F> {
        statement.with_subscriber(self.subscriber.clone())
    }

    /// Whether there has been one since the last call.
    pub fn take(&self) -> bool {
        self.any.swap(false, Relaxed)
    }
}
