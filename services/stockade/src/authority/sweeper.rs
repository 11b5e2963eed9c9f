//! Finds reservations and batches whose time has come, and sends their expiry through the committer.
//! Every replica runs one: an expiry that another has already performed does nothing.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::future::join_all;
use stockade_core::{
    Command, Key, Kind, Label, Origin, Request, RequestId,
    rules::{Expire, ExpireBatches},
};
use tokio::{
    sync::oneshot::{self, error::TryRecvError},
    time::timeout,
};

use super::{Answered, Authority};
use crate::{
    periodic::{Periodic, jittered},
    store::Store,
    wire,
};

const BATCH: usize = 512;
const PAUSE: Duration = Duration::from_millis(200);

pub struct Sweeper {
    store: Arc<Store>,
    authority: Arc<Authority>,
    /// Expiries that are still waiting, as for a locked row. They hold up no others.
    waiting: HashMap<Key, oneshot::Receiver<wire::Result<Answered>>>,
}

impl Sweeper {
    pub fn new(store: Arc<Store>, authority: Arc<Authority>) -> Self {
        Self { store, authority, waiting: HashMap::default() }
    }
}

impl Periodic for Sweeper {
    const NAME: &'static str = "sweeper";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        self.waiting.retain(|_, answer| matches!(answer.try_recv(), Err(TryRecvError::Empty)));
        let limit = BATCH + self.waiting.len();
        let mut due = self.store.background.lease().await?.due(limit.try_into()?).await?;
        due.retain(|key| !self.waiting.contains_key(key));
        let mut answers = Vec::with_capacity(due.len());
        for key in &due {
            answers.push(self.authority.enqueue_own(request(key)).await);
        }
        let done = timeout(PAUSE, join_all(&mut answers)).await.unwrap_or_default();
        let is_backlog =
            due.len() >= BATCH && done.iter().all(|answer| matches!(answer, Ok(Ok(_))));
        self.waiting
            .extend(due.into_iter().zip(answers).filter(|(_, answer)| !answer.is_terminated()));
        Ok(if is_backlog { Duration::ZERO } else { jittered(PAUSE) })
    }
}

fn request(key: &Key) -> Request {
    let command: Command = match key.kind {
        Kind::Reservation => Expire { reservation_id: key.reservation_id() }.into(),
        _ => ExpireBatches { warehouse_id: key.warehouse_id.clone(), sku_id: key.sku_id.clone() }
            .into(),
    };
    let origin = Origin {
        owner_id: key.owner_id.clone(),
        request_id: RequestId::trusted(&format!("expiry-{}", uuid::Uuid::now_v7())),
        caller: Label::trusted("stockade"),
        ..Origin::default()
    };
    Request { origin, command }
}
