//! Builds a replica from its settings, and joins the parts.

use std::sync::Arc;

use tokio::{sync::watch, task::JoinSet};

use crate::{
    authority::{Authority, Sweeper},
    cache::{Local, Redis},
    display::{Display, Tiers},
    feed::{Follower, News, Progress, Tail},
    metrics::Metrics,
    periodic::repeat,
    settings::{Storage, Tuning},
    store::{Getter, PoolSizes, Store, commit::Commit, outbox::Action},
    sync::{self, repair::Repairer},
    telemetry::Sampling,
};

/// One replica's parts, as the handlers use them.
pub struct App {
    pub tiers: Tiers,
    pub authority: Arc<Authority>,
    pub display: Arc<Display>,
    pub getter: Getter,
    pub repairer: Repairer,
    /// The follower's. The replica is ready while that is connected.
    pub progress: watch::Receiver<Progress>,
    pub tail: Arc<Tail>,
    pub sampling: Sampling,
    pub listing: Arc<sync::Listing>,
}

impl App {
    /// Starts the background work, which runs until the returned tasks are dropped. It waits for
    /// neither the database nor Redis.
    pub fn start(
        storage: &Storage,
        tuning: &Tuning,
        sampling: Sampling,
    ) -> anyhow::Result<(Arc<Self>, JoinSet<()>)> {
        let (metrics, mut tasks) = (Arc::new(Metrics::default()), JoinSet::new());
        let sizes = PoolSizes {
            writes: Authority::connections(tuning),
            loads: tuning.load_connections,
            reads: tuning.read_connections,
        };
        let standby = storage.standby_url.as_deref().filter(|url| !url.is_empty());
        let store = Arc::new(Store::new(&storage.database_url, standby, sizes, &metrics)?);
        let local = Arc::new(Local::new(u64::from(tuning.local_cache_mib) << 20, metrics.clone()));
        let tiers = Tiers {
            store: store.clone(),
            local: local.clone(),
            redis: Redis::new(&storage.redis, tuning, metrics.clone())?.map(Arc::new),
            controls: Arc::default(),
            metrics: metrics.clone(),
            replica: replica_name(tuning).into(),
        };
        let (published, progress) = watch::channel(Progress::default());
        let display = Arc::new(Display::start(tiers.clone(), tuning, progress.clone(), &mut tasks));

        let (shown, committed) = (local.clone(), Arc::new(sync::Committed::default()));
        let for_redis = tiers.redis.is_some().then(|| committed.clone());
        let after_commit = Box::new(move |commit: &Commit| {
            shown.note_writes(commit.feed_entries.iter().map(|entry| (entry.key(), entry.version)));
            if let Some(committed) = &for_redis {
                committed.keep(commit.written());
            }
        });
        let authority = Arc::new(Authority::start(
            store.clone(),
            metrics.clone(),
            tuning,
            after_commit,
            &mut tasks,
        ));
        tasks.spawn(repeat(Sweeper::new(store.clone(), authority.clone())));

        let (committers, warmer, clock) = (authority.clone(), display.clone(), store.clock.clone());
        let tell = Box::new(move |news: News| {
            local.hear(&news);
            if let News::Step { entries, .. } = news {
                committers.hear(entries);
                let to_warm = entries.iter().filter(|entry| entry.action == Some(Action::Warm));
                to_warm.for_each(|entry| warmer.refresh(&entry.key(), clock.uptime()));
            }
        });
        tasks.spawn(repeat(Follower::new(store.clone(), metrics, tell, published)));
        let listing = Arc::new(sync::Listing::new(store.clone(), tiers.replica.clone()));
        sync::start(&tiers, tuning, &progress, committed, listing.clone(), &mut tasks);

        let getter = Getter::start(&store, tuning.read_connections, &mut tasks);
        let repairer = Repairer::new(tiers.clone(), tuning.repair_rate);
        let tail = Tail::start(store, progress.clone(), &mut tasks);
        let app =
            Self { tiers, authority, display, getter, repairer, progress, tail, sampling, listing };
        Ok((Arc::new(app), tasks))
    }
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
