//! The records that a group of requests has read, with the effects of those decided so far.

use foldhash::{HashMap, HashMapExt};

use crate::{
    Key, Kind, LocationId, OwnerId, Place, Precedence, Quantity, Queue, Record, ReservationId,
    SkuId, WarehouseId, limits,
};

/// One record, as it was read and as it is now. `None` means that there is none.
#[derive(Clone, Debug)]
pub struct Slot {
    pub read: Option<Record>,
    pub current: Option<Record>,
    pub is_changed: bool,
}

/// Asks for the first `limit` reservations that have a claim on some part of an item.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HoldersKey {
    pub item: Key,
    pub among: Among,
    pub limit: u32,
    /// Among positions, pass over those that rank after this.
    pub from: Option<Precedence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Among {
    /// Those that hold stock there, starting with the first to give way.
    Positions(Vec<Place>),
    /// Those that wait there, starting with the first to be filled.
    Queues(Vec<Queue>),
}

/// The answer to a [`HoldersKey`]. The item's version guards it.
#[derive(Clone, Debug, Default)]
pub struct Holders {
    pub reservation_ids: Vec<ReservationId>,
    /// If some were left out: a precedence that none of those is listed before. The list may go on past it.
    pub cut_at: Option<Precedence>,
    /// About where the first of them ranks.
    pub first: Option<Precedence>,
}

/// Asks how much the reservations that rank after `precedence` wait for in an item's queues. The item's
/// version guards the answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BehindKey {
    pub item: Key,
    pub queues: Vec<Queue>,
    pub precedence: Precedence,
}

/// Asks for warehouses in which an owner has a record of some sort. The commit does not guard the answer, since a
/// request that is decided on an older one is only ordered before the write that changed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Probe {
    pub owner_id: OwnerId,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// One that has a warehouse record.
    AnyWarehouse,
    /// This one, if it has an item that is more than awaited.
    StockIn(WarehouseId),
    /// This one, if it has stock at this location.
    StockAt(WarehouseId, LocationId),
    /// All that have an item of this SKU.
    ItemOf(SkuId),
}

/// Something that a rule has to see before it can decide.
#[derive(Clone, Debug)]
pub enum Need {
    Record(Key),
    /// A record that most likely does not exist. Since absence is guarded like any other read, the
    /// caller may assume it rather than look.
    Vacancy(Key),
    Holders(Box<HoldersKey>),
    Behind(Box<BehindKey>),
    Probe(Box<Probe>),
}

/// Why there is no decision yet.
#[derive(Debug)]
pub enum Undecided {
    Needs(Vec<Need>),
    /// The records contradict each other, as happens when they were read at different times.
    Inconsistent,
}

#[derive(Debug)]
pub struct WorkingSet {
    pub(crate) slots: HashMap<Key, Slot>,
    /// The keys of the changed slots that are reservations.
    pub(crate) changed_reservations: Vec<Key>,
    pub(crate) holders: HashMap<HoldersKey, Holders>,
    pub(crate) behind: HashMap<BehindKey, Quantity>,
    pub(crate) probes: HashMap<Probe, Vec<WarehouseId>>,
    pub(crate) eviction_bytes: usize,
}

impl Default for WorkingSet {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl WorkingSet {
    pub fn with_capacity(records: usize) -> Self {
        let (slots, holders) = (HashMap::with_capacity(records), HashMap::new());
        let (changed_reservations, behind, probes) = Default::default();
        Self {
            slots,
            changed_reservations,
            holders,
            behind,
            probes,
            eviction_bytes: limits::EVICTION_BYTES,
        }
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.slots.contains_key(key)
    }

    /// Adds a record as it was read. The first reading of a key stands.
    pub fn supply(&mut self, key: Key, read: Option<Record>) {
        self.slots.entry(key).or_insert_with(|| Slot {
            current: read.clone(),
            read,
            is_changed: false,
        });
    }

    pub fn supply_holders(&mut self, key: HoldersKey, holders: Holders) {
        self.holders.insert(key, holders);
    }

    pub fn supply_behind(&mut self, key: BehindKey, waiting: Quantity) {
        self.behind.insert(key, waiting);
    }

    pub fn supply_probe(&mut self, probe: Probe, answer: Vec<WarehouseId>) {
        self.probes.insert(probe, answer);
    }

    /// Makes a decision's records visible to the requests after it.
    pub fn apply(&mut self, records: impl IntoIterator<Item = (Key, Option<Record>)>) {
        for (key, current) in records {
            let reservation = (key.kind == Kind::Reservation).then(|| key.clone());
            let vacant = || Slot { read: None, current: None, is_changed: false };
            let slot = self.slots.entry(key).or_insert_with(vacant);
            self.changed_reservations.extend(reservation.filter(|_| !slot.is_changed));
            (slot.current, slot.is_changed) = (current, true);
        }
    }

    /// Everything that was read or written, all of which a commit must guard.
    pub fn slots(&self) -> impl Iterator<Item = (&Key, &Slot)> + Clone {
        self.slots.iter()
    }
}
