//! One attempt at a group: reads the records that the rules ask for, and decides each job. It knows
//! keys and records, never operations.

use foldhash::{HashMap, HashSet, HashSetExt};
use stockade_core::{
    BehindKey, HoldersKey, Key, Kind, Moment, Need, Probe, Time, Undecided, WorkingSet, decide,
};
use tokio::sync::SemaphorePermit;
use uuid::Uuid;

use super::size;
use crate::{
    authority::{
        job::Job,
        lane::Turn,
        parked::Parked,
        resolution::Resolution,
        shared::Shared,
        write_cache::{is_cached, is_stable},
    },
    store::{Connection, FeedEntry, Result, answers::Earlier, records::Found},
};

/// What an attempt assumes in order to save a read. The commit fails if an assumption was wrong.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub write_cache_is_current: bool,
    /// A record that a rule expects not to exist, such as a new reservation, does not.
    pub vacancies_are_empty: bool,
}

impl Assumptions {
    pub const ALL: Self = Self { write_cache_is_current: true, vacancies_are_empty: true };
}

pub struct Group<'a> {
    pub(super) shared: &'a Shared,
    parked: &'a Parked,
    pub jobs: &'a mut Vec<Job>,
    /// One for each job.
    pub resolutions: Vec<Resolution>,
    /// The indexes of the jobs that have been decided, in the order of deciding.
    pub(super) order: Vec<usize>,
    /// By the index of a job, how often its request id has been used before without being applied.
    pub(super) reuse_counts: HashMap<usize, i32>,
    pub(super) working_set: WorkingSet,
    /// The etag that each existing record had when it was read.
    pub(super) etags: HashMap<Key, Uuid>,
    /// The etag that the commit gives to the records that it writes.
    pub(super) new_etag: Uuid,
    /// The feed's entries for products and warehouses, one for each change.
    pub(super) ledgerless_entries: Vec<FeedEntry>,
    /// Whether an id that would have been assumed to be new was looked up, and found in use.
    pub has_found_used_id: bool,
    /// Whether the pending jobs are known not to be retries.
    has_checked_ids: bool,
    /// When the last job was decided.
    pub(super) last_time: Time,
    /// About how much memory its records, changes and answers take.
    bytes: usize,
    /// Present once its only job has been allowed to be larger than a group.
    oversize: Option<SemaphorePermit<'a>>,
}

/// What a round of decisions found missing, and only the database can supply.
#[derive(Default)]
struct Wanted {
    /// Each with whether the rule expects it not to exist.
    records: HashMap<Key, bool>,
    holders: HashSet<HoldersKey>,
    behind: HashSet<BehindKey>,
    probes: HashSet<Probe>,
}

impl<'a> Group<'a> {
    pub fn new(shared: &'a Shared, parked: &'a Parked, jobs: &'a mut Vec<Job>) -> Self {
        let mut ids = HashSet::with_capacity(jobs.len());
        let resolutions = jobs.iter().map(|job| {
            if jobs.len() == 1 || ids.insert(job.idempotency_key()) {
                Resolution::Pending
            } else {
                Resolution::Duplicate
            }
        });
        Self {
            shared,
            parked,
            resolutions: resolutions.collect(),
            order: Vec::with_capacity(jobs.len()),
            reuse_counts: HashMap::default(),
            working_set: WorkingSet::with_capacity(3 * jobs.len()),
            etags: HashMap::default(),
            ledgerless_entries: Vec::new(),
            has_found_used_id: false,
            has_checked_ids: false,
            last_time: Time(0),
            new_etag: Uuid::from_u128(fastrand::u128(..)),
            bytes: 0,
            oversize: None,
            jobs,
        }
    }

    /// Resolves the jobs whose request ids have been used before. Once their answers have filled one
    /// read, it defers the jobs that are left.
    pub async fn look_up_answers(&mut self, connection: &mut Connection<'_>) -> Result<()> {
        let origins: Vec<_> = self.jobs.iter().map(|job| &job.submission.request.origin).collect();
        let found = connection.earlier(&origins).await?;
        self.has_checked_ids = true;
        self.resolutions[found.len()..].fill_with(|| Resolution::Deferred);
        for (index, earlier) in found.into_iter().enumerate() {
            self.has_found_used_id |= earlier.is_some();
            match earlier {
                Some(Earlier::Answered(first)) => {
                    self.resolutions[index] = Resolution::of_retry(&self.jobs[index], first);
                }
                Some(Earlier::Applied) => {
                    self.resolutions[index] = Resolution::already_applied(&self.jobs[index]);
                }
                Some(Earlier::Forgotten(count)) => _ = self.reuse_counts.insert(index, count),
                None => {}
            }
        }
        Ok(())
    }

