//! This replica's line in the list that `ExplainStock` shows.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::{
    feed::Progress,
    store::{Result, Store},
};

pub struct Listing {
    store: Arc<Store>,
    replica: Arc<str>,
    /// Taken for each statement, so that no report lands after the withdrawal.
    turn: Semaphore,
}

impl Listing {
    pub fn new(store: Arc<Store>, replica: Arc<str>) -> Self {
        Self { store, replica, turn: Semaphore::new(1) }
    }

    pub(super) async fn report(&self, Progress { point, as_of, .. }: Progress) -> Result<()> {
        let Ok(_turn) = self.turn.acquire().await else { return Ok(()) };
        self.store.background.lease().await?.report(&self.replica, point.step, as_of).await
    }

    /// Removes the line for good. Should that fail, it is pruned later.
    pub async fn withdraw(&self) -> Result<()> {
        let _turn = self.turn.acquire().await;
        self.turn.close();
        self.store.background.lease().await?.withdraw(&self.replica).await
    }
}
