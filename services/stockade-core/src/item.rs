//! An item: its positions, its locks, and the arithmetic that keeps them in step.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Counts, EventId, Label, Lock, LockKind, Place, Position, Precedence, Quantity, Queue,
    RequestId, ReservationId, Time, Version, is_default,
    tally::{add_at, quantity_at, total},
};

/// How many emptied positions an item remembers, for the counts that may still be on their way.
const MOST_EMPTIED: usize = 16;

/// A position whose expiry was corrected, and whose holders have not all been told yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub place: Place,
    /// Only the holders that rank here or before are left; absent for all.
    pub from: Option<Precedence>,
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
    #[serde(skip_serializing_if = "is_default")]
    pub incoming: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub backorder_limit: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub owed: Quantity,
}

impl Totals {
    /// The free stock that is kept from sale, as safety stock or for displaced holders and waiting lines.
    pub fn buffered(self) -> Quantity {
        self.counts.free().min(self.safety_stock + self.displaced + self.owed)
    }

    /// The most that a reservation could take.
    pub fn available(self) -> Quantity {
        self.counts.free() - self.buffered()
    }

    /// The most that a backorder could ask for.
    pub fn promisable(self) -> Quantity {
        let supply = self.available() + self.incoming + self.in_transit + self.backorder_limit;
        (supply - self.waiting).clamp(Quantity::ZERO, Quantity::MAX)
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<Review>,
    /// How much its lines wait for, as a tally.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<(Queue, Quantity)>,
    /// The free stock that waiting lines could use and have not been given yet, as a tally.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<(Place, Quantity)>,
    /// Those that have lost stock, with how much, and have yet to take other stock from any that rank
    /// after them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub claimants: BTreeMap<ReservationId, Quantity>,
    /// While it has backorders, the safety stock that was free before anything came for them.
    #[serde(skip_serializing_if = "is_default")]
    pub shelved_safety_stock: Quantity,
    /// The positions that were emptied last, and when. Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub emptied: Vec<(Place, Time)>,
    /// A move of which it keeps no time was no later than this. If it is absent, `update_time` serves.
    #[serde(skip_serializing_if = "is_default")]
    pub forgotten_before: Option<Time>,
    /// The version of the layout that its positions follow.
    #[serde(skip_serializing_if = "is_default")]
    pub layout_version: Version,
    /// It has only ever been the destination of transfers and inbounds, so it is no sign that its warehouse exists.
    #[serde(skip_serializing_if = "is_default")]
    pub is_only_awaited: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub in_transit: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub safety_stock: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub incoming: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub backorder_limit: Quantity,
    /// What is incoming or in transit and has a date, as a tally.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<(Time, Quantity)>,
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
        Totals {
            counts: self.positions.iter().map(Position::shown).sum(),
            in_transit: self.in_transit,
            safety_stock: self.safety_stock,
            displaced: total(&self.displaced),
            incoming: self.incoming,
            backorder_limit: self.backorder_limit,
            waiting: total(&self.queues),
            owed: total(&self.owed),
        }
    }

    /// When it next needs the sweeper: at once if it has holders to see to, and otherwise when stock
    /// that is not locked expires.
    pub fn due_time(&self) -> Option<Time> {
        if self.is_behind() { Some(Time(0)) } else { self.next_expiry() }
    }

    /// Whether an earlier request has left work on its reservations for the sweeper.
    pub(crate) fn is_behind(&self) -> bool {
        self.has_holders_to_reach() || !self.claimants.is_empty() || !self.owed.is_empty()
    }

    pub(crate) fn has_holders_to_reach(&self) -> bool {
        !self.displaced.is_empty() || !self.reviews.is_empty()
    }

    pub(crate) fn next_expiry(&self) -> Option<Time> {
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

    pub(crate) fn displaced_at(&self, place: &Place) -> Quantity {
        quantity_at(&self.displaced, place)
    }

    /// Whether any reservation lists stock at `place`.
    pub(crate) fn is_held_at(&self, place: &Place) -> bool {
        (self.counts_at(place).reserved + self.displaced_at(place)).is_positive()
    }

    /// Turns reserved into displaced at `place`, or back if `quantity` is negative.
    pub(crate) fn displace(&mut self, place: &Place, quantity: Quantity) {
        if !quantity.is_zero() {
            self.at(place).counts.reserved -= quantity;
            add_at(&mut self.displaced, place, quantity);
        }
    }

    /// Adds `quantity` of goods that are as `like` describes them, at its place. The position keeps the
    /// oldest receipt time of what lies there.
    pub(crate) fn put(&mut self, quantity: Quantity, like: &Position) {
        let position = self.at(&like.place);
        let (is_empty, received) = (position.counts.on_hand.is_zero(), like.receive_time);
        position.receive_time =
            if is_empty { received } else { position.receive_time.min(received) };
        (position.expire_time, position.zone_use) = (like.expire_time, like.zone_use);
        // Other goods may leave in the same change, which would then show no move.
        position.move_time = like.move_time;
        position.counts.on_hand += quantity;
        self.is_only_awaited = false;
    }

    /// Has all the holders of `place` reviewed, from the first.
    pub(crate) fn review(&mut self, place: &Place) {
        self.reviews.retain(|review| review.place != *place);
        self.reviews.push(Review { place: place.clone(), from: None });
    }

    /// When `on_hand` last changed at `place`, or else a time that this was not after, and false.
    pub(crate) fn last_move(&self, place: &Place) -> (Time, bool) {
        let emptied = || self.emptied.iter().find(|(at, _)| at == place).map(|(_, time)| *time);
        let known = self.position(place).map_or_else(emptied, |position| position.move_time);
        (known.or(self.forgotten_before).unwrap_or(self.update_time), known.is_some())
    }

    /// Notes that `on_hand` has changed at these places, at its `update_time`.
    pub(crate) fn note_moves<'p>(&mut self, places: impl Iterator<Item = &'p Place>) {
        for place in places {
            self.emptied.retain(|(at, _)| at != place);
            match self.find(place) {
                Ok(index) => self.positions[index].move_time = Some(self.update_time),
                Err(_) => self.emptied.push((place.clone(), self.update_time)),
            }
            if self.emptied.len() > MOST_EMPTIED {
                self.forgotten_before = Some(self.emptied.remove(0).1);
            }
        }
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
        self.positions.retain_mut(|position| {
            let Counts { on_hand, reserved, .. } = position.counts;
            position.to_put_back = position.to_put_back.min(on_hand - reserved);
            position.has_stock() || quantity_at(&self.displaced, &position.place).is_positive()
        });
        self.locks.retain(|lock| lock.stands() || !lock.holdings.is_empty());
        if !self.has_backorders() {
            self.shelved_safety_stock = Quantity::ZERO;
        }
    }

    pub(crate) fn adds_up(&self) -> bool {
        let is_sound = |c: Counts| c.reserved.min(c.locked).min(c.free()) >= Quantity::ZERO;
        self.in_transit.min(self.incoming) >= Quantity::ZERO
            && self.queues.iter().all(|(_, waiting)| waiting.is_positive())
            && self.expected.iter().all(|(_, quantity)| quantity.is_positive())
            && self.positions.iter().all(|p| is_sound(p.counts))
    }
}