    fn supply(&mut self, key: Key, found: Option<Found>) {
        if let Some(found) = &found {
            self.etags.insert(key.clone(), found.etag);
            self.bytes += found.record.rough_bytes();
        }
        self.working_set.supply(key, found.map(|found| found.record));
    }

    /// Discards the decisions so far, which were a dry run. Then locks their items in key order, and
    /// reads those and the other records again. Says whether any has changed, which shows that another
    /// replica is writing them.
    pub async fn lock_and_reread(&mut self, connection: &mut Connection<'_>) -> Result<bool> {
        self.etags.retain(|key, _| !is_stable(key));
        let is_wanted = |key: &&Key| key.kind == Kind::Item || self.etags.contains_key(*key);
        let mut keys: Vec<_> =
            self.working_set.slots().map(|(key, _)| key).filter(is_wanted).cloned().collect();
        keys.sort_unstable();
        let (items, others) = keys.split_at(keys.partition_point(|key| key.kind == Kind::Item));
        let mut found = connection.lock_items(items).await?;
        found.extend(connection.read(others).await?);

        let dry_run = std::mem::take(&mut self.etags);
        self.start_again();
        for (key, found) in keys.into_iter().zip(found) {
            self.supply(key, found?);
        }
        Ok(self.etags != dry_run)
    }

    /// How many existing items it has read, each of which its commit locks.
    pub fn stored_item_count(&self) -> usize {
        self.etags.keys().filter(|key| key.kind == Kind::Item).count()
    }

    fn is_full(&self) -> bool {
        size::is_full(self.bytes, self.oversize.is_some())
    }

    /// Says whether deciding can go on. If not, all decisions are discarded and every job is resolved.
    fn continue_or_defer(&mut self) -> bool {
        let is_alone = self.jobs.len() == 1;
        if self.is_full() && is_alone && self.oversize.is_none() {
            self.oversize = self.shared.oversize.try_acquire().ok();
        }
        if !self.is_full() {
            return true;
        }
        let bytes = self.bytes;
        self.start_again();
        let pending = self.resolutions.iter_mut().filter(|r| matches!(r, Resolution::Pending));
        for resolution in pending {
            *resolution = size::resolve_in_full_group(bytes, is_alone, self.has_checked_ids);
        }
        false
    }

    /// Drops all that it has read and decided.
    fn start_again(&mut self) {
        (self.working_set, self.bytes) = (WorkingSet::with_capacity(3 * self.jobs.len()), 0);
        self.etags.clear();
        self.ledgerless_entries.clear();
        self.order.drain(..).for_each(|index| self.resolutions[index] = Resolution::Pending);
        for resolution in &mut self.resolutions {
            if matches!(resolution, Resolution::Inconsistent | Resolution::Blocked) {
                *resolution = Resolution::Pending;
            }
        }
    }

    /// Adds and decides a job that has come late, if it needs nothing more to be read. Otherwise it
    /// gives the job back.
    pub fn add_or_return(&mut self, job: Job) -> Option<Job> {
        if self.jobs.iter().any(|other| other.idempotency_key() == job.idempotency_key()) {
            return Some(job);
        }
        self.jobs.push(job);
        self.resolutions.push(Resolution::Pending);
        // An item that is not here yet is not locked, and locking it now could deadlock.
        let vacancies = |group: &mut Self, needs: Vec<Need>| {
            needs.iter().all(|need| matches!(need, Need::Vacancy(_)))
                && needs
                    .into_iter()
                    .all(|need| group.meet(need, Assumptions::ALL, &mut Wanted::default()))
        };
        if self.try_job(self.jobs.len() - 1, fastrand::u128(..), vacancies) {
            return None;
        }
        self.resolutions.pop();
        self.jobs.pop()
    }

    /// Decides every pending job, each seeing the effects of those decided before it. A job that lacks
    /// a record waits for the next round, and one read fetches what all such jobs lack. Later jobs may
    /// so overtake it, which no caller can tell, since none has been answered yet.
    pub async fn decide(
        &mut self,
        connection: &mut Connection<'_>,
        turn: &mut Turn<'_>,
        assumptions: Assumptions,
    ) -> Result<()> {
        let is_pending = |index: &usize| matches!(self.resolutions[*index], Resolution::Pending);
        let mut pending: Vec<_> = (0..self.jobs.len())
            .filter(is_pending)
            .map(|index| (index, fastrand::u128(..)))
            .collect();
        loop {
            let mut wanted = Wanted::default();
            pending.retain(|&(index, entropy)| {
                !self.try_job(index, entropy, |group, needs| {
                    let met =
                        needs.into_iter().map(|need| group.meet(need, assumptions, &mut wanted));
                    // `all` would stop early, and every need has to be noted in `wanted`.
                    met.filter(|is_met| !is_met).count() == 0
                })
            });
            if pending.is_empty() || !self.continue_or_defer() {
                return Ok(());
            }
            if !wanted.holders.is_empty() || !wanted.behind.is_empty() {
                // The commit guards a list of holders only through its item's version. That version may
                // be one that the group before is still writing, and the list has to match it.
                let items = wanted.holders.iter().map(|holders| &holders.item);
                turn.wait_for_writes_to(items.chain(wanted.behind.iter().map(|key| &key.item)))
                    .await;
            }
            self.fetch(wanted, connection).await?;
        }
    }

