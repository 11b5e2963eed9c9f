//! Reads SKUs across warehouses: from memory if that is fresh enough, and otherwise from the primary.
//! Those that are asked for while a read runs share the next.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use stockade_api::v1::{ErrorReason, Source};
use stockade_core::{Key, sourcing::Spread};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    task::JoinSet,
};

use super::loader::PAUSE_AFTER_FAILURE;
use crate::{
    cache::SpreadCopy,
    context::AppContext,
    store::{self, Uptime},
    wire::{Failure, Result},
};

const WORKERS: usize = 2;
const KEYS_A_READ: usize = 256;
const QUEUE: usize = 4096;
/// While the primary hangs, a queue would otherwise take many timeouts to clear.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

type Loaded = (Arc<Spread>, Uptime);

struct Load {
    key: Key,
    asked: Instant,
    /// Absent for a refresh that nobody waits for.
    reply: Option<oneshot::Sender<Result<Loaded>>>,
}

/// What a reader asks of every copy.
#[derive(Clone, Copy)]
pub(super) struct Need {
    /// One that is older is still used, and read again in the background.
    pub fresh_since: Uptime,
    pub usable_since: Uptime,
    /// Why only the primary may answer, if that is so.
    pub primary_only: Option<&'static str>,
    /// Whether an operator's ban on loads applies, and an outdated copy will do if the primary fails.
    pub is_for_display: bool,
}

/// Spreads in the order of their keys, and the freshness of the oldest.
pub struct Gathered {
    pub spreads: Vec<Arc<Spread>>,
    pub(super) as_of: Uptime,
    /// The slowest tier that was used, and why no faster one answered.
    pub(super) source: Source,
    pub(super) reason: &'static str,
}

pub(super) struct SpreadReader {
    context: AppContext,
    queue: mpsc::Sender<Load>,
}

impl SpreadReader {
    pub fn start(context: AppContext, tasks: &mut JoinSet<()>) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..WORKERS {
            let (context, queue) = (context.clone(), queue.clone());
            tasks.spawn(async move {
                let mut loads = Vec::new();
                while queue.lock().await.recv_many(&mut loads, KEYS_A_READ).await > 0 {
                    answer(&context, std::mem::take(&mut loads)).await;
                }
            });
        }
        Self { context, queue: sender }
    }

    /// Each key has only an owner and a SKU.
    pub async fn gather(&self, keys: &[Key], need: Need) -> Result<Gathered> {
        let AppContext { store, local, controls, .. } = &self.context;
        let (now, nothing) = (store.clock.now(), Arc::<Spread>::default());
        let (spreads, as_of) = (Vec::with_capacity(keys.len()), store.clock.uptime());
        let mut gathered = Gathered { spreads, as_of, source: Source::Local, reason: "" };
        let mut waiting = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let primary_only = need
                .primary_only
                .or_else(|| controls.bypasses_spread(key, now).then_some("bypass"));
            let copy = local.get_spread(key).filter(|_| primary_only.is_none());
            let reason = match &copy {
                None | Some(SpreadCopy { is_outdated: true, .. }) => {
                    primary_only.unwrap_or("local_miss")
                }
                Some(copy) if copy.as_of < need.usable_since => "too_stale",
                Some(copy) => {
                    if copy.as_of < need.fresh_since && !controls.forbids_primary_loads(now) {
                        // Turned away, it is no loss: the next reader asks again.
                        let _ = self.queue.try_send(Load {
                            key: key.clone(),
                            asked: Instant::now(),
                            reply: None,
                        });
                    }
                    gathered.as_of = gathered.as_of.min(copy.as_of);
                    gathered.spreads.push(copy.spread.clone());
                    continue;
                }
            };
            let (reply, answer) = oneshot::channel();
            if need.is_for_display && controls.forbids_primary_loads(now) {
                let message = "no cache has this, and an operator has forbidden display loads from the primary";
                let _ = reply.send(Err(Failure::new(ErrorReason::PrimaryUnavailable, message)));
            } else {
                let load = Load { key: key.clone(), asked: Instant::now(), reply: Some(reply) };
                // If the workers are gone, so is `reply`.
                let _ = self.queue.send(load).await;
            }
            let last_resort =
                copy.filter(|copy| need.is_for_display && copy.as_of >= need.usable_since);
            waiting.push((index, answer, reason, last_resort));
            gathered.spreads.push(nothing.clone());
        }
        for (index, answer, reason, last_resort) in waiting {
            let (spread, as_of) =
                match answer.await.unwrap_or_else(|_| Err(Failure::shutting_down())) {
                    Ok(loaded) => {
                        (gathered.source, gathered.reason) = (Source::Primary, reason);
                        loaded
                    }
                    Err(failure) => {
                        gathered.reason = "primary_unavailable";
                        last_resort.map(|copy| (copy.spread, copy.as_of)).ok_or(failure)?
                    }
                };
            (gathered.spreads[index], gathered.as_of) = (spread, gathered.as_of.min(as_of));
        }
        Ok(gathered)
    }
}

async fn answer(AppContext { store, local, metrics, .. }: &AppContext, loads: Vec<Load>) {
    let mut replies = HashMap::<Key, Vec<_>>::default();
    for Load { key, asked, reply } in loads {
        if asked.elapsed() > LONGEST_WAIT {
            drop(reply.map(|reply| reply.send(Err(store::Error::Busy.into()))));
        } else if !reply.as_ref().is_some_and(oneshot::Sender::is_closed) {
            replies.entry(key).or_default().extend(reply);
        }
    }
    let (keys, replies): (Vec<_>, Vec<_>) = replies.into_iter().unzip();
    if keys.is_empty() {
        return;
    }
    let tickets: Vec<_> = keys.iter().map(|key| local.spreads.begin_read(key)).collect();
    let asked: Vec<_> =
        keys.iter().zip(&tickets).map(|(key, ticket)| (key, &ticket.known)).collect();
    let snapshot =
        async { store.loads.get().await?.spreads(&asked).await }.await.map_err(Failure::from);
    for (index, replies) in replies.into_iter().enumerate() {
        let loaded = snapshot.as_ref().map_err(Clone::clone).and_then(|snapshot| {
            let found = snapshot.spreads[index].as_ref().map_err(Clone::clone)?;
            local.spreads.end_read(
                &keys[index],
                &tickets[index],
                found,
                snapshot.generation,
                snapshot.as_of,
            );
            metrics.loads.with_label_values(&["primary"]).inc();
            Ok((found.spread.clone(), snapshot.as_of))
        });
        for reply in replies {
            let _ = reply.send(loaded.clone());
        }
    }
    if snapshot.is_err() {
        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
    }
}
