//! An item: its positions, its locks, and the arithmetic that keeps them in step.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    BatchNo, EventId, Label, LocationId, LockId, Quantity, RequestId, Text, Time, Version,
    allocation::total, is_default,
};

/// Names a position within an item. Stored as `[location_id, batch_no]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub location_id: LocationId,
    pub batch_no: BatchNo,
}

impl Place {
    pub fn new(location_id: LocationId, batch_no: BatchNo) -> Self {
        Self { location_id, batch_no }
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.location_id, &self.batch_no).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Place {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|(location, batch)| Self::new(location, batch))
    }
}

/// Selects positions. An absent part matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    #[serde(skip_serializing_if = "is_default")]
    pub location_id: Option<LocationId>,
    #[serde(skip_serializing_if = "is_default")]
    pub batch_no: Option<BatchNo>,
}

impl Scope {
    pub fn matches(&self, Place { location_id: location, batch_no: batch }: &Place) -> bool {
        self.location_id.as_ref().is_none_or(|wanted| wanted == location)
            && self.batch_no.as_ref().is_none_or(|wanted| wanted == batch)
    }

    /// How many of the two parts are left open.
    pub(crate) fn breadth(&self) -> u8 {
        u8::from(self.location_id.is_none()) + u8::from(self.batch_no.is_none())
    }
}

impl From<&Place> for Scope {
    fn from(Place { location_id: location, batch_no: batch }: &Place) -> Self {
        Self { location_id: Some(location.clone()), batch_no: Some(batch.clone()) }
    }
}

/// The quantities of a position, or their sums. Stored as `[on_hand, reserved, locked]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[Quantity; 3]", into = "[Quantity; 3]")]
pub struct Counts {
    pub on_hand: Quantity,
    pub reserved: Quantity,
    pub locked: Quantity,
}

impl Counts {
    /// Neither reserved nor locked. Negative only within a decision, until eviction has run.
    pub fn free(self) -> Quantity {
        self.unlocked() - self.reserved
    }

    pub(crate) fn unlocked(self) -> Quantity {
        self.on_hand - self.locked
    }
}

impl From<[Quantity; 3]> for Counts {
    fn from([on_hand, reserved, locked]: [Quantity; 3]) -> Self {
        Self { on_hand, reserved, locked }
    }
}

impl From<Counts> for [Quantity; 3] {
    fn from(counts: Counts) -> Self {
        [counts.on_hand, counts.reserved, counts.locked]
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            on_hand: sum.on_hand + next.on_hand,
            reserved: sum.reserved + next.reserved,
            locked: sum.locked + next.locked,
        })
    }
}

/// An item's sums, and the quantities that lie at no position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub counts: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub in_transit: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub safety_stock: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub displaced: Quantity,
}

impl Totals {
    /// The free stock that is kept from sale, as safety stock or for displaced holders.
    pub fn buffered(self) -> Quantity {
        self.counts.free().min(self.safety_stock + self.displaced)
    }

    /// The most that a reservation could take.
    pub fn available(self) -> Quantity {
        self.counts.free() - self.buffered()
    }
}

/// Where part of an item lies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub place: Place,
    pub counts: Counts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
    pub receive_time: Time,
}

impl Position {
    pub fn has_stock(&self) -> bool {
        self.counts != Counts::default()
    }

    /// Whether the batch is still good at `time`.
    pub(crate) fn keeps_past(&self, time: Time) -> bool {
        self.expire_time.is_none_or(|expiry| expiry > time)
    }
}

/// What placed a lock, which decides what it captures and what lifts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LockKind {
    /// Holds what it was given, and ends when that is gone.
    #[default]
    Quantity,
    /// Stands until it is lifted, and captures what enters its scope.
    Standing,
    /// Holds what the books show at a position that was found empty, until it is counted.
    ShortPick,
    /// Holds a batch that has expired.
    Expiry,
}

/// What one lock holds of one item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub lock_id: LockId,
    pub kind: LockKind,
    pub reason: Text,
    pub scope: Scope,
    /// In the order of their places.
    pub holdings: Vec<(Place, Quantity)>,
    pub create_time: Time,
}

impl Lock {
    pub fn quantity(&self) -> Quantity {
        total(&self.holdings)
    }

    pub(crate) fn held_at(&self, place: &Place) -> Quantity {
        quantity_at(&self.holdings, place)
    }
}

/// `list` is in the order of its places, as it is for [`add_at`].
fn quantity_at(list: &[(Place, Quantity)], place: &Place) -> Quantity {
    let found = list.binary_search_by(|(listed, _)| listed.cmp(place));
    found.map_or(Quantity::ZERO, |index| list[index].1)
}

/// Adds a signed quantity that is not zero.
fn add_at(list: &mut Vec<(Place, Quantity)>, place: &Place, quantity: Quantity) {
    match list.binary_search_by(|(listed, _)| listed.cmp(place)) {
        Ok(index) if (list[index].1 + quantity).is_zero() => drop(list.remove(index)),
        Ok(index) => list[index].1 += quantity,
        Err(index) => list.insert(index, (place.clone(), quantity)),
    }
}

/// One owner's SKU in one warehouse: the unit of versioning, locking and caching.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    /// In the order of their places. An empty one stays only while displaced holders list it.
    pub positions: Vec<Position>,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<Lock>,
    /// What reservations still list at each place beyond its `reserved`, because the stock is gone
    /// and eviction has not reached them yet. In the order of the places.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub displaced: Vec<(Place, Quantity)>,
    #[serde(skip_serializing_if = "is_default")]
    pub in_transit: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub safety_stock: Quantity,
    /// Stored beside the rest, where the commit guards it.
    #[serde(skip)]
    pub last_event_id: EventId,
    pub last_request_id: RequestId,
    #[serde(skip_serializing_if = "is_default")]
    pub last_biz_no: Label,
    pub update_time: Time,
}

