//! A committer: takes whatever is waiting, with no timer, and sees it through to an answer.
//!
//! It starts on trust, with one round trip a group. After a conflict it reads before it assumes and
//! locks before it decides, for as long as the contention lasts.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout_at},
};

use super::{
    Answered, Job, Shared,
    aside::Aside,
    group::{Group, Trust},
    verdict::Verdict,
};
use crate::{
    store::{Error, Lease, Result},
    wire::Failure,
};

const MOST_JOBS: usize = 512;
/// A group takes no further job once its requests are this large, so that it commits promptly.
const MOST_BYTES: usize = 128 << 10;
/// How long after the last sign of contention a committer stays wary.
const WARINESS: Duration = Duration::from_millis(500);
/// How long each group of an import stands back while orders are being committed.
const IMPORT_PAUSE: Duration = Duration::from_millis(50);
/// A group that conflicts this often in a row is split, so that one job cannot hold up the rest.
const MOST_CONFLICTS: u32 = 10;
/// Records that contradict each other this often are wrong, not just read at different times.
const MOST_TEARS: u8 = 8;

pub struct Committer {
    shared: Arc<Shared>,
    queue: mpsc::Receiver<Job>,
    is_for_imports: bool,
    /// Jobs that go first in the next group.
    carried: Vec<Job>,
    aside: Aside,
    /// Until then, look up stored answers and vacancies.
    careful_until: Instant,
    /// Until then, lock items before deciding on them.
    locking_until: Instant,
}

impl Committer {
    pub fn new(shared: Arc<Shared>, queue: mpsc::Receiver<Job>, is_for_imports: bool) -> Self {
        let (now, aside) = (Instant::now(), Aside::default());
        Self {
            shared,
            queue,
            is_for_imports,
            carried: Vec::new(),
            aside,
            careful_until: now,
            locking_until: now,
        }
    }

    pub async fn run(mut self) {
        while let Some(jobs) = self.next_jobs().await {
            if self.is_for_imports {
                if self.shared.busy_count.load(Relaxed) > 0 {
                    sleep(IMPORT_PAUSE).await;
                }
                self.see_through(jobs).await;
            } else {
                self.shared.busy_count.fetch_add(1, Relaxed);
                self.see_through(jobs).await;
                self.shared.busy_count.fetch_sub(1, Relaxed);
            }
        }
    }

    async fn next_jobs(&mut self) -> Option<Vec<Job>> {
        let mut jobs = Vec::new();
        while jobs.is_empty() {
            if self.aside.next_look().is_some_and(|time| time <= Instant::now()) {
                self.carried.extend(self.aside.take_freed(&self.shared.store.writes).await);
            }
            jobs.extend(self.carried.drain(..self.carried.len().min(MOST_JOBS)));
            match self.aside.next_look() {
                _ if !jobs.is_empty() => {}
                None => jobs.push(self.queue.recv().await?),
                Some(time) => jobs.extend(timeout_at(time, self.queue.recv()).await.ok().flatten()),
            }
        }
        let mut bytes: usize = jobs.iter().map(|job| job.submission.size).sum();
        while jobs.len() < MOST_JOBS
            && bytes < MOST_BYTES
            && let Ok(job) = self.queue.try_recv()
        {
            bytes += job.submission.size;
            jobs.push(job);
        }
        Some(jobs)
    }

