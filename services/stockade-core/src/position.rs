//! A position: the part of an item that lies in one location and is of one batch.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{BatchNo, LocationId, Quantity, Time, ZoneUse, is_default};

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
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// Where part of an item lies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub place: Place,
    /// Here `locked` is what locks hold. Callers see [`Position::shown`].
    pub counts: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
    pub receive_time: Time,
    /// When `on_hand` last changed. If it is absent, [`crate::Item::forgotten_before`] bounds it.
    #[serde(skip_serializing_if = "is_default")]
    pub move_time: Option<Time>,
    #[serde(rename = "use", skip_serializing_if = "is_default")]
    pub zone_use: ZoneUse,
    /// How much reservations list here as picked.
    #[serde(skip_serializing_if = "is_default")]
    pub picked: Quantity,
    /// Goods that were picked and then given up, and have not been put back yet.
    #[serde(skip_serializing_if = "is_default")]
    pub to_put_back: Quantity,
}

impl Position {
    pub fn has_stock(&self) -> bool {
        self.counts != Counts::default()
    }

    /// Whether the batch is still good at `time`.
    pub(crate) fn keeps_past(&self, time: Time) -> bool {
        self.expire_time.is_none_or(|expiry| expiry > time)
    }

    /// The free stock that no order can have until it is moved.
    pub fn not_for_sale(&self) -> Quantity {
        let free = self.counts.free().max(Quantity::ZERO);
        if self.zone_use == ZoneUse::NotForSale { free } else { free.min(self.to_put_back) }
    }

    /// Its counts as callers and the ledger have them, where stock that is not for sale is locked.
    pub fn shown(&self) -> Counts {
        Counts { locked: self.counts.locked + self.not_for_sale(), ..self.counts }
    }

    pub(crate) fn for_sale(&self) -> Quantity {
        self.shown().free()
    }

    /// Takes free goods away, first those that were to be put back.
    pub(crate) fn remove_free(&mut self, quantity: Quantity) {
        self.counts.on_hand -= quantity;
        self.to_put_back -= self.to_put_back.min(quantity);
    }
}
