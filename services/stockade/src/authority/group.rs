//! One attempt at a group of jobs: reads what their rules ask for, decides them, and lays out the
//! commit. It knows keys and records, never operations.

use foldhash::{HashMap, HashSet, HashSetExt};
use stockade_core::{
    Change, HoldersKey, Key, Kind, Moment, Need, Origin, Record, Time, Undecided, World, decide,
};
use tracing::Span;
use uuid::Uuid;

use super::{Job, Shared, aside::Aside, lane::Turn, recent::is_kept, verdict::Verdict};
use crate::store::{
    Lease, Result,
    answers::{Decided, Earlier},
    commit::{Commit, Touched},
    outbox::{FeedEntry, Traced},
    records::Found,
};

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

    fn note_products(&mut self, records: &[(Key, Option<Record>)], job: &Job) {
        for (key, product) in
            records.iter().filter_map(|(key, record)| Some((key, record.as_ref()?.product()?)))
        {
            let (version, event) = (product.version, product.last_event_id);
            self.product_entries.push(FeedEntry {
                first: version,
                version,
                event,
                time: product.update_time,
                traces: job.traced(event, version).into_iter().collect(),
                product: Some(Box::new(product.clone())),
                ..FeedEntry::about(key)
            });
        }
    }

    /// In the order of deciding.
    fn decided(&self) -> impl Iterator<Item = (&'a Job, Decided<'_>)> {
        self.order.iter().filter_map(|index| {
            let Verdict::Decided(answer, changes) = &self.verdicts[*index] else { return None };
            let job = &self.jobs[*index];
            let reuse_count = self.reuse_counts.get(index).copied().unwrap_or(0);
            Some((
                job,
                Decided { origin: &job.submission.request.origin, reuse_count, answer, changes },
            ))
        })
    }

    /// The outbox row's content: one entry an item, however many changes it had.
    pub fn feed_entries(&mut self) -> Vec<FeedEntry> {
        let mut entries = std::mem::take(&mut self.product_entries);
        let mut traces = HashMap::<_, Vec<_>>::default();
        for (job, Decided { changes, .. }) in
            self.decided().filter(|(job, ..)| !job.submission.span.is_disabled())
        {
            for Change { key, event_id, .. } in changes {
                traces.entry(key).or_default().extend(job.traced(*event_id, event_id.version()));
            }
        }
        for (key, slot) in self.world.slots().filter(|(_, slot)| slot.is_changed) {
            let Some(item) = slot.current.as_ref().and_then(Record::item) else { continue };
            entries.push(FeedEntry {
                first: slot
                    .read
                    .as_ref()
                    .and_then(Record::item)
                    .map_or(0, stockade_core::Item::version)
                    + 1,
                version: item.version(),
                event: item.last_event_id,
                time: item.update_time,
                traces: traces.remove(key).unwrap_or_default(),
                ..FeedEntry::about(key)
            });
        }
        entries
    }

    /// What to write, or nothing if no job was decided to any effect.
    pub fn commit<'c>(&'c self, feed_entries: &'c [FeedEntry]) -> Option<Commit<'c>> {
        let stored = self
            .decided()
            .filter(|(job, request)| job.is_remembered || !request.changes.is_empty());
        let requests: Vec<_> = stored.map(|(_, request)| request).collect();
        if requests.is_empty() && !self.world.slots().any(|(_, slot)| slot.is_changed) {
            return None;
        }
        let touched = |(key, slot)| Touched { key, slot, seen: self.stamps.get(key).copied() };
        let mut records: Vec<_> = self.world.slots().map(touched).collect();
        records.sort_unstable_by_key(|touched| touched.key);
        Some(Commit { stamp: self.stamp, records, requests, feed_entries })
    }

    /// A span for each traced job, to last as long as the commit.
    pub fn commit_spans(&self) -> Vec<Span> {
        let traced = self.decided().filter(|(job, ..)| !job.submission.span.is_disabled());
        let spans = traced.map(|(job, Decided { changes, .. })| {
            tracing::info_span!(
                parent: &job.submission.span,
                "commit",
                request_id = job.submission.request.origin.request_id.as_str(),
                event_id = changes.first().map(|change| String::from(change.event_id)),
                data_version = changes.first().map(|change| change.event_id.version().cast_signed()),
                group_size = i64::try_from(self.jobs.len()).ok(),
            )
        });
        spans.collect()
    }

    /// The keys that it read or wrote, each with whether a commit writes or locks its row.
    pub fn keys(&self) -> impl Iterator<Item = (&Key, bool)> + Clone {
        self.world.slots().map(|(key, slot)| (key, slot.is_changed || key.kind == Kind::Item))
    }

    /// The keys of the existing rows that a commit of this group locks.
    pub fn locked_keys(&self) -> Vec<Key> {
        let locked =
            self.keys().filter(|(key, is_written)| *is_written && self.stamps.contains_key(*key));
        locked.map(|(key, _)| key.clone()).collect()
    }

    /// Updates the recent records to what the commit will leave. `keep` is false for an import, whose
    /// items would crowd out those that are selling.
    pub fn remember(&self, keep: bool) {
        for (key, slot) in self.world.slots().filter(|(key, _)| is_kept(key)) {
            let Some(record) = slot.current.clone() else { continue };
            let unchanged = || self.stamps.get(key).copied().filter(|_| !slot.is_changed);
            let stamp = record
                .item()
                .map(|item| item.last_event_id.0)
                .or_else(unchanged)
                .unwrap_or(self.stamp);
            if keep {
                self.shared.recent.insert(key.clone(), Found { stamp, record });
            } else if slot.read.is_some() {
                self.shared.recent.remove(key);
            }
        }
    }

    /// Forgets the recent records that this group used or would have left.
    pub fn forget(&self) {
        for (key, _) in self.world.slots().filter(|(key, _)| is_kept(key)) {
            self.shared.recent.remove(key);
        }
    }
}

impl Job {
    fn traced(&self, event_id: stockade_core::EventId, version: u64) -> Option<Traced> {
        let Origin { traceparent, request_id, .. } = &self.submission.request.origin;
        let traced = || Traced {
            traceparent: traceparent.clone(),
            request_id: request_id.clone(),
            event_id,
            version,
        };
        (!self.submission.span.is_disabled()).then(traced)
    }
}
