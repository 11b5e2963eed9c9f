//! A committer: takes whatever is waiting, with no timer, and sees it through to an answer.
//!
//! It starts on trust, with one round trip a group. After a conflict it reads before it assumes and
//! locks before it decides, for as long as the contention lasts.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Answered, Job, Shared,
    aside::Aside,
    group::{Group, Trust},
    lane::{Lane, Turn},
    queue::Queue,
    verdict::Verdict,
};
use crate::{
    store::{Error, Lease, Result},
    trouble::Trouble,
    wire::Failure,
};

const MOST_JOBS: usize = 512;
/// A group takes no further job once its requests are this large, so that it commits promptly.
const MOST_BYTES: usize = 128 << 10;
/// A smaller group is quick to decide, so it goes on growing while the one before is being written.
const WORTH_DECIDING_EARLY: usize = 96;
/// How long each group of an import stands back while orders are being committed.
const IMPORT_PAUSE: Duration = Duration::from_millis(50);
/// A group that conflicts this often in a row is split, so that one job cannot hold up the rest.
const MOST_CONFLICTS: u32 = 10;
/// Records that contradict each other this often are wrong, not just read at different times.
const MOST_TEARS: u8 = 8;

pub struct Committer {
    shared: Arc<Shared>,
    lane: Arc<Lane>,
    /// Jobs that make up the next group.
    carried: Vec<Job>,
    aside: Aside,
}

impl Committer {
    pub fn new(shared: Arc<Shared>, lane: Arc<Lane>) -> Self {
        Self { shared, lane, carried: Vec::new(), aside: Aside::default() }
    }

    pub async fn run(mut self) {
        let lane = self.lane.clone();
        loop {
            let (jobs, turn) = self.next_group(&lane).await;
            if self.lane.is_for_imports {
                if self.shared.busy_count.load(Relaxed) > 0 {
                    sleep(IMPORT_PAUSE).await;
                }
                self.see_through(jobs, turn).await;
            } else {
                self.shared.busy_count.fetch_add(1, Relaxed);
                self.see_through(jobs, turn).await;
                self.shared.busy_count.fetch_sub(1, Relaxed);
            }
        }
    }