    /// Resolves the job if `meet` can supply all that its rule needs, and says whether it did.
    /// `entropy` must be the same each time, so that the rule makes up the same ids.
    fn try_job(
        &mut self,
        index: usize,
        entropy: u128,
        mut meet: impl FnMut(&mut Self, Vec<Need>) -> bool,
    ) -> bool {
        // No two jobs get the same time, so that the reservations of one group have an order of age.
        self.last_time = self.shared.store.clock.now().max(Time(self.last_time.0 + 1));
        self.resolutions[index] = loop {
            if self.is_full() {
                return false;
            }
            let job = &self.jobs[index];
            match decide(
                &self.working_set,
                &job.submission.request,
                Moment { now: self.last_time, entropy },
            ) {
                Ok(decision) => {
                    let (resolution, effects) = Resolution::of_decision(decision, &job.submission);
                    self.bytes += resolution.rough_bytes();
                    self.ledgerless_entries
                        .extend(job.ledgerless_entries(&effects.records, self.last_time));
                    self.working_set.apply(effects.records);
                    self.order.push(index);
                    break resolution;
                }
                Err(Undecided::Inconsistent) => break Resolution::Inconsistent,
                Err(Undecided::Needs(needs)) if self.parked.blocks(&needs) => {
                    break Resolution::Blocked;
                }
                Err(Undecided::Needs(needs)) => {
                    if !meet(self, needs) {
                        return false;
                    }
                }
            }
        };
        true
    }

    /// Meets a need without the database if it can, and otherwise adds it to `wanted`.
    fn meet(&mut self, need: Need, assumptions: Assumptions, wanted: &mut Wanted) -> bool {
        let (key, is_vacancy) = match need {
            Need::Record(key) => (key, false),
            Need::Vacancy(key) => (key, true),
            Need::Holders(key) => {
                wanted.holders.insert(*key);
                return false;
            }
            Need::Behind(key) => {
                wanted.behind.insert(*key);
                return false;
            }
            Need::Probe(probe) => {
                wanted.probes.insert(*probe);
                return false;
            }
        };
        if self.working_set.contains(&key) {
            return true;
        }
        let may_be_cached =
            is_stable(&key) || assumptions.write_cache_is_current && is_cached(&key);
        let cached = may_be_cached.then(|| self.shared.write_cache.get(&key)).flatten();
        if cached.is_none() && !(is_vacancy && assumptions.vacancies_are_empty) {
            wanted.records.insert(key, is_vacancy);
            return false;
        }
        self.supply(key, cached);
        true
    }

    /// Reads what is wanted. Of very large records it reads only some, and the rules then ask again.
    async fn fetch(&mut self, wanted: Wanted, connection: &mut Connection<'_>) -> Result<()> {
        let unread = wanted.records.into_iter().filter(|(key, _)| !self.working_set.contains(key));
        let (keys, vacancies): (Vec<_>, Vec<_>) = unread.unzip();
        let found = connection.read(&keys).await?;
        for ((key, found), is_vacancy) in keys.into_iter().zip(found).zip(vacancies) {
            let found = found?;
            self.has_found_used_id |= is_vacancy && found.is_some();
            self.supply(key, found);
        }
        for probe in wanted.probes {
            let answer = connection.probe(&probe).await?;
            self.working_set.supply_probe(probe, answer);
        }
        let behind = Vec::from_iter(wanted.behind);
        let sums = connection.waiting_behind(&behind).await?;
        behind
            .into_iter()
            .zip(sums)
            .for_each(|(key, sum)| self.working_set.supply_behind(key, sum));
        if !wanted.holders.is_empty() {
            let keys = Vec::from_iter(wanted.holders);
            let pages = connection.holders(&keys).await?;
            keys.into_iter()
                .zip(pages)
                .for_each(|(key, page)| self.working_set.supply_holders(key, page));
        }
        Ok(())
    }
}
