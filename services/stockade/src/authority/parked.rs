//! Jobs that cannot be committed for now, mostly because another transaction has locked a row that
//! they need. They wait here, so that the other jobs of their group need not.

use std::time::Duration;

use foldhash::HashMap;
use stockade_core::{Key, Need};
use tokio::time::Instant;

use super::job::Job;
use crate::{
    store::{Connection, Pool, Result},
    wire::Failure,
};

const CHECK_EVERY: Duration = Duration::from_millis(50);
/// How long [`Until::Later`] is. Each try of such a job may hold up the lane for a lock timeout.
const LATER: Duration = Duration::from_secs(1);
const MOST_JOBS: usize = 4096;

/// When a parked job is tried again.
#[derive(Clone, Copy)]
pub enum Until {
    /// When one of the rows that are known to be locked has been freed.
    RowIsFree,
    /// After a fixed time, since there is nothing to watch. The lock may be on a row that is not yet
    /// committed, and so cannot be seen.
    Later,
}

pub struct Parked {
    /// The rows that are known to be locked, each with the id of the transaction that holds it.
    locked: HashMap<Key, String>,
    /// Each with its time to be tried again, if that is fixed.
    jobs: Vec<(Job, Option<Instant>)>,
    next_check: Instant,
}

impl Default for Parked {
    fn default() -> Self {
        Self { locked: HashMap::default(), jobs: Vec::new(), next_check: Instant::now() }
    }
}

impl Parked {
    /// Whether any of `needs` is a row that is known to be locked.
    pub fn blocks(&self, needs: &[Need]) -> bool {
        let is_locked = |need: &Need| matches!(need, Need::Record(key) | Need::Vacancy(key) if self.locked.contains_key(key));
        !self.locked.is_empty() && needs.iter().any(is_locked)
    }

    /// Asks the database which of `keys` are locked, and says whether it has learned of any.
    pub async fn find_locked(
        &mut self,
        keys: Vec<Key>,
        connection: &mut Connection<'_>,
    ) -> Result<bool> {
        let lockers = connection.lockers(&keys).await?;
        let before = self.locked.len();
        let locked = keys.into_iter().zip(lockers).filter_map(|(key, locker)| Some((key, locker?)));
        self.locked.extend(locked);
        Ok(self.locked.len() > before)
    }

    pub fn park(&mut self, job: Job, until: Until) {
        if self.jobs.len() < MOST_JOBS {
            self.jobs.push((job, matches!(until, Until::Later).then(|| Instant::now() + LATER)));
        } else {
            job.answer(Err(Failure::overloaded("writes to a locked item")));
        }
    }

    /// When to call [`Parked::take_ready`]; never, while there is nothing to check.
    pub fn next_check(&self) -> Option<Instant> {
        (!self.jobs.is_empty() || !self.locked.is_empty()).then_some(self.next_check)
    }

    /// Checks the locked rows again, and returns the jobs that are worth another try. A row that a
    /// different transaction holds now counts as free: it is only busy, and its jobs can queue for it.
    pub async fn take_ready(&mut self, pool: &Pool) -> Vec<Job> {
        let (keys, before): (Vec<_>, Vec<_>) = std::mem::take(&mut self.locked).into_iter().unzip();
        let count = keys.len();
        let lockers = async { pool.get().await?.lockers(&keys).await }.await.unwrap_or_default();
        let rows = keys.into_iter().zip(before).zip(lockers);
        let unchanged = rows.filter(|((_, before), now)| now.as_ref() == Some(before));
        self.locked.extend(unchanged.map(|(row, _)| row));

        let (now, any_freed) = (Instant::now(), self.locked.len() < count || count == 0);
        self.next_check = now + CHECK_EVERY;
        let is_ready = |(job, time): &mut (Job, Option<Instant>)| {
            job.reply.is_closed() || time.map_or(any_freed, |time| time <= now)
        };
        self.jobs.extract_if(.., is_ready).map(|(job, _)| job).collect()
    }
}
