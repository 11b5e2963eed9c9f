//! Finds reservations and items that are due, and sends their expiry or eviction through the committer.
//! Every replica runs one: what another has already done is not done again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use stockade_core::{
    Command, Key, Kind, Label, Origin, Request, RequestId,
    rules::{Expire, SweepItem},
};
use tokio::{
    sync::oneshot::{self, error::TryRecvError},
    time::timeout_at,
};
use tonic::{Code, Status};

use super::{Authority, job::Answered};
use crate::{
    periodic::{Periodic, jittered},
    store::Store,
    wire,
};

const BATCH: usize = 512;
const PAUSE: Duration = Duration::from_millis(200);
/// An item that was due may be due again at once, for the next step of an eviction.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(20);
/// How long a record that cannot be swept is left alone, so that it holds up no others.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// A reservation whose expiry has failed may concern too much at once, so it then gives back this many
/// lines at a time.
const LINES_A_STEP: usize = 4;

pub struct Sweeper {
    store: Arc<Store>,
    authority: Arc<Authority>,
    /// Commands that are still waiting, as for a locked row. They hold up no others.
    waiting: HashMap<Key, oneshot::Receiver<wire::Result<Answered>>>,
    /// The records that have failed lately, and when each is next tried.
    failed: HashMap<Key, Instant>,
}

impl Sweeper {
    pub fn new(store: Arc<Store>, authority: Arc<Authority>) -> Self {
        Self { store, authority, waiting: HashMap::default(), failed: HashMap::default() }
    }

    /// Notes how a command ended, and says whether it ended well.
    fn note(&mut self, key: Key, result: wire::Result<Answered>) -> bool {
        let Err(failure) = result else { return true };
        if Status::from(failure).code() != Code::Unavailable {
            self.failed.insert(key, Instant::now() + PAUSE_AFTER_FAILURE);
        }
        false
    }
}

impl Periodic for Sweeper {
    const NAME: &'static str = "sweeper";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        for (key, mut answer) in std::mem::take(&mut self.waiting) {
            match answer.try_recv() {
                Ok(result) => _ = self.note(key, result),
                Err(TryRecvError::Empty) => _ = self.waiting.insert(key, answer),
                Err(TryRecvError::Closed) => {}
            }
        }
        let now = Instant::now();
        self.failed.retain(|_, next_try| now < *next_try + Duration::from_mins(1));
        let resting = self.failed.iter().filter(|(_, next_try)| now < **next_try);
        let skipped: Vec<_> = self.waiting.keys().chain(resting.map(|(key, _)| key)).collect();
        let due = self.store.background.get().await?.due(BATCH.try_into()?, &skipped).await?;

        let queued = due.into_iter().filter_map(|(key, size)| {
            let request = request(&key, self.failed.contains_key(&key).then_some(LINES_A_STEP));
            Some((key, self.authority.sweep(request, size)?))
        });
        let queued: Vec<_> = queued.collect();
        let is_stepwise = |key: &Key| key.kind == Kind::Item || self.failed.contains_key(key);
        let mut pause = if queued.len() >= BATCH / 2 {
            Duration::ZERO
        } else if queued.iter().map(|(key, _)| key).chain(self.waiting.keys()).any(is_stepwise) {
            PAUSE_BETWEEN_STEPS
        } else {
            PAUSE
        };
        let deadline = tokio::time::Instant::now() + PAUSE;
        for (key, mut answer) in queued {
            match timeout_at(deadline, &mut answer).await {
                Ok(result) => {
                    if !result.is_ok_and(|result| self.note(key, result)) {
                        pause = PAUSE;
                    }
                }
                Err(_) => _ = self.waiting.insert(key, answer),
            }
        }
        Ok(jittered(pause))
    }
}

fn request(key: &Key, most_lines: Option<usize>) -> Request {
    let command: Command = match key.kind {
        Kind::Reservation => Expire { reservation_id: key.reservation_id(), most_lines }.into(),
        _ => sweep_item(key),
    };
    own_request("expiry", key, command)
}

pub(super) fn sweep_item(Key { warehouse_id, sku_id, .. }: &Key) -> Command {
    SweepItem { warehouse_id: warehouse_id.clone(), sku_id: sku_id.clone() }.into()
}

/// A request that the service makes itself, about the record at `key`. Its id starts with `cause`.
pub(super) fn own_request(cause: &str, key: &Key, command: Command) -> Request {
    let origin = Origin {
        owner_id: key.owner_id.clone(),
        request_id: RequestId::trusted(&format!("{cause}-{}", uuid::Uuid::now_v7())),
        caller: Label::trusted("stockade"),
        ..Origin::default()
    };
    Request { origin, command }
}
