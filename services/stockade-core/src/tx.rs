//! One request's view of the working set: what it reads, and its edits until they are settled.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use crate::{
    ChangeKind, InboundId, Item, Key, Kind, Label, LockId, Moment, Need, Origin, Probe, Question,
    Record, Refusal, Reply, Reservation, ReservationId, SkuId, Text, TransferId, Undecided,
    Version, WarehouseId, WorkingSet, eviction::Work, record::Stored, refusal::refuse,
};

/// Why a rule ended early.
pub enum Stop {
    Refused(Refusal),
    /// The edits so far are a reservation's expiry, and stand despite the refusal. Were they
    /// dropped, a slow confirm could revive a hold that a caller has been told is gone.
    RefusedAfterExpiry(Refusal),
    Undecided(Undecided),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub const INCONSISTENT: Stop = Stop::Undecided(Undecided::Inconsistent);

pub struct Tx<'a> {
    pub working_set: &'a WorkingSet,
    pub origin: &'a Origin,
    pub moment: Moment,
    pub edits: BTreeMap<Key, Option<Record>>,
    /// Absent only for a rule that changes no item.
    pub kind: Option<ChangeKind>,
    pub reason: Text,
    pub transfer_id: TransferId,
    pub inbound_id: InboundId,
    /// That of the reservation which the request is a step of. It is empty if several disagree.
    pub inherited_biz_no: Option<Label>,
    /// The warehouses in which it works, if it confirms a reservation that may have other parts.
    pub acts_in: Option<BTreeSet<WarehouseId>>,
    /// The request is the sweeper's, and so carries on what earlier ones have left.
    pub is_sweep: bool,
    /// The record to show in the reply.
    pub subject: Option<Key>,
    pub reply: Reply,
    pub revealed: Vec<WarehouseId>,
    pub eviction_work: Work,
    lock_count: u128,
}

impl<'a> Tx<'a> {
    pub fn new(working_set: &'a WorkingSet, origin: &'a Origin, moment: Moment) -> Self {
        Self {
            working_set,
            origin,
            moment,
            edits: BTreeMap::new(),
            kind: None,
            reason: Text::default(),
            transfer_id: TransferId::default(),
            inbound_id: InboundId::default(),
            inherited_biz_no: None,
            acts_in: None,
            is_sweep: false,
            subject: None,
            reply: Reply::default(),
            revealed: Vec::new(),
            eviction_work: Work::default(),
            lock_count: 0,
        }
    }

    pub fn item_key(&self, warehouse: &WarehouseId, sku: &SkuId) -> Key {
        Key::item(&self.origin.owner_id, warehouse, sku)
    }

    /// Stops until all of `needs` are in the working set. Asking together saves round trips.
    pub fn require(&self, needs: impl IntoIterator<Item = Need>) -> Result<(), Stop> {
        let is_missing = |need: &Need| match need {
            Need::Record(key) | Need::Vacancy(key) => !self.working_set.contains(key),
            Need::Holders(key) => !self.working_set.holders.contains_key(key),
            Need::Behind(key) => !self.working_set.behind.contains_key(key),
            Need::Probe(probe) => !self.working_set.probes.contains_key(probe),
        };
        let missing: Vec<_> = needs.into_iter().filter(is_missing).collect();
        if missing.is_empty() { Ok(()) } else { Err(Stop::Undecided(Undecided::Needs(missing))) }
    }

