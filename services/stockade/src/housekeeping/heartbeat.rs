//! Reports how far this replica has followed the feed, for `ExplainStock` on any replica to show.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::{
    feed::Progress,
    store::{Result, Store},
};

pub struct Heartbeat {
    store: Arc<Store>,
    replica: Arc<str>,
    /// Taken for each statement, so that no report lands after the withdrawal.
    turn: Semaphore,
}

impl Heartbeat {
    pub fn new(store: Arc<Store>, replica: Arc<str>) -> Self {
        Self { store, replica, turn: Semaphore::new(1) }
    }

    pub(super) async fn report(&self, Progress { point, as_of, .. }: Progress) -> Result<()> {
        let Ok(_turn) = self.turn.acquire().await else { return Ok(()) };
        self.store.background.get().await?.report(&self.replica, point.step, as_of).await
    }

    /// Removes the report for good. Should that fail, it is pruned later.
    pub async fn withdraw(&self) -> Result<()> {
        let _turn = self.turn.acquire().await;
        self.turn.close();
        self.store.background.get().await?.withdraw(&self.replica).await
    }
}
