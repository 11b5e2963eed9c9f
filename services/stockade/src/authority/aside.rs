//! Jobs that wait for a row which another transaction is holding, so that their neighbours need not.

use std::time::Duration;

use foldhash::HashMap;
use stockade_core::{Key, Need};
use tokio::time::Instant;

use super::Job;
use crate::{
    store::{Lease, Pool, Result},
    wire::Failure,
};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A job that is blocked by nothing that can be looked at stalls its group again each time it returns.
const BLIND_WAIT: Duration = Duration::from_secs(1);
const MOST_JOBS: usize = 4096;

pub struct Aside {
    /// The held rows, and the transactions that hold them.
    held: HashMap<Key, String>,
    /// Each with when it may return, unless that is when its rows are free.
    jobs: Vec<(Job, Option<Instant>)>,
    next_look: Instant,
}

impl Default for Aside {
    fn default() -> Self {
        Self { held: HashMap::default(), jobs: Vec::new(), next_look: Instant::now() }
    }
}

impl Aside {
    pub fn blocks(&self, needs: &[Need]) -> bool {
        let is_held = |need: &Need| matches!(need, Need::Record(key) | Need::Vacancy(key) if self.held.contains_key(key));
        !self.held.is_empty() && needs.iter().any(is_held)
    }

    /// Finds which of `keys` are held, and says whether any is.
    pub async fn find_held(&mut self, keys: Vec<Key>, lease: &mut Lease<'_>) -> Result<bool> {
        let lockers = lease.lockers(&keys).await?;
        let before = self.held.len();
        self.held
            .extend(keys.into_iter().zip(lockers).filter_map(|(key, locker)| Some((key, locker?))));
        Ok(self.held.len() > before)
    }

    /// `is_blind` says that what blocks the job is not known, as when it is a row not yet committed.
    pub fn put(&mut self, job: Job, is_blind: bool) {
        if self.jobs.len() < MOST_JOBS {
            self.jobs.push((job, is_blind.then(|| Instant::now() + BLIND_WAIT)));
        } else {
            let _ = job.reply.send(Err(Failure::overloaded("writes to a locked item")));
        }
    }

    /// When to call [`Aside::take_freed`]; never, while nothing is set aside.
    pub fn next_look(&self) -> Option<Instant> {
        (!self.jobs.is_empty() || !self.held.is_empty()).then_some(self.next_look)
    }

    /// The jobs that are worth another try. A row that has changed hands is merely busy, and its
    /// jobs go back to queue for it like anyone else's.
    pub async fn take_freed(&mut self, pool: &Pool) -> Vec<Job> {
        let (keys, before): (Vec<_>, Vec<_>) = std::mem::take(&mut self.held).into_iter().unzip();
        let count = keys.len();
        let lockers = async { pool.lease().await?.lockers(&keys).await }.await.unwrap_or_default();
        let rows = keys.into_iter().zip(before).zip(lockers);
        self.held.extend(
            rows.filter(|((_, before), now)| now.as_ref() == Some(before)).map(|(held, _)| held),
        );

        let (now, any_freed) = (Instant::now(), self.held.len() < count || count == 0);
        self.next_look = now + LOOK_EVERY;
        let is_due = |(job, time): &mut (Job, Option<Instant>)| {
            job.reply.is_closed() || time.map_or(any_freed, |time| time <= now)
        };
        self.jobs.extract_if(.., is_due).map(|(job, _)| job).collect()
    }
}
