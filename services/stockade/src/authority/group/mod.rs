//! One attempt at a group of jobs: reads what their rules ask for, and decides them. It knows keys
//! and records, never operations.

mod outcome;
mod size;

use foldhash::{HashMap, HashSet, HashSetExt};
use stockade_core::{Change, HoldersKey, Key, Kind, Moment, Need, Time, Undecided, World, decide};
use tokio::sync::SemaphorePermit;
use uuid::Uuid;

use super::{Job, Shared, aside::Aside, lane::Turn, recent::is_kept, verdict::Verdict};
use crate::store::{Lease, Result, answers::Earlier, outbox::FeedEntry, records::Found};

/// How much an attempt takes on trust. Whatever it assumes, the commit checks.
#[derive(Clone, Copy)]
pub struct Trust {
    /// Take items from the recent ones rather than read them.
    pub recent: bool,
    /// Take a new reservation's id, and the like, to be unused.
    pub vacancies: bool,
}

impl Trust {
    pub const FULL: Self = Self { recent: true, vacancies: true };
}

pub struct Group<'a> {
    shared: &'a Shared,
    aside: &'a Aside,
    pub jobs: &'a mut Vec<Job>,
    pub verdicts: Vec<Verdict>,
    /// The jobs that have been decided, in that order.
    order: Vec<usize>,
    /// For each job whose id was used before and has been forgotten, how often it was.
    reuse_counts: HashMap<usize, i32>,
    world: World,
    stamps: HashMap<Key, Uuid>,
    /// The feed's entries for products, one a change.
    product_entries: Vec<FeedEntry>,
    /// Whether a record that is usually absent turned out to exist.
    pub met_occupant: bool,
    last_time: Time,
    stamp: Uuid,
    /// About how much memory its records and changes take.
    bytes: usize,
    /// Present once its only job has been allowed more than a group's share.
    oversize: Option<SemaphorePermit<'a>>,
}

/// The keys that a round of decisions found missing and that only the database can supply.
#[derive(Default)]
struct Wanted {
    /// Each with whether it is thought to be vacant.
    records: HashMap<Key, bool>,
    holders: HashSet<HoldersKey>,
}

impl<'a> Group<'a> {
    pub fn new(shared: &'a Shared, aside: &'a Aside, jobs: &'a mut Vec<Job>) -> Self {
        let mut ids = HashSet::with_capacity(jobs.len());
        let verdicts = jobs.iter().map(|job| {
            if jobs.len() == 1 || ids.insert(job.id()) { Verdict::Pending } else { Verdict::Twin }
        });
        Self {
            shared,
            aside,
            verdicts: verdicts.collect(),
            order: Vec::with_capacity(jobs.len()),
            reuse_counts: HashMap::default(),
            world: World::with_capacity(3 * jobs.len()),
            stamps: HashMap::default(),
            product_entries: Vec::new(),
            met_occupant: false,
            last_time: Time(0),
            stamp: Uuid::from_u128(fastrand::u128(..)),
            bytes: 0,
            oversize: None,
            jobs,
        }
    }

    /// Settles the jobs that have been answered before.
    pub async fn recall(&mut self, lease: &mut Lease<'_>) -> Result<()> {
        let origins: Vec<_> = self.jobs.iter().map(|job| &job.submission.request.origin).collect();
        for (index, earlier) in lease.earlier(&origins).await?.into_iter().enumerate() {
            self.met_occupant |= earlier.is_some();
            match earlier {
                Some(Earlier::Answered(first)) => {
                    self.verdicts[index] = Verdict::on_repeat(&self.jobs[index], first);
                }
                Some(Earlier::Applied) => {
                    self.verdicts[index] = Verdict::on_applied(&self.jobs[index]);
                }
                Some(Earlier::Forgotten(count)) => _ = self.reuse_counts.insert(index, count),
                None => {}
            }
        }
        Ok(())
    }

    fn supply(&mut self, key: Key, found: Option<Found>) {
        if let Some(found) = &found {
            self.stamps.insert(key.clone(), found.stamp);
            self.bytes += found.record.rough_bytes();
        }
        self.world.supply(key, found.map(|found| found.record));
    }

    /// Takes what it has decided as a rehearsal, and starts again with those items locked in key
    /// order and the other records read afresh. Says whether any had changed, which is the sign of
    /// another writer.
    pub async fn lock(&mut self, lease: &mut Lease<'_>) -> Result<bool> {
        let is_wanted = |key: &&Key| key.kind == Kind::Item || self.stamps.contains_key(*key);
        let mut keys: Vec<_> =
            self.world.slots().map(|(key, _)| key).filter(is_wanted).cloned().collect();
        keys.sort_unstable();
        let (items, others) = keys.split_at(keys.partition_point(|key| key.kind == Kind::Item));
        let mut found = lease.lock_items(items).await?;
        found.extend(lease.read(others).await?);

        let rehearsed = std::mem::take(&mut self.stamps);
        self.start_again();
        for (key, found) in keys.into_iter().zip(found) {
            self.supply(key, found?);
        }
        Ok(self.stamps != rehearsed)
    }

