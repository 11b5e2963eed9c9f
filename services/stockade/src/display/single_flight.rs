//! Single flight: readers who miss the same key share one load, and loads of different keys share a
//! round trip.

use std::collections::VecDeque;

use foldhash::HashMap;
use parking_lot::Mutex;
use stockade_api::v1::Source;
use stockade_core::Key;
use tokio::sync::{Notify, oneshot};

use super::requirement::{Fit, Requirement};
use crate::{
    cache::{Cached, Local},
    wire::{Failure, Result},
};

const MOST_WAITERS: usize = 100_000;
const KEYS_A_LOAD: usize = 500;

#[derive(Clone, Copy)]
pub enum Stage {
    Redis,
    Database,
}

pub struct Loaded {
    pub copy: Cached,
    pub source: Source,
    pub reason: &'static str,
}

#[derive(Default)]
pub struct Waiter {
    pub requirement: Requirement,
    /// What a tier gave that is too old to be fresh, and good enough as a last resort.
    pub last_resort: Option<(Cached, Source)>,
    /// Why the tiers tried so far did not answer.
    pub reason: &'static str,
    /// Absent for a refresh.
    pub reply: Option<oneshot::Sender<Result<Loaded>>>,
}

impl Waiter {
    fn is_primary_only(&self) -> bool {
        self.requirement.primary_only.is_some()
    }

    fn answer(self, result: Result<(&Cached, Source), &Failure>) {
        if let Some(reply) = self.reply {
            let reason = |source| if source == Source::Local { "" } else { self.reason };
            let loaded = result.map(|(copy, source)| Loaded {
                copy: copy.clone(),
                source,
                reason: reason(source),
            });
            let last_resort = |failure: &Failure| {
                let (copy, source) = self.last_resort.ok_or_else(|| failure.clone())?;
                Ok(Loaded { copy, source, reason: "primary_unavailable" })
            };
            let _ = reply.send(loaded.or_else(last_resort));
        }
    }
}

/// What one tier gave for one key.
pub enum Outcome<'a> {
    /// It answers the waiters who accept it; for the others, the tier was behind for this reason.
    Found(&'a Cached, Source, &'static str),
    /// The tier had nothing, for this reason; an empty one leaves the waiters' reasons as they are.
    Miss(&'static str),
    Failed(&'a Failure),
}

#[derive(Default)]
struct State {
    /// A key is here from its first miss until nobody waits for it, and all that time it is either in
    /// one queue or being loaded by one worker.
    waiters: HashMap<Key, Vec<Waiter>>,
    count: usize,
    queues: [VecDeque<Key>; 2],
}

#[derive(Default)]
pub struct SingleFlight {
    state: Mutex<State>,
    arrivals: [Notify; 2],
}

/// Keys that a worker is loading.
#[derive(Default)]
pub struct Batch {
    pub keys: Vec<Key>,
    /// For each key, how many waiters came before the load began. The primary's word is final for
    /// those; one who joined later must still find it good enough.
    early: Vec<usize>,
}

impl SingleFlight {
    pub fn join(&self, key: &Key, waiter: Waiter, first: Stage, local: &Local) -> Result<()> {
        let mut state = self.state.lock();
        if state.count >= MOST_WAITERS {
            return Err(Failure::overloaded("display reads"));
        }
        if let Some(waiters) = state.waiters.get_mut(key) {
            if waiter.reply.is_some() {
                waiters.push(waiter);
                state.count += 1;
            }
        } else if let Some(copy) =
            local.peek(key).filter(|copy| waiter.requirement.fit(copy) == Fit::Fresh)
        {
            // A load ended between the reader's miss and now.
            waiter.answer(Ok((&copy, Source::Local)));
        } else {
            let queue = if waiter.is_primary_only() { Stage::Database } else { first } as usize;
            state.waiters.insert(key.clone(), vec![waiter]);
            state.count += 1;
            state.queues[queue].push_back(key.clone());
            self.arrivals[queue].notify_one();
        }
        Ok(())
    }

    pub async fn next_batch(&self, stage: Stage) -> Batch {
        loop {
            {
                let State { waiters, queues, .. } = &mut *self.state.lock();
                let queue = &mut queues[stage as usize];
                let keys: Vec<_> = queue.drain(..queue.len().min(KEYS_A_LOAD)).collect();
                if !queue.is_empty() {
                    self.arrivals[stage as usize].notify_one();
                }
                if !keys.is_empty() {
                    return Batch {
                        early: keys
                            .iter()
                            .map(|key| waiters.get(key).map_or(0, Vec::len))
                            .collect(),
                        keys,
                    };
                }
            }
            self.arrivals[stage as usize].notified().await;
        }
    }

    /// Answers whom the outcomes satisfy, and returns the keys that someone still waits for. A load
    /// of large items has outcomes for only the first keys.
    pub fn settle<'a>(
        &self,
        batch: Batch,
        outcomes: impl IntoIterator<Item = Outcome<'a>>,
    ) -> Batch {
        let (mut left, mut answered) = (Batch::default(), Vec::with_capacity(batch.keys.len()));
        let outcomes = outcomes.into_iter().chain(std::iter::repeat_with(|| Outcome::Miss("")));
        let mut state = self.state.lock();
        for ((key, early), outcome) in batch.keys.into_iter().zip(batch.early).zip(outcomes) {
            let mut kept = Vec::new();
            let mut kept_early = 0;
            for (index, mut waiter) in
                state.waiters.remove(&key).unwrap_or_default().into_iter().enumerate()
            {
                match outcome {
                    Outcome::Found(copy, source, _)
                        if waiter.requirement.fit(copy) == Fit::Fresh
                            || source == Source::Primary && index < early =>
                    {
                        answered.push((waiter, Ok((copy, source))));
                    }
                    Outcome::Failed(failure) => answered.push((waiter, Err(failure))),
                    Outcome::Found(.., reason) | Outcome::Miss(reason) => {
                        if !waiter.is_primary_only() && !reason.is_empty() {
                            waiter.reason = reason;
                        }
                        if let Outcome::Found(copy, source, _) = outcome
                            && waiter.requirement.fit(copy) == Fit::Stale
                        {
                            waiter.last_resort = Some((copy.clone(), source));
                        }
                        kept_early += usize::from(index < early);
                        kept.push(waiter);
                    }
                }
            }
            if !kept.is_empty() {
                state.waiters.insert(key.clone(), kept);
                left.keys.push(key);
                left.early.push(kept_early);
            }
        }
        state.count -= answered.len();
        drop(state);
        for (waiter, result) in answered {
            waiter.answer(result);
        }
        left
    }

    /// Queues keys for the database.
    pub fn pass_on(&self, batch: Batch) {
        if !batch.keys.is_empty() {
            self.state.lock().queues[Stage::Database as usize].extend(batch.keys);
            self.arrivals[Stage::Database as usize].notify_one();
        }
    }
}
