//! A committer: takes the jobs that are waiting, with no timer, and works until each has an answer.
//!
//! By default it is optimistic, and a group costs one round trip: items come from the write cache, and
//! ids are assumed to be new. The commit checks both. After a conflict, its lane takes [`Precautions`]
//! for as long as they keep proving necessary.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout_at};

use super::{
    group::{Assumptions, Group},
    job::{Answered, Job},
    lane::{Lane, Turn},
    parked::{Parked, Until},
    queue::Queue,
    resolution::Resolution,
    retry::{self, Next, Precautions, Situation},
    shared::Shared,
};
use crate::{
    store::{Connection, Error, Result},
    trouble::Trouble,
    wire::Failure,
};

const MOST_JOBS: usize = 512;
/// A group takes no further job once their sizes add up to this, so that it commits promptly.
const MOST_BYTES: usize = 128 << 10;
/// A smaller group is quick to decide, so it goes on growing while the one before is being written.
const FEWEST_JOBS_TO_PIPELINE: usize = 96;
/// How long each background group waits first, while other writes are being committed.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(50);
/// Records that contradict each other this often are wrong, not just read at different times.
const MOST_INCONSISTENT_READS: u8 = 8;

pub struct Committer {
    shared: Arc<Shared>,
    lane: Arc<Lane>,
    /// Jobs that have left the queue and need another attempt. They make up the next group.
    carried: Vec<Job>,
    parked: Parked,
}

/// An attempt that wrote nothing, or is not known to have.
struct Failed {
    error: Error,
    /// See [`Situation::has_found_locked_rows`].
    has_found_locked_rows: bool,
}

impl Committer {
    pub fn new(shared: Arc<Shared>, lane: Arc<Lane>) -> Self {
        Self { shared, lane, carried: Vec::new(), parked: Parked::default() }
    }

    pub async fn run(mut self) {
        let lane = self.lane.clone();
        loop {
            let (jobs, turn) = self.next_group(&lane).await;
            if lane.is_background {
                if self.shared.busy_count.load(Relaxed) > 0 {
                    sleep(BACKGROUND_PAUSE).await;
                }
                self.process(jobs, turn).await;
            } else {
                self.shared.busy_count.fetch_add(1, Relaxed);
                self.process(jobs, turn).await;
                self.shared.busy_count.fetch_sub(1, Relaxed);
            }
        }
    }

