//! A reservation: its state, its parts in each warehouse, and its entries in the index of holders.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{
    Grant, HoldClass, Key, Label, Line, OwnerId, Place, Precedence, Quantity, Queue, Rank,
    ReservationId, SkuId, Time, Version, WarehouseId,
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
    /// The state of two parts of a reservation together.
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        let prevailing = [Self::Active, Self::Committed, Self::Expired];
        prevailing.into_iter().find(|state| [self, other].contains(state)).unwrap_or(Self::Released)
    }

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
    Backorder,
}

impl ShortagePolicy {
    /// Whether it may leave something short that is not waited for.
    pub(crate) fn allows_shortage(self) -> bool {
        matches!(self, Self::WholeLines | Self::AsAvailable)
    }
}

/// Where in an item a reservation has a claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot<'a> {
    Nowhere,
    At(&'a Place),
    In(Queue),
}

/// An entry of the index from an item's positions and queues to its active reservations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold<'a> {
    pub sku_id: &'a SkuId,
    pub warehouse_id: &'a WarehouseId,
    pub spot: Spot<'a>,
    pub class: HoldClass,
    pub priority: i32,
    /// How much it waits for, if the spot is a queue.
    pub waiting: Quantity,
}

/// A claim by one business document on stock in one warehouse or several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservation {
    pub biz_no: Label,
    pub state: ReservationState,
    pub version: Version,
    pub policy: ShortagePolicy,
    pub expire_time: Option<Time>,
    pub priority: i32,
    pub create_time: Time,
    /// One for each line and warehouse, so a line that is split has several with its id. None is ever
    /// removed. There are none if the reservation was released before it was made.
    pub lines: Vec<Line>,
}

impl Reservation {
    pub fn is_active(&self) -> bool {
        self.state == ReservationState::Active
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        self.is_active() && self.expire_time.is_some_and(|deadline| deadline <= now)
    }

    /// That of its picked goods, or of its other claims.
    pub fn precedence(&self, picked: bool) -> Precedence {
        let class = match self.expire_time {
            _ if picked => HoldClass::Picked,
            Some(_) => HoldClass::Expiring,
            None => HoldClass::Firm,
        };
        Precedence { class, priority: Reverse(self.priority), create_time: self.create_time }
    }

    pub(crate) fn rank(&self, reservation_id: ReservationId, picked: bool) -> Rank {
        Rank { precedence: self.precedence(picked), reservation_id }
    }

    pub fn lines_on(&self, item: &Key) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.is_on(item))
    }

    /// Its lines in the warehouses that a caller may see.
    pub fn lines_in(&self, warehouses: &Grant<WarehouseId>) -> impl Iterator<Item = &Line> + Clone {
        self.lines.iter().filter(|line| line.is_shown_to(warehouses))
    }

    pub fn is_hidden_from(&self, warehouses: &Grant<WarehouseId>) -> bool {
        !self.lines.is_empty() && self.lines_in(warehouses).next().is_none()
    }

    /// The one warehouse that it has ever been in, if it has been in no other.
    pub fn only_warehouse(&self) -> Option<&WarehouseId> {
        let first = &self.lines.first()?.warehouse_id;
        self.lines.iter().all(|line| line.warehouse_id == *first).then_some(first)
    }

    /// The state that it would be in if it had only these of its lines.
    pub fn state_of<'l>(&self, lines: impl IntoIterator<Item = &'l Line>) -> ReservationState {
        use ReservationState::{Active, Committed, Expired, Released};
        let emptied = if self.state == Expired { Expired } else { Released };
        let of_line = |line: &Line| match line {
            line if line.is_outstanding() => Active,
            line if !line.committed_from.is_empty() => Committed,
            _ => emptied,
        };
        lines.into_iter().map(of_line).fold(emptied, ReservationState::with)
    }

    /// The items of which something is reserved or short.
    pub(crate) fn outstanding_items(&self, owner: &OwnerId) -> Vec<Key> {
        self.lines
            .iter()
            .filter(|line| line.is_outstanding())
            .map(|line| line.item(owner))
            .collect()
    }

    /// Whether its lines' trails lead to all of its changes. Format 1 kept none.
    pub fn has_trails(&self) -> bool {
        self.lines.iter().any(|line| !line.trail.is_empty())
    }

    /// Its entries in the index of holders, sorted; none once it is closed.
    pub fn holds(&self) -> Vec<Hold<'_>> {
        let mut holds = Vec::new();
        for line in self.lines.iter().filter(|line| self.is_active() && !line.is_vacated) {
            let (sku_id, warehouse_id, priority) =
                (&line.sku_id, &line.warehouse_id, self.priority);
            let hold = |spot, class, waiting| Hold {
                sku_id,
                warehouse_id,
                spot,
                class,
                priority,
                waiting,
            };
            if line.allocations.is_empty() {
                holds.push(hold(Spot::Nowhere, HoldClass::Unallocated, Quantity::ZERO));
            }
            holds.extend(line.allocations.iter().map(|held| {
                hold(Spot::At(&held.place), self.precedence(held.picked).class, Quantity::ZERO)
            }));
            let class = self.precedence(false).class;
            holds.extend(
                line.queues().map(|(queue, waiting)| hold(Spot::In(queue), class, waiting)),
            );
        }
        holds.sort_unstable();
        holds.dedup_by(|next, kept| {
            let is_same = (next.sku_id, next.warehouse_id, &next.spot, next.class)
                == (kept.sku_id, kept.warehouse_id, &kept.spot, kept.class);
            if is_same {
                kept.waiting += next.waiting;
            }
            is_same
        });
        holds
    }

    /// Forgets lost picks that are no longer wanted, and closes the reservation if nothing on it is
    /// reserved or short.
    pub(crate) fn tidy(&mut self) {
        for line in self.lines.iter_mut().filter(|line| line.pick_lost.is_positive()) {
            line.pick_lost = line.pick_lost.min(line.unpicked() + line.short);
        }
        if self.is_active() && !self.lines.iter().any(Line::is_outstanding) {
            self.state = self.state_of(&self.lines);
            self.expire_time = None;
        }
    }
}