    /// Tries until every job is answered, carried over or set aside. Contention alone fails none.
    async fn see_through(&mut self, jobs: Vec<Job>) {
        // Jobs that have stalled a group before go last, and on their own.
        let (suspects, others): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| job.has_stalled);
        let (mut parts, mut has_lost_connection, mut conflicts) =
            (vec![suspects, others], false, 0);
        while let Some(mut jobs) = parts.pop() {
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let (error, is_explained) = match self.attempt(&jobs).await {
                Ok(verdicts) => {
                    self.answer(jobs, verdicts);
                    conflicts = 0;
                    continue;
                }
                Err(failed) => failed,
            };
            let wary = Instant::now() + WARINESS;
            let count = |kind| self.shared.metrics.conflicts.with_label_values(&[kind]).inc();
            conflicts += 1;
            match error {
                Error::Stale if conflicts < MOST_CONFLICTS => {
                    count("stale");
                    (self.careful_until, self.locking_until) = (wary, wary);
                }
                Error::Taken if conflicts < MOST_CONFLICTS => {
                    count("taken");
                    self.careful_until = wary;
                }
                Error::Blocked if is_explained => count("blocked"),
                // The commit may have gone through. Its answers' unique key will tell.
                Error::Unavailable(_) if !has_lost_connection => {
                    (self.careful_until, has_lost_connection) = (wary, true);
                }
                Error::Unavailable(_) | Error::Busy => {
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
    async fn attempt(&mut self, jobs: &[Job]) -> Result<Vec<Verdict>, (Error, bool)> {
        let shared = self.shared.clone();
        let mut lease = shared.store.writes.lease().await.map_err(|error| (error, false))?;
        let now = Instant::now();
        let (is_careful, is_locking) = (now < self.careful_until, now < self.locking_until);
        let (mut group, mut rehearsal) = (Group::new(&shared, &self.aside, jobs), None);
        let mut is_contended = false;

        let result = async {
            if is_careful {
                group.recall(&mut lease).await?;
            }
            if is_locking {
                // Rules find their keys as they go, and locks must be taken in key order. So a
                // rehearsal without locks finds the keys first.
                let rehearsal = rehearsal.insert(Group::new(&shared, &self.aside, jobs));
                rehearsal.decide(&mut lease, Trust { recent: true, vacancies: true }).await?;
                is_contended = group.lock_as(rehearsal, &mut lease).await?;
            }
            group.decide(&mut lease, Trust { recent: !is_locking, vacancies: !is_careful }).await?;
            self.commit(&mut group, &mut lease).await
        }
        .await;

        let mut suspects = Vec::new();
        match result {
            Err(Error::Stale) => group.forget(),
            Err(Error::Blocked) => {
                suspects.extend(rehearsal.iter().chain([&group]).flat_map(Group::locked_keys));
            }
            _ => {}
        }
        let Group { verdicts, met_occupant, .. } = group;
        let wary = Instant::now() + WARINESS;
        if met_occupant {
            self.careful_until = wary;
        }
        if is_contended {
            self.locking_until = wary;
        }
        let Err(error) = result else { return Ok(verdicts) };
        let is_sound = lease.roll_back().await.is_ok();
        let is_explained = is_sound
            && !suspects.is_empty()
            && self.aside.find_held(suspects, &mut lease).await.unwrap_or(false);
        Err((error, is_explained))
    }

    async fn commit(&self, group: &mut Group<'_>, lease: &mut Lease<'_>) -> Result<()> {
        let entries = group.feed_entries();
        let Some(commit) = group.commit(&entries) else { return lease.roll_back().await };
        let spans = group.commit_spans();
        lease.write(&commit).await?;
        lease.commit().await?;
        drop(spans);

        (self.shared.after_commit)(&entries);
        group.remember(!self.is_for_imports);
        let metrics = &self.shared.metrics;
        metrics
            .group_size
            .observe(f64::from(u32::try_from(group.verdicts.len()).unwrap_or(u32::MAX)));
        let mut by_warehouse = BTreeMap::<_, u64>::new();
        for (_, change) in &commit.changes {
            *by_warehouse.entry(&change.key.warehouse_id).or_default() += 1;
        }
        for (warehouse, count) in by_warehouse {
            metrics.count_changes(warehouse, count);
        }
        Ok(())
    }

    fn answer(&mut self, jobs: Vec<Job>, verdicts: Vec<Verdict>) {
        let wary = Instant::now() + WARINESS;
        for (mut job, verdict) in jobs.into_iter().zip(verdicts) {
            let result = match verdict {
                Verdict::Decided(answer, _) => Ok(Answered { answer, is_replay: false }),
                Verdict::Replayed(answer) => Ok(Answered { answer, is_replay: true }),
                Verdict::Failed(failure) => Err(failure),
                Verdict::Torn if job.torn_count == MOST_TEARS => {
                    let id = &job.submission.request.origin.request_id;
                    Err(Failure::internal(&format_args!(
                        "the records of request {id} do not add up: run `stockade verify`"
                    )))
                }
                Verdict::Torn => {
                    (self.locking_until, job.torn_count) = (wary, job.torn_count + 1);
                    self.carried.push(job);
                    continue;
                }
                Verdict::Twin | Verdict::Pending => {
                    self.careful_until = wary;
                    self.carried.push(job);
                    continue;
                }
                Verdict::Blocked => {
                    self.aside.put(job, false);
                    continue;
                }
            };
            // A caller who has left finds the answer stored.
            let _ = job.reply.send(result);
        }
    }
}

fn fail(jobs: impl Iterator<Item = Job>, failure: &Failure) {
    for job in jobs {
        let _ = job.reply.send(Err(failure.clone()));
    }
}
