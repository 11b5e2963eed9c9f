//! `AuthorizeReservation`: claims stock.

use std::time::Duration;

use super::target::stop;
use crate::{
    ChangeKind, Constraints, Item, Key, Line, LineId, Need, Product, Quantity, Reason, Refusal,
    Reservation, ReservationId, ReservationState, Shortage, ShortagePolicy, SkuId, Version,
    WarehouseId,
    allocation::{Allocator, total},
    refusal::refuse,
    rules::{Rule, shortage::Wanted},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Authorize {
    pub warehouse_id: WarehouseId,
    pub reservation_id: ReservationId,
    pub ttl: Option<Duration>,
    pub policy: ShortagePolicy,
    /// Their ids differ.
    pub lines: Vec<RequestedLine>,
}

#[derive(Clone, Debug)]
pub struct RequestedLine {
    pub line_id: LineId,
    pub sku_id: SkuId,
    pub quantity: Quantity,
    pub constraints: Constraints,
    pub expected_version: Option<Version>,
}

impl Rule for Authorize {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Reserve);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = Key::reservation(&tx.origin.owner_id, &self.reservation_id);
        tx.require(needs(tx, &self.warehouse_id, &self.lines).chain([Need::Vacancy(key.clone())]))?;
        match tx.look_up(&key)? {
            None => {}
            Some((ReservationState::Active, _)) => {
                refuse!(
                    ReservationExists,
                    "reservation {} exists: amend it, or use another reservation_id",
                    key.id
                )
            }
            Some((state, has_expired)) => {
                let cause = format!("reservation {} is already {}", key.id, state.as_str());
                return Err(stop(Refusal::new(Reason::ReservationClosed, cause), has_expired));
            }
        }
        for line in &self.lines {
            let item = tx.item_key(&self.warehouse_id, &line.sku_id);
            tx.expect_item_version(&item, line.expected_version)?;
            line.check_product(tx)?;
            tx.apply_losses(&item)?;
        }

        let mut reservation = Reservation {
            warehouse_id: self.warehouse_id.clone(),
            biz_no: tx.origin.biz_no.clone(),
            policy: self.policy,
            expire_time: self.ttl.map(|ttl| tx.moment.now + ttl),
            create_time: tx.moment.now,
            lines: self.lines.iter().map(RequestedLine::to_short_line).collect(),
            ..Reservation::default()
        };
        let all = (0..self.lines.len()).collect();
        serve(tx, &mut reservation, all)?.refuse_under(self.policy)?;
        tx.subject = Some(key.clone());
        tx.put(key, reservation);
        Ok(())
    }
}

/// The items and products that `lines` are decided on.
pub(super) fn needs(
    tx: &Tx,
    warehouse: &WarehouseId,
    lines: &[RequestedLine],
) -> impl Iterator<Item = Need> {
    let owner = &tx.origin.owner_id;
    lines.iter().flat_map(move |RequestedLine { sku_id, .. }| {
        [
            Need::Record(Key::item(owner, warehouse, sku_id)),
            Need::Vacancy(Key::product(owner, sku_id)),
        ]
    })
}

impl RequestedLine {
    pub(super) fn to_short_line(&self) -> Line {
        let Self { line_id, sku_id, quantity, constraints, .. } = self.clone();
        Line { line_id, sku_id, constraints, short: quantity, ..Line::default() }
    }

    fn product<'t>(&self, tx: &'t Tx) -> Result<Option<&'t Product>, Stop> {
        tx.get(&Key::product(&tx.origin.owner_id, &self.sku_id))
    }

    /// Refuses a line that its product does not allow to take stock.
    pub(super) fn check_product(&self, tx: &Tx) -> Result<(), Stop> {
        let sku = &self.sku_id;
        match self.product(tx)?.map(|product| &product.fields) {
            Some(None) => refuse!(ProductUnavailable, "product {sku} is deleted"),
            Some(Some(fields)) if fields.disabled => {
                refuse!(ProductUnavailable, "product {sku} is disabled")
            }
            _ => tx.check_units(sku, self.quantity),
        }
    }
}

/// How an attempt to allocate went.
pub(super) struct Served {
    granted_any: bool,
    /// In the order of their lines.
    shortages: Vec<Shortage>,
}

impl Served {
    pub fn refuse_under(self, policy: ShortagePolicy) -> Result<(), Stop> {
        let is_enough =
            self.shortages.is_empty() || self.granted_any && policy != ShortagePolicy::AllOrNothing;
        if is_enough { Ok(()) } else { Err(Refusal::insufficient(self.shortages).into()) }
    }
}

/// Allocates what is short on the lines at `indexes`, the most particular first.
pub(super) fn serve(
    tx: &mut Tx,
    reservation: &mut Reservation,
    mut indexes: Vec<usize>,
) -> Result<Served, Stop> {
    indexes.sort_by_key(|&index| (reservation.lines[index].constraints.scope.breadth(), index));
    let (mut granted_any, mut shortages) = (false, Vec::new());
    for index in indexes {
        let line = &mut reservation.lines[index];
        let (key, wanted) = (tx.item_key(&reservation.warehouse_id, &line.sku_id), line.short);
        let allocator =
            Allocator { now: tx.moment.now, whole_units: tx.has_whole_units(&line.sku_id)? };
        let chosen = tx.get::<Item>(&key)?.map_or_default(|item| {
            allocator.find(item, &line.constraints, wanted.min(item.totals().available()), |_| true)
        });
        let found = total(&chosen);
        if found < wanted {
            let (line_id, constraints) = (line.line_id.clone(), &line.constraints);
            let wanted = Wanted { line_id, item: &key, constraints, quantity: wanted };
            shortages.push((index, tx.shortage(wanted, found)?));
        }
        if found.is_positive()
            && (found == wanted || reservation.policy == ShortagePolicy::AsAvailable)
        {
            line.hold_all(tx.edit(&key)?, &chosen);
            granted_any = true;
        }
    }
    shortages.sort_by_key(|(index, _)| *index);
    Ok(Served {
        granted_any,
        shortages: shortages.into_iter().map(|(_, shortage)| shortage).collect(),
    })
}