impl Item {
    pub fn version(&self) -> Version {
        self.last_event_id.version()
    }

    pub fn totals(&self) -> Totals {
        let counts = self.positions.iter().map(|position| position.counts).sum();
        let displaced = total(&self.displaced);
        Totals { counts, in_transit: self.in_transit, safety_stock: self.safety_stock, displaced }
    }

    /// When it next needs the sweeper: at once if holders are displaced, and otherwise when stock that
    /// is not locked expires.
    pub fn due_time(&self) -> Option<Time> {
        if !self.displaced.is_empty() {
            return Some(Time(0));
        }
        let unlocked = self.positions.iter().filter(|p| p.counts.unlocked().is_positive());
        unlocked.filter_map(|position| position.expire_time).min()
    }

    /// The positions that callers are shown.
    pub fn stocked_positions(&self) -> impl Iterator<Item = &Position> {
        self.positions.iter().filter(|position| position.has_stock())
    }

    fn find(&self, place: &Place) -> Result<usize, usize> {
        self.positions.binary_search_by(|position| position.place.cmp(place))
    }

    pub fn position(&self, place: &Place) -> Option<&Position> {
        self.find(place).ok().map(|index| &self.positions[index])
    }

    pub(crate) fn counts_at(&self, place: &Place) -> Counts {
        self.position(place).map_or_default(|position| position.counts)
    }

    /// The position at `place`, which starts empty if there is none.
    pub(crate) fn at(&mut self, place: &Place) -> &mut Position {
        let index = self.find(place).unwrap_or_else(|index| {
            self.positions.insert(index, Position { place: place.clone(), ..Position::default() });
            index
        });
        &mut self.positions[index]
    }

    pub(crate) fn lock_index(&self, id: &LockId) -> Option<usize> {
        self.locks.iter().position(|lock| lock.lock_id == *id)
    }

    pub(crate) fn add_lock(&mut self, lock: Lock) -> usize {
        self.locks.push(lock);
        self.locks.len() - 1
    }

    /// Changes what the lock at `index` holds at `place` by a signed quantity.
    pub(crate) fn lock_more(&mut self, index: usize, place: &Place, quantity: Quantity) {
        if quantity.is_zero() {
            return;
        }
        self.at(place).counts.locked += quantity;
        add_at(&mut self.locks[index].holdings, place, quantity);
    }

    pub(crate) fn displaced_at(&self, place: &Place) -> Quantity {
        quantity_at(&self.displaced, place)
    }

    /// Turns reserved into displaced at `place`, or back if `quantity` is negative.
    pub(crate) fn displace(&mut self, place: &Place, quantity: Quantity) {
        if !quantity.is_zero() {
            self.at(place).counts.reserved -= quantity;
            add_at(&mut self.displaced, place, quantity);
        }
    }

    /// Gives stock that has turned up at `place` to the oldest standing lock that covers it and
    /// that `applies`.
    pub(crate) fn capture(
        &mut self,
        place: &Place,
        quantity: Quantity,
        applies: impl Fn(&Lock) -> bool,
    ) {
        let covers = |lock: &Lock| lock.kind == LockKind::Standing && lock.scope.matches(place);
        if let Some(index) = self.locks.iter().position(|lock| covers(lock) && applies(lock)) {
            self.lock_more(index, place, quantity);
        }
    }

    /// Adds goods to a position, which keeps the oldest receipt time of what lies there.
    pub(crate) fn put(
        &mut self,
        place: &Place,
        quantity: Quantity,
        expiry: Option<Time>,
        received: Time,
    ) {
        let position = self.at(place);
        let is_empty = position.counts.on_hand.is_zero();
        position.receive_time =
            if is_empty { received } else { position.receive_time.min(received) };
        position.expire_time = expiry;
        position.counts.on_hand += quantity;
    }

    /// Removes goods that are not there: free stock, then reserved, which eviction takes from its
    /// holders afterwards, then locked, from short-pick locks and then the newest.
    pub(crate) fn lose(&mut self, place: &Place, quantity: Quantity) {
        let counts = &mut self.at(place).counts;
        counts.on_hand -= quantity;
        let mut excess = -counts.unlocked();
        if !excess.is_positive() {
            return;
        }
        let mut order: Vec<_> = (0..self.locks.len()).rev().collect();
        order.sort_by_key(|&index| self.locks[index].kind != LockKind::ShortPick);
        for index in order {
            let lost = self.locks[index].held_at(place).supply(&mut excess);
            self.lock_more(index, place, -lost);
        }
    }

    /// Drops emptied positions and spent locks, so that cost follows what is there now.
    pub(crate) fn tidy(&mut self) {
        self.positions.retain(|position| {
            position.has_stock() || quantity_at(&self.displaced, &position.place).is_positive()
        });
        self.locks.retain(|lock| lock.kind == LockKind::Standing || !lock.holdings.is_empty());
    }

    pub(crate) fn adds_up(&self) -> bool {
        let is_sound = |c: Counts| c.reserved.min(c.locked).min(c.free()) >= Quantity::ZERO;
        self.in_transit >= Quantity::ZERO && self.positions.iter().all(|p| is_sound(p.counts))
    }
}
