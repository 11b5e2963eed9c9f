//! Builds a replica from its settings, and joins the parts.

use std::sync::Arc;

use tokio::{sync::watch, task::JoinSet};

use crate::{
    admin::{reconciler::Reconciler, repair::Repairer},
    authority::{Authority, Rezoner, Sweeper},
    cache::{Local, Redis},
    context::AppContext,
    delivery,
    display::Display,
    feed::{FeedEvent, Follower, Progress, Tail},
    housekeeping::{self, Heartbeat},
    metrics::Metrics,
    periodic::repeat,
    planner::Planner,
    settings::{Storage, Tuning},
    store::{Action, Commit, Getter, PoolSizes, Store},
    telemetry::Sampling,
};

/// One replica's parts, as the handlers use them.
pub struct App {
    pub context: AppContext,
    pub authority: Arc<Authority>,
    pub display: Arc<Display>,
    pub getter: Getter,
    pub planner: Planner,
    pub repairer: Repairer,
    /// The follower's. The replica is ready while that is connected.
    pub progress: watch::Receiver<Progress>,
    pub tail: Arc<Tail>,
    pub sampling: Sampling,
    pub heartbeat: Arc<Heartbeat>,
}

impl App {
    /// Starts the background work, which runs until the returned tasks are dropped. Every replica does
    /// all of it; none is a leader. It waits for neither the database nor Redis.
    pub fn start(
        storage: &Storage,
        tuning: &Tuning,
        sampling: Sampling,
    ) -> anyhow::Result<(Arc<Self>, JoinSet<()>)> {
        let (context, mut tasks) = (build_context(storage, tuning)?, JoinSet::new());
        let AppContext { store, local, metrics, .. } = context.clone();
        let (published, progress) = watch::channel(Progress::default());
        let display =
            Arc::new(Display::start(context.clone(), tuning, progress.clone(), &mut tasks));
        let for_redis = delivery::start(&context, tuning, progress.clone(), &mut tasks);

        // The write path may import no cache, so it is handed this instead.
        let (shown, clock) = (local.clone(), store.clock.clone());
        let after_commit = Box::new(move |commit: &Commit| {
            commit
                .published()
                .for_each(|(key, etag, record)| shown.spreads.keep(key, etag, record));
            let versions = commit.feed_entries.iter().map(|entry| (entry.key(), entry.version));
            shown.note_writes(versions, clock.uptime());
            if let Some(committed) = &for_redis {
                committed.keep(commit.written());
            }
        });
        let authority =
            Authority::start(store.clone(), metrics.clone(), tuning, after_commit, &mut tasks);
        let authority = Arc::new(authority);
        tasks.spawn(repeat(Sweeper::new(store.clone(), authority.clone())));
        tasks.spawn(repeat(Rezoner::new(store.clone(), authority.clone())));

        let (committers, warmer, clock) = (authority.clone(), display.clone(), store.clock.clone());
        let notify = Box::new(move |event: FeedEvent| {
            local.apply(&event);
            if let FeedEvent::Step { entries, .. } = event {
                committers.invalidate(entries);
                let to_warm = entries.iter().filter(|entry| entry.action == Some(Action::Warm));
                to_warm.for_each(|entry| warmer.refresh(&entry.key(), clock.uptime()));
            }
        });
        tasks.spawn(repeat(Follower::new(store.clone(), metrics, notify, published)));
        let reconciler =
            Reconciler::new(context.clone(), progress.clone(), tuning.reconcile_interval);
        tasks.spawn(repeat(reconciler));

        let getter = Getter::start(&store, tuning.read_connections, &mut tasks);
        let app = Self {
            heartbeat: housekeeping::start(&context, tuning, progress.clone(), &mut tasks),
            planner: Planner::new(&context, display.clone(), getter.clone()),
            getter,
            repairer: Repairer::new(context.clone(), tuning.repair_rate),
            tail: Tail::start(store, progress.clone(), &mut tasks),
            context,
            authority,
            display,
            progress,
            sampling,
        };
        Ok((Arc::new(app), tasks))
    }
}

fn build_context(storage: &Storage, tuning: &Tuning) -> anyhow::Result<AppContext> {
    let metrics = Arc::new(Metrics::default());
    let sizes = PoolSizes {
        writes: Authority::connections(tuning),
        loads: tuning.load_connections,
        reads: tuning.read_connections,
    };
    let standby = storage.standby_url.as_deref().filter(|url| !url.is_empty());
    Ok(AppContext {
        store: Arc::new(Store::new(&storage.database_url, standby, sizes, &metrics)?),
        local: Arc::new(Local::new(u64::from(tuning.local_cache_mib) << 20, metrics.clone())),
        redis: Redis::new(&storage.redis, tuning, metrics.clone())?.map(Arc::new),
        controls: Arc::default(),
        metrics,
        replica: replica_name(tuning).into(),
    })
}

fn replica_name(tuning: &Tuning) -> String {
    let given = tuning.replica_name.as_ref().filter(|name| !name.is_empty());
    given.map_or_else(
        || {
            format!(
                "{}-{}",
                std::env::var("HOSTNAME").unwrap_or_else(|_| "stockade".into()),
                std::process::id()
            )
        },
        Into::into,
    )
}
