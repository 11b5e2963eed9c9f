//! A request, and the decision on it.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    Change, Key, Label, LineId, LockId, Moment, OwnerId, Quantity, Record, Refusal, RequestId,
    ReservationChange, ReservationId, SkuId, Time, Undecided, WarehouseId, WorkingSet,
    rules::{self, Rule},
    tx::{Stop, Tx},
};

/// The owners or warehouses that a caller may touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Grant<T> {
    #[default]
    All,
    Only(Arc<BTreeSet<T>>),
}

impl<T: Ord> Grant<T> {
    pub fn allows(&self, id: &T) -> bool {
        match self {
            Self::All => true,
            Self::Only(ids) => ids.contains(id),
        }
    }
}

/// Who asks, and on behalf of what.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub owner_id: OwnerId,
    pub request_id: RequestId,
    pub biz_no: Label,
    pub biz_type: Label,
    pub operator_id: Label,
    pub caller: Label,
    pub traceparent: Label,
    /// Checked here for reservations, whose warehouses only the stored record tells.
    pub warehouses: Grant<WarehouseId>,
}

macro_rules! commands {
    ($($name:ident),*) => {
        /// Every operation that changes anything.
        #[derive(Clone, Debug)]
        pub enum Command {
            $($name(rules::$name)),*
        }

        $(impl From<rules::$name> for Command {
            fn from(command: rules::$name) -> Self {
                Self::$name(command)
            }
        })*

        impl Command {
            fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
                match self {
                    $(Self::$name(command) => {
                        tx.kind = rules::$name::KIND;
                        command.run(tx)
                    }),*
                }
            }
        }
    };
}

commands!(
    Authorize,
    Commit,
    Release,
    Confirm,
    Extend,
    Amend,
    ShortPick,
    Expire,
    Receive,
    Adjust,
    Count,
    Move,
    LockStock,
    Unlock,
    SweepItem,
    DispatchTransfer,
    ReceiveTransfer,
    SetSafetyStock,
    PutProduct,
    DeleteProduct,
    PutWarehouse,
    UpdateBatch,
    RecallBatch,
    LiftRecall,
    CancelTransfer,
    ReverseCommit,
    PutInbound,
    CloseInbound,
    SetBackorderLimit
);

impl Command {
    /// A product does too, since one that is disabled refuses reservations everywhere.
    pub fn reaches_every_warehouse(&self) -> bool {
        use Command::{DeleteProduct, LiftRecall, PutProduct, RecallBatch, UpdateBatch};
        matches!(
            self,
            PutProduct(_) | DeleteProduct(_) | UpdateBatch(_) | RecallBatch(_) | LiftRecall(_)
        )
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub origin: Origin,
    pub command: Command,
}

/// Reserved stock that a release gave back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Freed {
    pub line_id: LineId,
    pub sku_id: SkuId,
    pub warehouse_id: WarehouseId,
    pub quantity: Quantity,
}

/// What a lock or a recall holds in one warehouse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub warehouse_id: WarehouseId,
    pub quantity: Quantity,
    /// What is on its way there, and will be locked when it arrives.
    pub in_transit: Quantity,
}

/// What a caller is told of a request that succeeded, beside its changes.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// The record that the request was about, as it is afterwards.
    pub subject: Option<(Key, Record)>,
    /// Those whose parts of a reservation the caller may be shown.
    pub warehouses: Grant<WarehouseId>,
    /// For each of the reservation's lines, when what it waits for is expected. Empty if none waits.
    pub expect_times: Vec<Option<Time>>,
    pub sourcing_is_exact: bool,
    pub freed: Vec<Freed>,
    pub lock_id: LockId,
    pub locked: Vec<Locked>,
    /// The reservations that moved or went short.
    pub affected: BTreeSet<ReservationId>,
}

/// What must be stored for a decision to hold.
#[derive(Debug, Default)]
pub struct Effects {
    /// In key order. `None` removes the record.
    pub records: Vec<(Key, Option<Record>)>,
    /// One for each item among the records.
    pub changes: Vec<Change>,
    /// The business document of those changes.
    pub biz_no: Label,
    /// One for each reservation among the records.
    pub reservation_changes: Vec<ReservationChange>,
}

#[derive(Debug)]
pub struct Decision {
    pub result: Result<Reply, Refusal>,
    /// Empty for a refusal, unless it found a deadline passed: then they are the expiry.
    pub effects: Effects,
    /// The warehouses that the answer tells of, which the request may not have named.
    pub revealed: Vec<WarehouseId>,
}

/// Decides one request against `working_set`, which it leaves as it is.
pub fn decide(
    working_set: &WorkingSet,
    request: &Request,
    moment: Moment,
) -> Result<Decision, Undecided> {
    let mut tx = Tx::new(working_set, &request.origin, moment);
    let settled = match request.command.run(&mut tx) {
        Ok(()) => tx.settle().map(|(reply, effects)| (Ok(reply), effects)),
        Err(Stop::RefusedAfterExpiry(refusal)) => {
            tx.settle().map(|(_, effects)| (Err(refusal), effects))
        }
        Err(stop) => Err(stop),
    };
    let (result, effects) = match settled {
        Ok(settled) => settled,
        Err(Stop::Refused(refusal) | Stop::RefusedAfterExpiry(refusal)) => {
            (Err(refusal), Effects::default())
        }
        Err(Stop::Undecided(undecided)) => return Err(undecided),
    };
    tx.revealed.sort_unstable();
    tx.revealed.dedup();
    Ok(Decision { result, effects, revealed: tx.revealed })
}
