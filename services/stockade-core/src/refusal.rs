//! Why a request is refused. A refusal is a value, and is stored like any other answer.

use std::fmt;

use crate::{LineId, Place, Quantity, Scope, SkuId, Version, WarehouseId};

/// The rules' share of the API's error reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The named field contradicts what is stored.
    InvalidField(&'static str),
    LimitExceeded,
    InsufficientStock,
    ReservationExpired,
    ReservationClosed,
    ReservationShort,
    ReservationExists,
    ReservationNotFound,
    ExceedsReservation,
    ExceedsLock,
    ExceedsTransfer,
    ProductUnavailable,
    ProductNotFound,
    VersionConflict,
    CountConflict,
    LineNotFound,
    LockNotFound,
    LockExists,
    TransferNotFound,
    TransferExists,
    TransferClosed,
    BatchExpiryConflict,
    BatchNotFound,
    LocationNotFound,
    WarehouseNotFound,
    PickLost,
    ConstraintNotMet,
    ExceedsCommitted,
    InboundNotFound,
    InboundClosed,
    /// The stock has moved since the order's warehouses were chosen, so they are to be chosen again.
    PlanOutdated,
    PermissionDenied,
}

impl Reason {
    /// Whether it answers the request for good, whoever sends it again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::PlanOutdated | Self::PermissionDenied)
    }
}

/// A line that stock does not cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub line_id: LineId,
    pub sku_id: SkuId,
    pub requested: Quantity,
    pub available: Quantity,
    /// The item's warehouse and version; absent if `available` is a sum over warehouses.
    pub item: Option<(WarehouseId, Version)>,
    /// Where the stock was looked for, and why what is there would not do. It may be empty.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    /// What went wrong: one sentence for each line at fault.
    pub causes: Vec<String>,
    /// For [`Reason::InsufficientStock`], the figures behind each cause.
    pub shortages: Vec<Shortage>,
}

impl Refusal {
    pub fn new(reason: Reason, cause: String) -> Self {
        Self { reason, causes: vec![cause], shortages: Vec::new() }
    }

    pub(crate) fn insufficient(shortages: Vec<Shortage>) -> Self {
        let causes = shortages.iter().map(Shortage::to_string).collect();
        Self { reason: Reason::InsufficientStock, causes, shortages }
    }
}

/// Refuses a total of `sku` that no quantity could state.
pub(crate) fn check_total(sku: &SkuId, total: Quantity) -> Result<(), Refusal> {
    if total <= Quantity::MAX {
        return Ok(());
    }
    let cause = format!("quantity would take SKU {sku} past the largest total, {}", Quantity::MAX);
    Err(Refusal::new(Reason::LimitExceeded, cause))
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line_id, sku_id, requested, available, item, detail } = self;
        write!(
            f,
            "line {line_id} is short of SKU {sku_id}: requested {requested}, available {available}"
        )?;
        item.iter().try_for_each(|(_, version)| write!(f, ", version {version}"))?;
        if detail.is_empty() { Ok(()) } else { write!(f, " ({detail})") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "location \"{}\", batch \"{}\"", self.location_id, self.batch_no)
    }
}

/// Empty for a scope that matches everything.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.location_id.iter().map(|id| format!("location \"{id}\""));
        let batch = self.batch_no.iter().map(|id| format!("batch \"{id}\""));
        f.write_str(&location.chain(batch).collect::<Vec<_>>().join(", "))
    }
}

/// Ends a rule with a refusal.
macro_rules! refuse {
    ($reason:ident $(($field:literal))?, $($cause:tt)*) => {
        return Err($crate::Refusal::new($crate::Reason::$reason $(($field))?, format!($($cause)*)).into())
    };
}

pub(crate) use refuse;
