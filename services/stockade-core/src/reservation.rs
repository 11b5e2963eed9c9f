//! A reservation: its state, and its place in the order of eviction.

use serde::{Deserialize, Serialize};

use crate::{Label, Line, Place, ReservationId, SkuId, Time, Version, WarehouseId, is_default};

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

/// How readily a reservation's claim on a SKU gives way. Greater gives way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldClass {
    Picked = -1,
    /// It holds no stock of the SKU, and is listed only so that it can be found.
    Unallocated = 0,
    Firm = 1,
    Expiring = 2,
}

/// A reservation's place in the order of eviction. Greater is evicted first: those with a deadline,
/// then the newest, and picked goods last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub class: HoldClass,
    pub create_time: Time,
    pub reservation_id: ReservationId,
}

impl Rank {
    pub(crate) fn is_picked(&self) -> bool {
        self.class == HoldClass::Picked
    }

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

    pub fn is_overdue(&self, now: Time) -> bool {
        self.is_active() && self.expire_time.is_some_and(|deadline| deadline <= now)
    }

    /// The class of its picked goods, or of its other claims.
    pub fn hold_class(&self, picked: bool) -> HoldClass {
        match self.expire_time {
            _ if picked => HoldClass::Picked,
            Some(_) => HoldClass::Expiring,
            None => HoldClass::Firm,
        }
    }

    pub(crate) fn rank(&self, reservation_id: ReservationId, picked: bool) -> Rank {
        Rank { class: self.hold_class(picked), create_time: self.create_time, reservation_id }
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
            holds.extend(allocations.iter().map(|allocation| {
                let class = self.hold_class(allocation.picked);
                Hold { sku_id, place: Some(&allocation.place), class }
            }));
        }
        holds.sort_unstable();
        holds.dedup();
        holds
    }

    /// Forgets lost picks that are no longer wanted, and closes the reservation if nothing on it is
    /// reserved or short.
    pub(crate) fn tidy(&mut self) {
        for line in self.lines.iter_mut().filter(|line| line.pick_lost.is_positive()) {
            line.pick_lost = line.pick_lost.min(line.unpicked() + line.short);
        }
        if self.is_active() && self.outstanding_skus().next().is_none() {
            let shipped = self.lines.iter().any(|line| !line.committed_from.is_empty());
            self.state =
                if shipped { ReservationState::Committed } else { ReservationState::Released };
            self.expire_time = None;
        }
    }
}