    /// Waits for jobs: those that are carried over or no longer parked, or else those in the queue.
    async fn next_group<'l>(&mut self, lane: &'l Lane) -> (Vec<Job>, Turn<'l>) {
        let (first, mut turn) = loop {
            if self.parked.next_check().is_some_and(|time| time <= Instant::now()) {
                self.carried.extend(self.parked.take_ready(&self.shared.store.writes).await);
            }
            if !self.carried.is_empty() {
                let jobs = self.carried.drain(..self.carried.len().min(MOST_JOBS));
                return (jobs.collect(), lane.exclusive_turn().await);
            }
            let Some(time) = self.parked.next_check() else { break lane.next().await };
            if let Ok(next) = timeout_at(time, lane.next()).await {
                break next;
            }
        };
        // Under a precaution, deciding has to wait for the group before anyway.
        let cannot_start_early = turn.precautions() != Precautions::default();
        let (mut bytes, mut jobs) = (first.submission.size, vec![first]);
        while jobs.len() < MOST_JOBS && bytes < MOST_BYTES {
            let may_wait = cannot_start_early || jobs.len() < FEWEST_JOBS_TO_PIPELINE;
            let Some(job) = turn.another_job(may_wait).await else { break };
            bytes += job.submission.size;
            jobs.push(job);
        }
        (jobs, turn)
    }

    /// Makes attempts until every job is answered, carried over or parked.
    async fn process(&mut self, mut jobs: Vec<Job>, turn: Turn<'_>) {
        let (lane, store) = (self.lane.clone(), self.shared.store.clone());
        let stalled = jobs.extract_if(.., |job| job.has_stalled).collect();
        // A stack of the groups that are left to try. Jobs that have stalled before go last.
        let (mut groups, mut first_turn) = (vec![stalled, jobs], Some(turn));
        let (mut has_reconnected, mut conflicts) = (false, 0);
        while let Some(mut jobs) = groups.pop() {
            jobs.retain(|job| !job.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            let turn = match first_turn.take() {
                Some(turn) => turn,
                None => lane.exclusive_turn().await,
            };
            let Failed { error, has_found_locked_rows } = match self.attempt(&mut jobs, turn).await
            {
                Ok(resolutions) => {
                    self.resolve(jobs, resolutions);
                    (has_reconnected, conflicts) = (false, 0);
                    continue;
                }
                Err(failed) => failed,
            };
            conflicts += u32::from(matches!(error, Error::Stale | Error::Taken));
            let situation = Situation {
                job_count: jobs.len(),
                conflicts,
                has_reconnected,
                has_found_locked_rows,
                has_stalled: jobs[0].has_stalled,
                is_standby_lost: store.troubles.holds(Trouble::StandbyLost),
            };
            let next = retry::next(&error, situation);
            self.count_conflict(&error, next);
            match next {
                Next::Retry => {}
                Next::Reconnect => has_reconnected = true,
                Next::Split => groups.push(jobs.split_off(jobs.len() / 2)),
                Next::Park => {
                    for job in jobs.drain(..) {
                        self.parked.park(Job { has_stalled: true, ..job }, Until::Later);
                    }
                }
                Next::Fail => fail(jobs.drain(..), &error.into()),
                Next::FailAll => {
                    let failure = self.report_outage(error);
                    return fail(jobs.into_iter().chain(groups.into_iter().flatten()), &failure);
                }
            }
            groups.push(jobs);
        }
    }

    fn count_conflict(&self, error: &Error, next: Next) {
        let kind = match (error, next) {
            (Error::Stale, Next::Retry) => "stale",
            (Error::Taken, Next::Retry) => "taken",
            (_, Next::Retry | Next::Park) => "blocked",
            _ => return,
        };
        self.shared.metrics.conflicts.with_label_values(&[kind]).inc();
    }

    /// Tells the operator that writes are failing, and returns what to tell the callers.
    fn report_outage(&self, error: Error) -> Failure {
        let cause = match error {
            Error::Unavailable(cause) => cause,
            Error::Blocked => "no synchronous standby confirms commits".into(),
            _ => return error.into(),
        };
        self.shared.store.troubles.raise(Trouble::WritesFailing, &cause);
        Error::Unavailable(cause).into()
    }

    /// Decides the jobs and commits them, once. It returns a resolution for each of `jobs`, which may
    /// have grown by then.
    async fn attempt(
        &mut self,
        jobs: &mut Vec<Job>,
        mut turn: Turn<'_>,
    ) -> Result<Vec<Resolution>, Failed> {
        let precautions = turn.precautions();
        if precautions != Precautions::default() {
            // What is read from the database must include what the group before is writing.
            turn.wait_for_earlier().await;
        }
        let connection = self.shared.store.writes.get().await;
        let mut connection =
            connection.map_err(|error| Failed { error, has_found_locked_rows: false })?;
        let mut group = Group::new(&self.shared, &self.parked, jobs);
        let result = async {
            self.decide(&mut group, &mut connection, &mut turn, precautions).await?;
            self.commit(&mut group, &mut connection, turn).await
        }
        .await;

        if group.has_found_used_id {
            self.lane.renew_precautions(Precautions::CHECK_IDS);
        }
        let Err(error) = result else { return Ok(group.resolutions) };
        group.evict_from_write_cache();
        self.lane.start_precautions(retry::precautions_after(&error));
        let wanted_rows = matches!(error, Error::Blocked).then(|| group.locked_keys());
        drop(group);
        let has_found_locked_rows = match (connection.roll_back().await, wanted_rows) {
            (Ok(()), Some(keys)) => {
                self.parked.find_locked(keys, &mut connection).await.unwrap_or(false)
            }
            _ => false,
        };
        Err(Failed { error, has_found_locked_rows })
    }

    async fn decide(
        &self,
        group: &mut Group<'_>,
        connection: &mut Connection<'_>,
        turn: &mut Turn<'_>,
        Precautions { check_ids, lock_first }: Precautions,
    ) -> Result<()> {
        if check_ids {
            group.look_up_answers(connection).await?;
        }
        // The write cache may hold what another lane is still writing, and a background lane has no way
        // to wait for that.
        let write_cache_is_current = !lock_first && !self.lane.is_background;
        let assumptions = Assumptions { write_cache_is_current, vacancies_are_empty: !check_ids };
        if !lock_first {
            return group.decide(connection, turn, assumptions).await;
        }
        // Rules find their keys as they go, and locks must be taken in key order. So a dry run without
        // locks finds the keys first.
        group.decide(connection, turn, Assumptions::ALL).await?;
        loop {
            let has_another_writer = group.lock_and_reread(connection).await?;
            if has_another_writer {
                self.lane.renew_precautions(Precautions::LOCK_FIRST);
            }
            let locked = group.stored_item_count();
            group.decide(connection, turn, assumptions).await?;
            if group.stored_item_count() <= locked {
                break;
            }
            // A rule got further than in the dry run. Locking its items after the others could deadlock.
            connection.roll_back().await?;
        }
        // Jobs that came during the wait for the locks would otherwise wait for them all over again.
        if let Some(queue) = turn.queue().filter(|_| !check_ids) {
            add_latecomers(group, queue);
        }
        Ok(())
    }

    async fn commit(
        &self,
        group: &mut Group<'_>,
        connection: &mut Connection<'_>,
        mut turn: Turn<'_>,
    ) -> Result<()> {
        let entries = group.feed_entries();
        let Some(commit) = group.to_commit(&entries) else {
            // No commit checks what these jobs took from the write cache, so it must not serve again.
            group.evict_from_write_cache();
            connection.roll_back().await?;
            drop(turn);
            // A stored answer can be visible before a synchronous standby has it. A commit waits for
            // everything before it, so a group that makes none has to wait in another way.
            let reveals_earlier = group.resolutions.iter().any(Resolution::reveals_earlier_commit);
            return if reveals_earlier { connection.await_durability().await } else { Ok(()) };
        };
        let statement = commit.statement();
        // This comes before the write, so that the next group is decided on what this one will leave.
        group.update_write_cache(!self.lane.is_background);
        turn.start_writing(group.keys()).await;
        let spans = group.commit_spans();
        connection.write(statement).await?;
        connection.commit().await?;
        drop((turn, spans));

        (self.shared.after_commit)(&commit);
        let metrics = &self.shared.metrics;
        let job_count = u32::try_from(group.resolutions.len()).unwrap_or(u32::MAX);
        metrics.group_size.observe(job_count.into());
        let mut by_warehouse = BTreeMap::<_, u64>::new();
        for change in commit.requests.iter().flat_map(|request| request.changes) {
            *by_warehouse.entry(&change.key.warehouse_id).or_default() += 1;
        }
        for (warehouse, count) in by_warehouse {
            metrics.count_changes(warehouse, count);
        }
        Ok(())
    }

    /// After an attempt that succeeded, answers each job, or puts it where it will be tried again.
    fn resolve(&mut self, jobs: Vec<Job>, resolutions: Vec<Resolution>) {
        // Each deferred job's size is inflated, so that the next group takes a quarter as many.
        let (mut deferred, deferred_size) = (Vec::new(), 4 * MOST_BYTES / jobs.len());
        for (mut job, resolution) in jobs.into_iter().zip(resolutions) {
            match resolution {
                Resolution::Decided { answer, has_effect, .. } => {
                    job.answer(Ok(Answered { answer, is_replay: false, has_effect }));
                }
                Resolution::Replayed(answer) => {
                    job.answer(Ok(Answered { answer, is_replay: true, has_effect: false }));
                }
                Resolution::Failed(failure) => job.answer(Err(failure)),
                Resolution::Inconsistent if job.inconsistent_reads == MOST_INCONSISTENT_READS => {
                    let id = &job.submission.request.origin.request_id;
                    let cause =
                        format!("the records of request {id} do not add up: run `stockade verify`");
                    job.answer(Err(Failure::internal(&cause)));
                }
                Resolution::Inconsistent => {
                    self.lane.start_precautions(Precautions::LOCK_FIRST);
                    job.inconsistent_reads += 1;
                    self.carried.push(job);
                }
                Resolution::Duplicate | Resolution::Pending => {
                    self.lane.start_precautions(Precautions::CHECK_IDS);
                    self.carried.push(job);
                }
                Resolution::Blocked => self.parked.park(job, Until::RowIsFree),
                Resolution::Oversize => self.parked.park(job, Until::Later),
                Resolution::Deferred => {
                    job.submission.size = job.submission.size.max(deferred_size);
                    deferred.push(job);
                }
            }
        }
        self.lane.queue.give_back(deferred);
    }
}

/// Adds the waiting jobs that `group` has room for, and can decide without reading anything more.
fn add_latecomers(group: &mut Group, queue: &Queue) {
    let mut bytes: usize = group.jobs.iter().map(|job| job.submission.size).sum();
    let mut turned_away = Vec::new();
    for job in std::iter::from_fn(|| queue.try_next()).take(MOST_JOBS - group.jobs.len()) {
        let size = job.submission.size;
        if bytes + size > MOST_BYTES || job.reply.is_closed() {
            turned_away.push(job);
        } else if let Some(job) = group.add_or_return(job) {
            turned_away.push(job);
        } else {
            bytes += size;
        }
    }
    queue.give_back(turned_away);
}

fn fail(jobs: impl Iterator<Item = Job>, failure: &Failure) {
    jobs.for_each(|job| job.answer(Err(failure.clone())));
}
