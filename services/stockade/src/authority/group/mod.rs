//! One attempt at a group of jobs: reads what their rules ask for, and decides them. It knows keys
//! and records, never operations.

mod outcome;

use foldhash::{HashMap, HashSet, HashSetExt};
use stockade_core::{HoldersKey, Key, Kind, Moment, Need, Origin, Time, Undecided, World, decide};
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

pub struct Group<'a> {
    shared: &'a Shared,
    aside: &'a Aside,
    jobs: &'a [Job],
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
}

/// The keys that a round of decisions found missing and that only the database can supply.
#[derive(Default)]
struct Wanted {
    /// Each with whether it is thought to be vacant.
    records: HashMap<Key, bool>,
    holders: HashSet<HoldersKey>,
}

impl<'a> Group<'a> {
    pub fn new(shared: &'a Shared, aside: &'a Aside, jobs: &'a [Job]) -> Self {
        let mut ids = HashSet::with_capacity(jobs.len());
        let verdicts = jobs.iter().map(|job| {
            let Origin { owner_id, request_id, .. } = &job.submission.request.origin;
            if jobs.len() == 1 || ids.insert((owner_id, request_id)) {
                Verdict::Pending
            } else {
                Verdict::Twin
            }
        });
        Self {
            shared,
            aside,
            jobs,
            verdicts: verdicts.collect(),
            order: Vec::with_capacity(jobs.len()),
            reuse_counts: HashMap::default(),
            world: World::with_capacity(3 * jobs.len()),
            stamps: HashMap::default(),
            product_entries: Vec::new(),
            met_occupant: false,
            last_time: Time(0),
            stamp: Uuid::from_u128(fastrand::u128(..)),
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
                Some(Earlier::Forgotten(count)) => _ = self.reuse_counts.insert(index, count),
                None => {}
            }
        }
        Ok(())
    }

    fn supply(&mut self, key: Key, found: Option<Found>) {
        if let Some(found) = &found {
            self.stamps.insert(key.clone(), found.stamp);
        }
        self.world.supply(key, found.map(|found| found.record));
    }

    /// Locks, in key order, the items that `rehearsal` read, and reads its other records afresh.
    /// Says whether any had changed, which is the sign of another writer.
    pub async fn lock_as(&mut self, rehearsal: &Self, lease: &mut Lease<'_>) -> Result<bool> {
        let is_wanted = |key: &&Key| key.kind == Kind::Item || rehearsal.stamps.contains_key(*key);
        let mut keys: Vec<_> =
            rehearsal.world.slots().map(|(key, _)| key).filter(is_wanted).cloned().collect();
        keys.sort_unstable();
        let (items, others) = keys.split_at(keys.partition_point(|key| key.kind == Kind::Item));
        let mut found = lease.lock_items(items).await?;
        found.extend(lease.read(others).await?);
        for (key, found) in keys.into_iter().zip(found) {
            self.supply(key, found);
        }
        Ok(self.stamps != rehearsal.stamps)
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
            pending.retain(|&(index, entropy)| !self.try_job(index, entropy, trust, &mut wanted));
            if pending.is_empty() {
                return Ok(());
            }
            if !wanted.holders.is_empty() {
                // Only their item's version guards them, and that may be one the group before is writing.
                turn.wait_for(wanted.holders.iter().map(|holders| &holders.item)).await;
            }
            self.fetch(wanted, lease).await?;
        }
    }

    /// Gives the job a verdict if it needs nothing from the database, and says whether it did.
    fn try_job(&mut self, index: usize, entropy: u128, trust: Trust, wanted: &mut Wanted) -> bool {
        let submission = &self.jobs[index].submission;
        // Strictly rising, so that reservations of one group still have an order.
        self.last_time = self.shared.store.clock.now().max(Time(self.last_time.0 + 1));
        self.verdicts[index] = loop {
            match decide(&self.world, &submission.request, Moment { now: self.last_time, entropy })
            {
                Ok(decision) => {
                    let (verdict, effects) = Verdict::on(decision, submission);
                    self.note_products(&effects.records, &self.jobs[index]);
                    self.world.apply(effects.records);
                    self.order.push(index);
                    break verdict;
                }
                Err(Undecided::Torn) => break Verdict::Torn,
                Err(Undecided::Needs(needs)) if self.aside.blocks(&needs) => {
                    break Verdict::Blocked;
                }
                Err(Undecided::Needs(needs)) => {
                    let missing = needs
                        .into_iter()
                        .map(|need| self.meet(need, trust, wanted))
                        .filter(|is_met| !is_met);
                    if missing.count() > 0 {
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

    async fn fetch(&mut self, wanted: Wanted, lease: &mut Lease<'_>) -> Result<()> {
        let unread = wanted.records.into_iter().filter(|(key, _)| !self.world.contains(key));
        let (keys, vacancies): (Vec<_>, Vec<_>) = unread.unzip();
        let found = lease.read(&keys).await?;
        for ((key, found), is_vacancy) in keys.into_iter().zip(found).zip(vacancies) {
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
