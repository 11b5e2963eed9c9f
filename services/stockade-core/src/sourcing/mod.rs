//! Chooses the warehouses that an order ships from.
//!
//! [`plan`] is a pure function of a [`Survey`] of the stock, and runs before the request is queued, so
//! that no search holds up other orders. The rule then takes exactly what the [`Plan`] says, or finds
//! it outdated. `order.rs` knows stock and policies, and `search/` knows only numbers.

mod order;
pub mod search;
mod shelves;
mod survey;

use foldhash::HashMap;

pub use self::survey::{Spread, Survey};
use self::{order::Order, search::Budget};
use crate::{
    Command, LineId, Point, Quantity, Refusal, Request, ReservationId, SkuId, Time, Version,
    WarehouseId,
    rules::{RequestedLine, Source},
    tx::{Stop, Tx},
};

/// The work that the search for one order may do, in steps of about one offer looked at.
pub const FULL_SEARCH: u64 = 8_000_000;

/// How a request wants its warehouses chosen, and the choice once it is made.
#[derive(Clone, Debug, Default)]
pub struct Sourcing {
    /// They differ. Empty for all that are not paused and that the caller may use.
    pub warehouse_ids: Vec<WarehouseId>,
    pub destination: Option<Point>,
    pub max_warehouses: Option<usize>,
    pub plan: Plan,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order in which they are to take their stock. Empty with a refusal.
    pub shares: Vec<Share>,
    pub refusal: Option<Refusal>,
    /// Whether the search ended within its bound.
    pub is_exact: bool,
    /// Whether it takes everything from the shelves. Any other plan says that stock is lacking, which
    /// only the primary can tell.
    pub is_complete: bool,
    /// The warehouses whose stock a refusal tells of.
    pub revealed: Vec<WarehouseId>,
    /// For an amendment, that of the reservation.
    pub version: Version,
}

/// What one line is to have in one warehouse, apart from what it has picked or shipped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub line_id: LineId,
    pub sku_id: SkuId,
    pub warehouse_id: WarehouseId,
    pub quantity: Quantity,
    /// The part of that which is reserved. The rest is short, or on backorder.
    pub from_shelf: Quantity,
}

impl Plan {
    /// Each line's shares, each with its turn among all of them.
    pub(crate) fn shares_by_line(&self) -> HashMap<&LineId, Vec<(usize, &Share)>> {
        let mut shares: HashMap<_, Vec<_>> = HashMap::default();
        for (turn, share) in self.shares.iter().enumerate() {
            shares.entry(&share.line_id).or_default().push((turn, share));
        }
        shares
    }
}

impl Sourcing {
    /// Whether the caller has named the warehouses that `line` may use.
    pub(crate) fn names(&self, line: &RequestedLine) -> bool {
        !self.warehouse_ids.is_empty() || line.warehouse_id.is_some()
    }
}

impl Command {
    pub fn sourcing(&mut self) -> Option<&mut Sourcing> {
        match self {
            Self::Authorize(authorize) => match &mut authorize.source {
                Source::Chosen(sourcing) => Some(sourcing),
                Source::Warehouse(_) => None,
            },
            Self::Amend(amend) => amend.sourcing.as_deref_mut(),
            _ => None,
        }
    }

    /// The reservation that a [`Survey`] for it must have: the one that it amends or draws on.
    pub fn surveyed_reservation(&self) -> Option<&ReservationId> {
        match self {
            Self::Authorize(authorize) => authorize.from_reservation_id.as_ref(),
            Self::Amend(amend) => Some(&amend.target.reservation_id),
            _ => None,
        }
    }
}

/// Chooses the warehouses for a request with [`Sourcing`], doing at most about `work` in its search.
pub fn plan(request: &Request, survey: &Survey, now: Time, work: u64) -> Plan {
    let left_to_the_rule = Plan { is_exact: true, ..Plan::default() };
    let lowered = survey.after_lowering(request);
    let survey = lowered.as_ref().unwrap_or(survey);
    Order::of(request, survey)
        .map_or(left_to_the_rule, |order| order.plan(survey, now, &Budget::new(work)))
}

impl Tx<'_> {
    pub(crate) fn accept(&mut self, plan: &Plan) -> Result<(), Stop> {
        self.reply.sourcing_is_exact = plan.is_exact;
        self.revealed.extend_from_slice(&plan.revealed);
        plan.refusal.clone().map_or(Ok(()), |refusal| Err(refusal.into()))
    }
}
