//! A replica's follower: runs the relay, reads each new step, and passes it on in order.

use std::{sync::Arc, time::Duration};

use stockade_core::Time;
use tokio::sync::watch;

use crate::{
    metrics::Metrics,
    periodic::Periodic,
    store::{
        Connection, Error, FeedEntry, Result, Store, Uptime,
        feed::{Head, Point},
    },
    trouble::Trouble,
};

/// The pause between rounds, which is most of the lag from a commit to another replica.
const TICK: Duration = Duration::from_millis(15);
const READ_BYTES: i64 = 4 << 20;
/// How much of the past a follower starts with, so that it can vouch for what Redis already holds.
const BACKFILL_BYTES: i64 = 24 << 20;

/// What the follower tells the local cache.
pub enum FeedEvent<'a> {
    /// Forget everything. All that changes after `step` of `generation` will be told.
    Restart {
        generation: i64,
        step: i64,
    },
    Step {
        step: i64,
        entries: &'a [FeedEntry],
    },
    /// Every write acknowledged before this time has been told.
    CompleteTo(Uptime),
}

/// How far the follower has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Whether it has followed the feed, and reached the primary in every round since.
    pub is_connected: bool,
    /// 0 until it is known.
    pub generation: i64,
    pub point: Point,
    /// Every write acknowledged before this is in the feed up to `point`.
    pub complete_to: Uptime,
    /// The same moment, in the service's time.
    pub as_of: Time,
}

pub struct Follower {
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    notify: Box<dyn Fn(FeedEvent) + Send + Sync>,
    progress: Progress,
    published: watch::Sender<Progress>,
    /// A generation that has lost steps, and must be replaced.
    broken: Option<i64>,
    /// The earliest call to the relay that the feed is not yet known to have caught up with.
    awaited: Option<Head>,
}

impl Follower {
    pub fn new(
        store: Arc<Store>,
        metrics: Arc<Metrics>,
        notify: Box<dyn Fn(FeedEvent) + Send + Sync>,
        published: watch::Sender<Progress>,
    ) -> Self {
        let progress = Progress::default();
        Self { store, metrics, notify, progress, published, broken: None, awaited: None }
    }

    fn restart(&mut self, generation: i64, point: Point) {
        (self.notify)(FeedEvent::Restart { generation, step: point.step });
        self.awaited = None;
        self.progress = Progress {
            generation,
            point,
            is_connected: self.progress.is_connected,
            ..Progress::default()
        };
    }

    async fn follow(
        &mut self,
        connection: &mut Connection<'_>,
        primary_changes: u64,
    ) -> Result<()> {
        if !self.progress.is_connected {
            connection.check_migrated().await?;
        }
        let head = connection.relay(self.broken).await?;
        if head.generation != self.progress.generation {
            tracing::info!(
                generation = head.generation,
                "following the feed from a new start, with empty caches"
            );
            self.metrics.generations.inc();
            self.restart(
                head.generation,
                connection.recent_point(head.generation, head.point, BACKFILL_BYTES).await?,
            );
        } else if head.point != self.progress.point
            && !connection.is_in_feed(self.progress.point).await?
        {
            tracing::warn!(step = self.progress.point.step, "the primary has gone back in time");
            self.broken = Some(head.generation);
            self.restart(0, Point::default());
            return Ok(());
        }
        self.store.note_followed(primary_changes);

        while self.progress.point.step < head.point.step {
            let steps =
                connection.steps(self.progress.point.step, head.point.step, READ_BYTES).await?;
            if steps.is_empty() {
                return Ok(());
            }
            for step in steps {
                match step.entries().collect::<Result<Vec<_>, _>>() {
                    Ok(entries) if step.point.step == self.progress.point.step + 1 => {
                        self.pass_on(step.point, &entries);
                    }
                    // What changed cannot be known, so nothing from before can be vouched for.
                    _ => self.restart(head.generation, step.point),
                }
            }
        }
        self.reach(head);
        Ok(())
    }

    /// Moves the watermark, now that every step up to `head` has been passed on. It rests on this
    /// process's monotonic clock alone, so no step of any other clock can make it untrue.
    fn reach(&mut self, head: Head) {
        let reached = if head.is_drained {
            self.awaited = None;
            Some(head)
        } else {
            let reached = self.awaited.take_if(|awaited| head.covers(awaited));
            self.awaited.get_or_insert(head);
            reached
        };
        if let Some(Head { asked, .. }) = reached {
            (self.progress.complete_to, self.progress.as_of) =
                (asked, self.store.clock.time_at(asked));
            (self.notify)(FeedEvent::CompleteTo(asked));
        }
    }

    fn pass_on(&mut self, point: Point, entries: &[FeedEntry]) {
        (self.notify)(FeedEvent::Step { step: point.step, entries });
        self.progress.point = point;
        let is_backfill = self.progress.complete_to == Uptime::NEVER;
        if let Some(entry) = entries.first().filter(|entry| entry.action.is_none() && !is_backfill)
        {
            let lag = self.store.clock.now().since(entry.time);
            self.metrics.commit_to_cache.with_label_values(&["local"]).observe(lag.as_secs_f64());
        }
    }
}

impl Periodic for Follower {
    const NAME: &'static str = "follower";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let store = self.store.clone();
        // It is read first, so that the connection is to that primary or a later one.
        let primary_changes = store.primary_changes();
        let result =
            async { self.follow(&mut store.feed.get().await?, primary_changes).await }.await;
        // A relay that waits for a lock or a standby has reached the primary, but begins no following.
        let is_blocked = matches!(result, Err(Error::Blocked))
            || result.is_err() && store.troubles.holds(Trouble::StandbyLost);
        self.progress.is_connected = result.is_ok() || is_blocked && self.progress.is_connected;
        self.metrics.primary_up.set((result.is_ok() || is_blocked).into());
        self.published.send_replace(self.progress);
        result?;
        Ok(TICK)
    }
}
