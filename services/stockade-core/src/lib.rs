//! The stock rules of Stockade: no I/O, no async, no clock.
//!
//! [`decide`] runs one [`Request`] against a [`WorkingSet`] of records that the caller has read. It
//! returns a [`Decision`], or the records that it still needs. The caller stores the decision's
//! effects only if nothing that was read has changed since.

mod allocation;
mod batch;
mod change;
mod eviction;
mod id;
mod inbound;
pub mod invisible;
mod item;
pub mod limits;
mod line;
mod lock;
mod loss;
mod position;
mod precedence;
mod product;
mod quantity;
mod queue;
mod record;
mod refusal;
mod request;
mod reservation;
mod reservation_change;
pub mod rules;
mod schedule;
mod settlement;
pub mod sourcing;
mod stored_reservation;
mod supply;
mod tally;
#[cfg(test)]
mod tests;
mod time;
mod trail;
mod transfer;
mod tx;
mod units;
mod warehouse;
mod working_set;
mod zoning;

pub use batch::{Batch, BatchIndex, Correction, Recall};
pub use change::{Change, ChangeDetail, ChangeKind, EventId, Movement};
pub use id::{
    BatchNo, IdError, InboundId, Label, LineId, LocationId, LockId, OwnerId, RequestId,
    ReservationId, SkuId, Text, TransferId, WarehouseId, ZoneId,
};
pub use inbound::{Inbound, InboundLine};
pub use item::{Item, Review, Totals};
pub use line::{Allocation, Constraints, Line};
pub use lock::{Lock, LockKind};
pub use position::{Counts, Place, Position, Scope};
pub use precedence::{HoldClass, Precedence, Rank};
pub use product::{Product, ProductFields};
pub use quantity::{Quantity, QuantityError};
pub use queue::Queue;
pub use record::{Key, Kind, LockIndex, Record};
pub use refusal::{Reason, Refusal, Shortage};
pub use request::{
    Command, Decision, Effects, Freed, Grant, Locked, Origin, Reply, Request, decide,
};
pub use reservation::{Hold, Reservation, ReservationState, ShortagePolicy, Spot};
pub use reservation_change::{PartSummary, ReservationChange};
pub use schedule::expect_times;
pub use time::{Moment, Time};
pub use trail::Span;
pub use transfer::{Parcel, Transfer, TransferLine};
pub use warehouse::{Layout, Point, Warehouse, WarehouseFields, Zone, ZoneUse};
pub use working_set::{
    Among, BehindKey, Holders, HoldersKey, Need, Probe, Question, Slot, Undecided, WorkingSet,
};

/// Counts the changes to a record, from 1. A record that does not exist is at 0.
pub type Version = u64;

/// Keeps default values out of stored records.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