    async fn next_group<'l>(&mut self, lane: &'l Lane) -> (Vec<Job>, Turn<'l>) {
        let (first, mut turn) = loop {
            if self.aside.next_look().is_some_and(|time| time <= Instant::now()) {
                self.carried.extend(self.aside.take_freed(&self.shared.store.writes).await);
            }
            if !self.carried.is_empty() {
                let jobs = self.carried.drain(..self.carried.len().min(MOST_JOBS));
                return (jobs.collect(), lane.later_turn().await);
            }
            let Some(time) = self.aside.next_look() else { break lane.next().await };
            if let Ok(next) = timeout_at(time, lane.next()).await {
                break next;
            }
        };
        let is_wary = turn.is_careful() || turn.is_locking();
        let (mut bytes, mut jobs) = (first.submission.size, vec![first]);
        while jobs.len() < MOST_JOBS
            && bytes < MOST_BYTES
            && let Some(job) = turn.another_job(is_wary || jobs.len() < WORTH_DECIDING_EARLY).await
        {
            bytes += job.submission.size;
            jobs.push(job);
        }
        (jobs, turn)
    }

    /// Tries until every job is answered, carried over or set aside. Contention alone fails none.
    async fn see_through(&mut self, mut jobs: Vec<Job>, turn: Turn<'_>) {
        let lane = self.lane.clone();
        // Jobs that have stalled a group before go last, and on their own.
        let suspects = jobs.extract_if(.., |job| job.has_stalled).collect();
        let (mut parts, mut first_turn) = (vec![suspects, jobs], Some(turn));
        let (mut has_lost_connection, mut conflicts) = (false, 0);
        while let Some(mut jobs) = parts.pop() {
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let turn = match first_turn.take() {
                Some(turn) => turn,
                None => lane.later_turn().await,
            };
            let (error, is_explained) = match self.attempt(&mut jobs, turn).await {
                Ok(verdicts) => {
                    self.answer(jobs, verdicts);
                    conflicts = 0;
                    continue;
                }
                Err(failed) => failed,
            };
            let count = |kind| self.shared.metrics.conflicts.with_label_values(&[kind]).inc();
            conflicts += 1;
            match error {
                Error::Stale if conflicts < MOST_CONFLICTS => count("stale"),
                Error::Taken if conflicts < MOST_CONFLICTS => count("taken"),
                Error::Blocked if is_explained => count("blocked"),
                // The commit may have gone through. Its requests' unique key will tell.
                Error::Unavailable(_) if !has_lost_connection => has_lost_connection = true,
                Error::Unavailable(_) | Error::Busy => {
                    if let Error::Unavailable(cause) = &error {
                        self.shared.store.troubles.raise(Trouble::WritesFailing, cause);
                    }
                    fail(jobs.into_iter().chain(parts.drain(..).flatten()), &error.into());
                    return;
                }
                Error::Blocked | Error::Stale | Error::Taken
                    if jobs.len() == 1 || jobs[0].has_stalled =>
                {
                    count("blocked");
                    for job in jobs.drain(..) {
                        self.aside.put(Job { has_stalled: true, ..job }, true);
                    }
                }
                _ if jobs.len() == 1 => fail(jobs.drain(..), &error.into()),
                // Some job is at fault, and halving finds it.
                _ => parts.push(jobs.split_off(jobs.len() / 2)),
            }
            parts.push(jobs);
        }
    }

    /// On failure, also says whether the rows that blocked it have been found.
    async fn attempt(
        &mut self,
        jobs: &mut Vec<Job>,
        mut turn: Turn<'_>,
    ) -> Result<Vec<Verdict>, (Error, bool)> {
        let (shared, lane) = (&*self.shared, &*self.lane);
        let (is_careful, is_locking) = (turn.is_careful(), turn.is_locking());
        if is_careful || is_locking {
            turn.wait().await;
        }
        let mut lease = shared.store.writes.lease().await.map_err(|error| (error, false))?;
        let mut group = Group::new(shared, &self.aside, jobs);

        let result = async {
            if is_careful {
                group.recall(&mut lease).await?;
            }
            if is_locking {
                // Rules find their keys as they go, and locks must be taken in key order. So a
                // rehearsal without locks finds the keys first.
                group.decide(&mut lease, &mut turn, Trust::FULL).await?;
                if group.lock(&mut lease).await? {
                    lane.locking.confirm();
                }
            }
            // A recent item may be one that another lane, which an import cannot wait for, is still writing.
            let recent = !is_locking && !lane.is_for_imports;
            group.decide(&mut lease, &mut turn, Trust { recent, vacancies: !is_careful }).await?;
            // What came during the wait for the locks would otherwise wait for them all over again.
            if let Some(queue) = turn.queue().filter(|_| is_locking && !is_careful) {
                top_up(&mut group, queue);
            }
            self.commit(&mut group, &mut lease, turn).await
        }
        .await;

        if group.met_occupant {
            lane.careful.confirm();
        }
        let Err(mut error) = result else { return Ok(group.verdicts) };
        // The locks are then those of commits that wait for the standby, and will not be freed soon.
        if matches!(error, Error::Blocked) && shared.store.troubles.holds(Trouble::StandbyLost) {
            error = Error::Unavailable("no synchronous standby confirms commits".into());
        }
        group.forget();
        let mut suspects = Vec::new();
        match error {
            Error::Stale => {
                lane.careful.suspect();
                lane.locking.suspect();
            }
            Error::Taken | Error::Unavailable(_) => lane.careful.suspect(),
            Error::Blocked => suspects = group.locked_keys(),
            _ => {}
        }
        drop(group);
        let is_sound = lease.roll_back().await.is_ok();
        let is_explained = is_sound
            && !suspects.is_empty()
            && self.aside.find_held(suspects, &mut lease).await.unwrap_or(false);
        Err((error, is_explained))
    }

    async fn commit(
        &self,
        group: &mut Group<'_>,
        lease: &mut Lease<'_>,
        mut turn: Turn<'_>,
    ) -> Result<()> {
        let entries = group.feed_entries();
        let Some(commit) = group.commit(&entries) else {
            lease.roll_back().await?;
            drop(turn);
            // A commit of its own would have waited for all that it has read.
            let reveals_earlier = group.verdicts.iter().any(Verdict::reveals_earlier);
            return if reveals_earlier { lease.await_durability().await } else { Ok(()) };
        };
        let statement = commit.statement();
        group.remember(!self.lane.is_for_imports);
        turn.start_writing(group.keys()).await;
        let spans = group.commit_spans();
        lease.write(statement).await?;
        lease.commit().await?;
        drop((turn, spans));
        // The other committer has just been woken on this thread, and the database is idle until it runs.
        if commit.requests.len() > 1 {
            tokio::task::yield_now().await;
        }

        (self.shared.after_commit)(&commit);
        let metrics = &self.shared.metrics;
        metrics
            .group_size
            .observe(f64::from(u32::try_from(group.verdicts.len()).unwrap_or(u32::MAX)));
        let mut by_warehouse = BTreeMap::<_, u64>::new();
        for change in commit.requests.iter().flat_map(|request| request.changes) {
            *by_warehouse.entry(&change.key.warehouse_id).or_default() += 1;
        }
        for (warehouse, count) in by_warehouse {
            metrics.count_changes(warehouse, count);
        }
        Ok(())
    }

    fn answer(&mut self, jobs: Vec<Job>, verdicts: Vec<Verdict>) {
        // At this size, a quarter as many of them make a group.
        let (mut deferred, deferred_size) = (Vec::new(), 4 * MOST_BYTES / jobs.len());
        for (mut job, verdict) in jobs.into_iter().zip(verdicts) {
            let result = match verdict {
                Verdict::Decided { answer, .. } => Ok(Answered { answer, is_replay: false }),
                Verdict::Replayed(answer) => Ok(Answered { answer, is_replay: true }),
                Verdict::Failed(failure) => Err(failure),
                Verdict::Torn if job.torn_count == MOST_TEARS => {
                    let id = &job.submission.request.origin.request_id;
                    Err(Failure::internal(&format_args!(
                        "the records of request {id} do not add up: run `stockade verify`"
                    )))
                }
                Verdict::Torn => {
                    self.lane.locking.suspect();
                    job.torn_count += 1;
                    self.carried.push(job);
                    continue;
                }
                Verdict::Twin | Verdict::Pending => {
                    self.lane.careful.suspect();
                    self.carried.push(job);
                    continue;
                }
                Verdict::Blocked | Verdict::Oversize => {
                    self.aside.put(job, matches!(verdict, Verdict::Oversize));
                    continue;
                }
                Verdict::Deferred => {
                    job.submission.size = job.submission.size.max(deferred_size);
                    deferred.push(job);
                    continue;
                }
            };
            // A caller who has left finds the answer stored.
            let _ = job.reply.send(result);
        }
        self.lane.queue.give_back(deferred);
    }
}

/// Adds the waiting jobs that `group` has room for and can decide as it is.
fn top_up(group: &mut Group, queue: &Queue) {
    let mut bytes: usize = group.jobs.iter().map(|job| job.submission.size).sum();
    let offered = std::iter::from_fn(|| queue.waiting()).take(MOST_JOBS - group.jobs.len());
    let left = offered.filter_map(|job| {
        let size = job.submission.size;
        let may_join = bytes + size <= MOST_BYTES && !job.reply.is_closed();
        let left = if may_join { group.admit(job) } else { Some(job) };
        bytes += if left.is_none() { size } else { 0 };
        left
    });
    queue.give_back(left.collect());
}

fn fail(jobs: impl Iterator<Item = Job>, failure: &Failure) {
    for job in jobs {
        let _ = job.reply.send(Err(failure.clone()));
    }
}