    pub fn require_items<'s>(
        &self,
        warehouse: &WarehouseId,
        skus: impl IntoIterator<Item = &'s SkuId>,
    ) -> Result<(), Stop> {
        self.require(skus.into_iter().map(|sku| Need::Record(self.item_key(warehouse, sku))))
    }

    /// The record as it was before this request.
    pub fn before(&self, key: &Key) -> Result<Option<&'a Record>, Stop> {
        match self.working_set.slots.get(key) {
            Some(slot) => Ok(slot.current.as_ref()),
            None => Err(Stop::Undecided(Undecided::Needs(vec![Need::Record(key.clone())]))),
        }
    }

    /// The record with this request's edits.
    pub fn record(&self, key: &Key) -> Result<Option<&Record>, Stop> {
        self.edits.get(key).map_or_else(|| self.before(key), |edited| Ok(edited.as_ref()))
    }

    pub fn get<T: Stored>(&self, key: &Key) -> Result<Option<&T>, Stop> {
        Ok(self.record(key)?.and_then(T::of).map(Arc::as_ref))
    }

    /// The record, to be changed; a new one if there is none. An item that is edited gets a change,
    /// even if no quantity moves.
    pub fn edit<T: Stored>(&mut self, key: &Key) -> Result<&mut T, Stop> {
        let before = self.before(key)?;
        let record = match self.edits.entry(key.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(before.cloned()),
        };
        T::of_mut(record.get_or_insert_with(|| T::default().wrap()))
            .map(Arc::make_mut)
            .ok_or(INCONSISTENT)
    }

    /// Edits an item and a reservation together, as any change to a claim does.
    pub fn edit_claims<R>(
        &mut self,
        item: &Key,
        holder: &Key,
        edit: impl FnOnce(&mut Item, &mut Reservation) -> R,
    ) -> Result<R, Stop> {
        self.before(item)?;
        let mut reservation = std::mem::take(self.edit::<Reservation>(holder)?);
        let result = edit(self.edit(item)?, &mut reservation);
        *self.edit(holder)? = reservation;
        Ok(result)
    }

    /// The stored records' answer, which leaves out what this group has decided.
    pub fn probe(&self, question: Question) -> Result<&'a [WarehouseId], Stop> {
        let probe = Probe { owner_id: self.origin.owner_id.clone(), question };
        match self.working_set.probes.get(&probe) {
            Some(answer) => Ok(answer),
            None => Err(Stop::Undecided(Undecided::Needs(vec![Need::Probe(probe.into())]))),
        }
    }

    /// Whether a probe finds any.
    pub fn ask(&self, question: Question) -> Result<bool, Stop> {
        Ok(!self.probe(question)?.is_empty())
    }

    /// Runs `step` for each of `all`, and asks at once for everything that they need, so that round
    /// trips do not grow with their number.
    pub fn for_all<T>(
        &mut self,
        all: impl IntoIterator<Item = T>,
        mut step: impl FnMut(&mut Self, T) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut needs = Vec::new();
        for one in all {
            match step(self, one) {
                Err(Stop::Undecided(Undecided::Needs(more))) => {
                    needs.extend(more);
                    self.eviction_work.has_begun = true;
                }
                // It may only follow from an earlier step having been left half done.
                Err(_) if !needs.is_empty() => break,
                other => other?,
            }
        }
        self.require(needs)
    }

    pub fn edited(&self, kind: Kind) -> Vec<Key> {
        self.edits.keys().filter(|key| key.kind == kind).cloned().collect()
    }

    /// The business document of its changes.
    pub fn biz_no(&self) -> Label {
        let inherited = self.inherited_biz_no.as_ref().filter(|_| self.origin.biz_no.is_empty());
        inherited.unwrap_or(&self.origin.biz_no).clone()
    }

    /// Whether the request reaches this warehouse only because a reservation has a part there.
    pub fn is_bystander(&self, warehouse: &WarehouseId) -> bool {
        self.inherited_biz_no.is_some()
            && (!self.origin.warehouses.allows(warehouse)
                || self.acts_in.as_ref().is_some_and(|own| !own.contains(warehouse)))
    }

    /// Every reservation that this group or this request has changed, as it is now.
    pub fn changed_reservations(&self) -> impl Iterator<Item = (&Key, &Reservation)> {
        let owner = &self.origin.owner_id;
        let in_group = self.working_set.changed_reservations.iter();
        let in_group =
            in_group.filter(move |key| key.owner_id == *owner && !self.edits.contains_key(key));
        let edited = self.edits.range(Key::reservation(owner, &ReservationId::default())..);
        let edited = edited.take_while(|(key, _)| key.kind == Kind::Reservation);
        let all = in_group.map(|key| (key, &self.working_set.slots[key].current)).chain(edited);
        all.filter_map(|(key, record)| Some((key, record.as_ref()?.reservation()?)))
    }

    /// Whether this group or this request has changed the record.
    pub fn is_changed(&self, key: &Key) -> bool {
        self.edits.contains_key(key)
            || self.working_set.slots.get(key).is_some_and(|slot| slot.is_changed)
    }

    /// The record as the database has it, which is what its indexes list.
    pub fn stored<T: Stored>(&self, key: &Key) -> Option<&'a T> {
        self.working_set.slots.get(key)?.read.as_ref().and_then(T::of).map(Arc::as_ref)
    }

    pub fn put(&mut self, key: Key, record: impl Stored) {
        self.edits.insert(key, Some(record.wrap()));
    }

    pub fn item_version(&self, key: &Key) -> Result<Version, Stop> {
        Ok(self.get::<Item>(key)?.map_or(0, Item::version))
    }

    pub fn expect_item_version(&self, key: &Key, expected: Option<Version>) -> Result<(), Stop> {
        let Some(expected) = expected else { return Ok(()) };
        expect_version(&format_args!("SKU {}", key.sku_id), self.item_version(key)?, Some(expected))
    }

    /// An id for a lock that Stockade places itself.
    pub fn new_lock_id(&mut self, prefix: &str) -> LockId {
        self.lock_count += 1;
        LockId::trusted(&format!(
            "{prefix}-{:032x}",
            self.moment.entropy.wrapping_add(self.lock_count)
        ))
    }
}

pub fn expect_version(
    what: &dyn std::fmt::Display,
    current: Version,
    expected: Option<Version>,
) -> Result<(), Stop> {
    match expected {
        Some(expected) if expected != current => {
            refuse!(VersionConflict, "{what} is at version {current}, not the expected {expected}")
        }
        _ => Ok(()),
    }
}