    /// Drops all that it has read and decided.
    fn start_again(&mut self) {
        (self.world, self.bytes) = (World::with_capacity(3 * self.jobs.len()), 0);
        self.stamps.clear();
        self.product_entries.clear();
        self.order.drain(..).for_each(|index| self.verdicts[index] = Verdict::Pending);
        for verdict in &mut self.verdicts {
            if matches!(verdict, Verdict::Torn | Verdict::Blocked) {
                *verdict = Verdict::Pending;
            }
        }
    }

    /// Decides a job that has come late if it needs nothing more to be read, and otherwise gives it back.
    pub fn admit(&mut self, job: Job) -> Option<Job> {
        if self.jobs.iter().any(|other| other.id() == job.id()) {
            return Some(job);
        }
        self.jobs.push(job);
        self.verdicts.push(Verdict::Pending);
        // An item that is not here yet is not locked, and locking it now could deadlock.
        let vacancies = |group: &mut Self, needs: Vec<Need>| {
            needs.iter().all(|need| matches!(need, Need::Vacancy(_)))
                && needs
                    .into_iter()
                    .all(|need| group.meet(need, Trust::FULL, &mut Wanted::default()))
        };
        if self.try_job(self.jobs.len() - 1, fastrand::u128(..), vacancies) {
            return None;
        }
        self.verdicts.pop();
        self.jobs.pop()
    }

    /// Decides every pending job, each seeing the effects of those decided before it. All of them
    /// are in flight at once, so one that lacks a record may let later ones go first.
    pub async fn decide(
        &mut self,
        lease: &mut Lease<'_>,
        turn: &mut Turn<'_>,
        trust: Trust,
    ) -> Result<()> {
        let is_pending = |index: &usize| matches!(self.verdicts[*index], Verdict::Pending);
        let mut pending: Vec<_> = (0..self.jobs.len())
            .filter(is_pending)
            .map(|index| (index, fastrand::u128(..)))
            .collect();
        loop {
            let mut wanted = Wanted::default();
            pending.retain(|&(index, entropy)| {
                !self.try_job(index, entropy, |group, needs| {
                    let met = needs.into_iter().map(|need| group.meet(need, trust, &mut wanted));
                    met.filter(|is_met| !is_met).count() == 0
                })
            });
            if pending.is_empty() || !self.make_room() {
                return Ok(());
            }
            if !wanted.holders.is_empty() {
                // Only their item's version guards them, and that may be one the group before is writing.
                turn.wait_for(wanted.holders.iter().map(|holders| &holders.item)).await;
            }
            self.fetch(wanted, lease).await?;
        }
    }

    /// Gives the job a verdict if `meet` can supply all that it needs, and says whether it did.
    fn try_job(
        &mut self,
        index: usize,
        entropy: u128,
        mut meet: impl FnMut(&mut Self, Vec<Need>) -> bool,
    ) -> bool {
        // Strictly rising, so that reservations of one group still have an order.
        self.last_time = self.shared.store.clock.now().max(Time(self.last_time.0 + 1));
        self.verdicts[index] = loop {
            if self.is_full() {
                return false;
            }
            let job = &self.jobs[index];
            match decide(
                &self.world,
                &job.submission.request,
                Moment { now: self.last_time, entropy },
            ) {
                Ok(decision) => {
                    self.bytes +=
                        decision.effects.changes.iter().map(Change::rough_bytes).sum::<usize>();
                    let (verdict, effects) = Verdict::on(decision, &job.submission);
                    self.product_entries.extend(job.product_entries(&effects.records));
                    self.world.apply(effects.records);
                    self.order.push(index);
                    break verdict;
                }
                Err(Undecided::Torn) => break Verdict::Torn,
                Err(Undecided::Needs(needs)) if self.aside.blocks(&needs) => {
                    break Verdict::Blocked;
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
    fn meet(&mut self, need: Need, trust: Trust, wanted: &mut Wanted) -> bool {
        let (key, is_vacancy) = match need {
            Need::Record(key) => (key, false),
            Need::Vacancy(key) => (key, true),
            Need::Holders(key) => {
                wanted.holders.insert(*key);
                return false;
            }
        };
        if self.world.contains(&key) {
            return true;
        }
        let recent =
            (trust.recent && is_kept(&key)).then(|| self.shared.recent.get(&key)).flatten();
        if recent.is_none() && !(is_vacancy && trust.vacancies) {
            wanted.records.insert(key, is_vacancy);
            return false;
        }
        self.supply(key, recent);
        true
    }

    /// Large records come a part at a time, and the rules then ask again for the rest.
    async fn fetch(&mut self, wanted: Wanted, lease: &mut Lease<'_>) -> Result<()> {
        let unread = wanted.records.into_iter().filter(|(key, _)| !self.world.contains(key));
        let (keys, vacancies): (Vec<_>, Vec<_>) = unread.unzip();
        let found = lease.read(&keys).await?;
        for ((key, found), is_vacancy) in keys.into_iter().zip(found).zip(vacancies) {
            let found = found?;
            self.met_occupant |= is_vacancy && found.is_some();
            self.supply(key, found);
        }
        if !wanted.holders.is_empty() {
            let keys = Vec::from_iter(wanted.holders);
            let pages = lease.holders(&keys).await?;
            keys.into_iter()
                .zip(pages)
                .for_each(|(key, page)| self.world.supply_holders(key, page));
        }
        Ok(())
    }
}
