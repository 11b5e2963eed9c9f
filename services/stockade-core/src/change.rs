//! A change: what one request did to one item.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Counts, InboundId, Key, Label, Place, ReservationId, Text, Time, Totals, TransferId, Version,
    is_default,
};

/// Names a change, and says where the ledger keeps it, so the ledger needs no index of event ids.
///
/// It is a version 8 UUID: the item's number (44 bits), its version (46), and 32 random bits, which
/// tell apart the changes that two sides of a failover gave the same version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EventId(pub Uuid);

const fn low(bits: u32) -> u128 {
    (1 << bits) - 1
}

#[allow(clippy::cast_possible_truncation, reason = "each part is masked to its width")]
impl EventId {
    pub(crate) fn new(item_no: u128, version: Version, random: u128) -> Self {
        let bits =
            (item_no & low(44)) << 78 | (u128::from(version) & low(46)) << 32 | random & low(32);
        // Make room for the UUID's version and variant.
        let spread = (bits >> 74) << 80 | (bits >> 62 & low(12)) << 64 | bits & low(62);
        Self(uuid::Builder::from_custom_bytes(spread.to_be_bytes()).into_uuid())
    }

    fn bits(self) -> u128 {
        let spread = self.0.as_u128();
        (spread >> 80) << 74 | (spread >> 64 & low(12)) << 62 | spread & low(62)
    }

    /// The number under which the ledger files the item's changes.
    pub fn item_no(self) -> i64 {
        (self.bits() >> 78 & low(44)) as i64
    }

    pub fn version(self) -> Version {
        (self.bits() >> 32 & low(46)) as u64
    }

    /// For a record that has no ledger.
    pub(crate) fn random(entropy: u128) -> Self {
        Self(uuid::Builder::from_custom_bytes(entropy.to_be_bytes()).into_uuid())
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<EventId> for String {
    fn from(id: EventId) -> String {
        id.0.as_hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
    }
}

impl FromStr for EventId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

/// The operation that made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Receive,
    Reserve,
    Commit,
    Release,
    Confirm,
    Extend,
    Amend,
    ShortPick,
    Expire,
    Adjust,
    Count,
    Move,
    Lock,
    Unlock,
    DispatchTransfer,
    ReceiveTransfer,
    SetSafetyStock,
    ExpireBatch,
    Evict,
    Rezone,
    UpdateBatch,
    RecallBatch,
    LiftRecall,
    CancelTransfer,
    Fill,
    PutInbound,
    CloseInbound,
    SetBackorderLimit,
    ReverseCommit,
}

impl ChangeKind {
    /// Whether goods leave or come back for a reservation, which the change then names first.
    pub fn ships(self) -> bool {
        matches!(self, Self::Commit | Self::ReverseCommit)
    }
}

/// One position's quantities before and after a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Movement {
    pub place: Place,
    pub before: Counts,
    pub after: Counts,
}

/// An entry of the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Key,
    pub event_id: EventId,
    pub create_time: Time,
    pub biz_no: Label,
    pub detail: ChangeDetail,
}

impl Change {
    /// About how much memory it takes until it is stored.
    pub fn rough_bytes(&self) -> usize {
        600 + 200 * self.detail.movements.len() + 50 * self.detail.reservation_ids.len()
    }
}

/// The part of a change that nothing is looked up by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeDetail {
    pub kind: ChangeKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub biz_type: Label,
    #[serde(default, skip_serializing_if = "is_default")]
    pub operator_id: Label,
    #[serde(default, skip_serializing_if = "is_default")]
    pub caller: Label,
    /// The request's trace context, in the W3C form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub traceparent: Label,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Text,
    /// For a shipment or a return, the first is the one that shipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reservation_ids: Vec<ReservationId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transfer_id: TransferId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inbound_id: InboundId,
    /// The item's totals afterwards.
    pub totals: Totals,
    pub movements: Vec<Movement>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_id_is_a_uuid_that_locates_its_change() {
        for (item_no, version) in [(0_i64, 1), (12_345, 2058), ((1 << 44) - 1, (1 << 46) - 1)] {
            let id = EventId::new(item_no.try_into().unwrap(), version, u128::MAX);
            let parsed: EventId = String::from(id).parse().unwrap();
            assert_eq!((parsed.item_no(), parsed.version()), (item_no, version));
            assert_eq!(parsed.0.get_version_num(), 8);
        }
        assert_eq!(EventId::default().version(), 0);
    }
}
