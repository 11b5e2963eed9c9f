//! Prunes what is past its retention, a little at a time.

use std::{sync::Arc, time::Duration};

use crate::{
    periodic::Periodic,
    settings::Tuning,
    store::{Store, upkeep::Prunable},
};

const REPAIRS: Duration = Duration::from_hours(90 * 24);
/// A replica that has been silent this long is gone, not behind.
const REPLICA_REPORTS: Duration = Duration::from_mins(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Retention {
    store: Arc<Store>,
    rules: [(Prunable, Duration); 4],
}

impl Retention {
    pub fn new(store: Arc<Store>, tuning: &Tuning) -> Self {
        let rules = [
            (Prunable::Answers, tuning.answer_retention),
            (Prunable::Feed, tuning.feed_retention),
            (Prunable::Repairs, REPAIRS),
            (Prunable::Replicas, REPLICA_REPORTS),
        ];
        Self { store, rules }
    }
}

impl Periodic for Retention {
    const NAME: &'static str = "retention";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let mut pause = LONGEST_PAUSE;
        for (table, retention) in self.rules {
            let mut connection = self.store.background.get().await?;
            let removed = connection.prune(table, self.store.clock.now() - retention).await?;
            pause =
                pause.min(if removed >= 400 { Duration::from_millis(20) } else { retention / 2 });
        }
        Ok(pause)
    }
}
