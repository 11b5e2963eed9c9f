//! A reservation: its lines, where they hold stock, and its place in the order of eviction.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Item, Label, LineId, Place, Position, Quantity, ReservationId, Scope, SkuId, Time, Version,
    WarehouseId, is_default,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReservationState {
    #[default]
    Active,
    Committed,
    Released,
    Expired,
}

impl ReservationState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Committed => "committed",
            Self::Released => "released",
            Self::Expired => "expired",
        }
    }
}

/// What to do when there is not enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShortagePolicy {
    #[default]
    AllOrNothing,
    WholeLines,
    AsAvailable,
}

/// Which stock a line accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraints {
    pub scope: Scope,
    #[serde(skip_serializing_if = "is_default")]
    pub min_shelf_life: Option<Duration>,
}

impl Constraints {
    pub(crate) fn accepts(&self, position: &Position, now: Time) -> bool {
        position.keeps_past(now + self.min_shelf_life.unwrap_or_default())
            && self.scope.matches(&position.place)
    }
}

/// A quantity at one position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub place: Place,
    pub quantity: Quantity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
}

/// Adds a signed quantity to a list that has one entry a place.
fn add_to(list: &mut Vec<Allocation>, position: &Position, quantity: Quantity) {
    match list.iter().position(|entry| entry.place == position.place) {
        Some(index) if (list[index].quantity + quantity).is_zero() => drop(list.remove(index)),
        Some(index) => list[index].quantity += quantity,
        None if quantity.is_zero() => {}
        None => {
            let Position { place, expire_time, .. } = position.clone();
            list.push(Allocation { place, quantity, expire_time });
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub line_id: LineId,
    pub sku_id: SkuId,
    #[serde(rename = "wish", skip_serializing_if = "is_default")]
    pub constraints: Constraints,
    #[serde(skip_serializing_if = "is_default")]
    pub released: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub short: Quantity,
    /// In the order in which they were made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allocations: Vec<Allocation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub committed_from: Vec<Allocation>,
}

impl Line {
    pub fn reserved(&self) -> Quantity {
        self.allocations.iter().map(|allocation| allocation.quantity).sum()
    }

    pub fn committed(&self) -> Quantity {
        self.committed_from.iter().map(|allocation| allocation.quantity).sum()
    }

    pub fn requested(&self) -> Quantity {
        self.outstanding() + self.committed() + self.released
    }

    /// Reserved or short.
    pub(crate) fn outstanding(&self) -> Quantity {
        self.reserved() + self.short
    }

    pub(crate) fn held_at(&self, place: &Place) -> Quantity {
        let allocation = self.allocations.iter().find(|allocation| allocation.place == *place);
        allocation.map_or(Quantity::ZERO, |allocation| allocation.quantity)
    }

    /// Turns short into reserved at `place`, or back if `quantity` is negative.
    pub(crate) fn hold(&mut self, item: &mut Item, place: &Place, quantity: Quantity) {
        let position = item.at(place);
        position.counts.reserved += quantity;
        add_to(&mut self.allocations, position, quantity);
        self.short -= quantity;
    }

    /// Turns reserved into short, the latest allocation first.
    pub(crate) fn let_go(&mut self, item: &mut Item, mut quantity: Quantity) {
        while let Some(last) = self.allocations.last().filter(|_| quantity.is_positive()) {
            let (place, part) = (last.place.clone(), last.quantity.supply(&mut quantity));
            self.hold(item, &place, -part);
        }
    }

    /// Takes goods that the line holds at `place` out of the warehouse.
    pub(crate) fn ship(&mut self, item: &mut Item, place: &Place, quantity: Quantity) {
        self.hold(item, place, -quantity);
        self.short -= quantity;
        let position = item.at(place);
        position.counts.on_hand -= quantity;
        add_to(&mut self.committed_from, position, quantity);
    }
}

/// How readily a reservation's claim on a SKU gives way. Greater gives way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoldClass {
    /// It holds no stock of the SKU, and is listed only so that it can be found.
    Unallocated = 0,
    Firm = 1,
    Expiring = 2,
}

/// A reservation's place in the order of eviction. Greater is evicted first: those with a deadline,
/// then the newest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub class: HoldClass,
    pub create_time: Time,
    pub reservation_id: ReservationId,
}

impl Rank {
    /// A rank above every reservation of `class` that was created by `time`, and below all later ones.
    pub fn just_above(class: HoldClass, time: Time) -> Self {
        Self { class, create_time: Time(time.0 + 1), reservation_id: ReservationId::default() }
    }
}

/// An entry of the index from a position to the active reservations that hold stock there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold<'a> {
    pub sku_id: &'a SkuId,
    /// Absent for [`HoldClass::Unallocated`].
    pub place: Option<&'a Place>,
    pub class: HoldClass,
}

/// A claim by one business document on stock in one warehouse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reservation {
    /// Empty for a reservation that was released before it was made.
    pub warehouse_id: WarehouseId,
    #[serde(skip_serializing_if = "is_default")]
    pub biz_no: Label,
    #[serde(skip_serializing_if = "is_default")]
    pub state: ReservationState,
    pub version: Version,
    #[serde(skip_serializing_if = "is_default")]
    pub policy: ShortagePolicy,
    #[serde(skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
    pub create_time: Time,
    pub lines: Vec<Line>,
}

impl Reservation {
    pub fn is_active(&self) -> bool {
        self.state == ReservationState::Active
    }

    pub(crate) fn is_overdue(&self, now: Time) -> bool {
        self.is_active() && self.expire_time.is_some_and(|deadline| deadline <= now)
    }

    pub fn hold_class(&self) -> HoldClass {
        if self.expire_time.is_some() { HoldClass::Expiring } else { HoldClass::Firm }
    }

    pub(crate) fn rank(&self, reservation_id: ReservationId) -> Rank {
        Rank { class: self.hold_class(), create_time: self.create_time, reservation_id }
    }

    /// The SKUs of which something is reserved or short.
    pub(crate) fn outstanding_skus(&self) -> impl Iterator<Item = &SkuId> {
        self.lines.iter().filter(|line| line.outstanding().is_positive()).map(|line| &line.sku_id)
    }

    /// Its entries in the index of holders, sorted; none once it is closed.
    pub fn holds(&self) -> Vec<Hold<'_>> {
        let mut holds = Vec::new();
        for Line { sku_id, allocations, .. } in self.lines.iter().filter(|_| self.is_active()) {
            if allocations.is_empty() {
                holds.push(Hold { sku_id, place: None, class: HoldClass::Unallocated });
            }
            let class = self.hold_class();
            holds.extend(allocations.iter().map(|a| Hold { sku_id, place: Some(&a.place), class }));
        }
        holds.sort_unstable();
        holds.dedup();
        holds
    }

    /// Closes the reservation if nothing on it is reserved or short.
    pub(crate) fn close_if_done(&mut self) {
        if self.is_active() && self.outstanding_skus().next().is_none() {
            let shipped = self.lines.iter().any(|line| !line.committed_from.is_empty());
            self.state =
                if shipped { ReservationState::Committed } else { ReservationState::Released };
            self.expire_time = None;
        }
    }
}
