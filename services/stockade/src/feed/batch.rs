//! Consecutive steps of the feed, parsed once for every watcher that reads them.

use std::ops::RangeInclusive;

use bytes::Bytes;
use prost::Message;
use stockade_api::v1 as pb;
use stockade_core::{Key, Kind, ReservationChange, Time, Version};

use super::{Interest, cursor::Cursor, interest::Changed};
use crate::{
    store::{
        FeedEntry,
        feed::{self, Point},
    },
    wire::{messages, reservations},
};

pub struct Batch {
    steps: Vec<Step>,
}

struct Step {
    point: Point,
    complete_time: Time,
    entries: Vec<Entry>,
    /// How many changes a cursor counts before the first of `reservations`.
    entry_count: u64,
    reservations: Vec<ReservationChange>,
}

/// The changes that one commit made to one item, product or warehouse.
struct Entry {
    key: Key,
    item_no: i64,
    versions: RangeInclusive<Version>,
    /// How many of the step's changes come before these, as a cursor counts them.
    earlier: u64,
    /// A product's or warehouse's change, encoded. An item's changes are in the ledger.
    encoded: Option<Bytes>,
}

/// Names a change to an item. The step is part of the name, because a version is used again after a
/// failover that lost it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChangeId {
    pub step: i64,
    pub stamp: Time,
    pub item_no: i64,
    pub version: Version,
}

pub enum Subject {
    Item(ChangeId),
    /// A `WatchChangesResponse` with only this change, encoded.
    Encoded(Bytes),
}

/// A change to send, and the cursor just after it.
pub struct Due {
    pub subject: Subject,
    pub after: Cursor,
}

impl Batch {
    /// Takes the steps numbered from `first`, up to any that is missing or damaged. Replicas that
    /// prune at once can leave a hole for a moment.
    pub fn parse(steps: &[feed::Step], first: i64) -> Self {
        let unbroken =
            steps.iter().zip(first..).take_while(|(step, number)| step.point.step == *number);
        Self { steps: unbroken.map_while(|(step, _)| Step::parse(step)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Roughly how much memory it takes.
    pub fn bytes(&self) -> usize {
        let entry = |Entry { key, encoded, .. }: &Entry| {
            let ids = [key.owner_id.as_str(), key.warehouse_id.as_str(), key.sku_id.as_str()];
            size_of::<Entry>()
                + ids.map(str::len).iter().sum::<usize>()
                + encoded.as_ref().map_or(0, Bytes::len)
        };
        let changes = self
            .entries()
            .map(entry)
            .chain(self.reservations().map(ReservationChange::rough_bytes));
        self.steps.len() * size_of::<Step>() + changes.sum::<usize>()
    }

    pub fn changed(&self) -> Changed {
        let mut changed = Changed::default();
        self.entries().for_each(|entry| changed.add(&entry.key));
        self.reservations().for_each(|change| changed.add_reservation(change));
        changed
    }

    fn reservations(&self) -> impl Iterator<Item = &ReservationChange> {
        self.steps.iter().flat_map(|step| &step.reservations)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.steps.iter().flat_map(|step| &step.entries)
    }

    /// Moves `cursor` past the whole batch.
    pub fn skip(&self, cursor: &mut Cursor) {
        self.steps.iter().for_each(|step| cursor.pass(step.point, step.complete_time));
    }

    /// Moves `cursor` through the batch, and offers `take` each change of interest until it answers
    /// that it has no room for more. Returns whether the cursor reached the end.
    pub fn select(
        &self,
        cursor: &mut Cursor,
        interest: &Interest,
        mut take: impl FnMut(Due) -> bool,
    ) -> bool {
        let behind = self.steps.partition_point(|step| step.point.step < cursor.next_step());
        for Step { point, complete_time, entries, entry_count, reservations } in
            &self.steps[behind..]
        {
            let already = cursor.passed.unwrap_or(0);
            let begun = entries.partition_point(|entry| entry.earlier <= already).saturating_sub(1);
            for entry in entries[begun..].iter().filter(|entry| interest.covers(&entry.key)) {
                let counted = entry.versions.clone().zip(entry.earlier + 1..);
                for (version, passed) in counted.filter(|(_, passed)| *passed > already) {
                    (cursor.point, cursor.passed) = (*point, Some(passed));
                    if !take(Due { subject: entry.subject(*point, version), after: *cursor }) {
                        return false;
                    }
                }
            }
            let counted = reservations.iter().zip(entry_count + 1..);
            for (change, passed) in counted
                .skip(usize::try_from(already.saturating_sub(*entry_count)).unwrap_or(usize::MAX))
            {
                let Some(granted) = interest.view_of(change) else { continue };
                let reservation_changes = vec![reservations::change(change, granted)];
                let message =
                    pb::WatchChangesResponse { reservation_changes, ..Default::default() };
                (cursor.point, cursor.passed) = (*point, Some(passed));
                if !take(Due {
                    subject: Subject::Encoded(message.encode_to_vec().into()),
                    after: *cursor,
                }) {
                    return false;
                }
            }
            cursor.pass(*point, *complete_time);
        }
        true
    }
}

impl Step {
    fn parse(step: &feed::Step) -> Option<Self> {
        let (mut entries, mut earlier) = (Vec::new(), 0);
        for entry in step.entries() {
            let entry = entry.ok()?;
            if entry.action.is_none() {
                entries.push(Entry::new(&entry, earlier));
            }
            // A cursor counts an instruction to the replicas too, though no stream carries it.
            earlier += (entry.version + 1).saturating_sub(entry.first);
        }
        entries.shrink_to_fit();
        let reservations = step.reservation_changes().collect::<Result<_, _>>().ok()?;
        Some(Self {
            point: step.point,
            complete_time: step.complete_time,
            entries,
            entry_count: earlier,
            reservations,
        })
    }
}

impl Entry {
    fn new(entry: &FeedEntry, earlier: u64) -> Self {
        let key = entry.key();
        let encoded = (key.kind != Kind::Item).then(|| {
            let mut message = pb::WatchChangesResponse::default();
            match &entry.product {
                Some(product) => message.product_changes.push(pb::ProductChange {
                    event_id: entry.event.into(),
                    request_id: (&product.last_request_id).into(),
                    product: Some(messages::product(&key, product)),
                }),
                None => message.warehouse_changes.push(pb::WarehouseChange {
                    event_id: entry.event.into(),
                    owner_id: (&key.owner_id).into(),
                    warehouse_id: (&key.warehouse_id).into(),
                    version: entry.version,
                    create_time: Some(messages::timestamp(entry.time)),
                }),
            }
            message.encode_to_vec().into()
        });
        let (item_no, versions) = (entry.event.item_no(), entry.first..=entry.version);
        Self { key, item_no, versions, earlier, encoded }
    }

    fn subject(&self, Point { step, stamp }: Point, version: Version) -> Subject {
        let item = Subject::Item(ChangeId { step, stamp, item_no: self.item_no, version });
        self.encoded.clone().map_or(item, Subject::Encoded)
    }
}
