//! `AmendReservation`: changes or adds lines, and tries again for what is short.

use super::{
    RequestedLine, Target,
    authorize::{needs, serve},
    target::outstanding,
};
use crate::{
    Allocation, ChangeKind, Item, Key, Line, Need, Quantity, WarehouseId, limits,
    refusal::{check_total, refuse},
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Amend {
    pub target: Target,
    /// Each quantity is the line's target for committed + reserved + short.
    pub lines: Vec<RequestedLine>,
}

impl Rule for Amend {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Amend);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, mut reservation) = self.target.open(tx, |reservation| {
            let mut skus = outstanding(reservation);
            skus.extend(self.lines.iter().map(|line| line.sku_id.clone()));
            skus
        })?;
        let warehouse = reservation.warehouse_id.clone();
        let short = reservation.lines.iter().filter(|line| line.short.is_positive());
        let products = short.map(|line| Need::Vacancy(Key::product(&key.owner_id, &line.sku_id)));
        tx.require(needs(tx, &warehouse, &self.lines).chain(products))?;

        let mut increased = Vec::new();
        for wanted in &self.lines {
            tx.expect_item_version(
                &tx.item_key(&warehouse, &wanted.sku_id),
                wanted.expected_version,
            )?;
            let lines = &mut reservation.lines;
            let index =
                lines.iter().position(|line| line.line_id == wanted.line_id).unwrap_or_else(|| {
                    lines.push(Line { short: Quantity::ZERO, ..wanted.to_short_line() });
                    lines.len() - 1
                });
            let line = &mut lines[index];
            let released_before = line.released;
            if retarget(tx, &key, &warehouse, line, wanted)? {
                wanted.check_product(tx)?;
                increased.push(index);
            } else if line.released > released_before {
                tx.check_units(&wanted.sku_id, wanted.quantity)?;
            }
            check_total(&line.sku_id, line.requested())?;
        }
        if reservation.lines.len() > limits::LINES {
            refuse!(
                LimitExceeded,
                "reservation {} would have more than {} lines",
                key.id,
                limits::LINES
            );
        }

        // Only an increase needs stock. What was short before takes what is left.
        let is_still_short = |index: &usize| {
            reservation.lines[*index].short.is_positive() && !increased.contains(index)
        };
        let still_short = (0..reservation.lines.len()).filter(is_still_short).collect();
        serve(tx, &mut reservation, increased)?.refuse_under(reservation.policy)?;
        serve(tx, &mut reservation, still_short)?;
        tx.touch(&warehouse, self.lines.iter().map(|line| &line.sku_id))?;
        tx.put(key, reservation);
        Ok(())
    }
}

/// Brings a line to its new target and constraints. Says whether it now wants stock that it did not before.
fn retarget(
    tx: &mut Tx,
    reservation: &Key,
    warehouse: &WarehouseId,
    line: &mut Line,
    wanted: &RequestedLine,
) -> Result<bool, Stop> {
    let (id, committed) = (&wanted.line_id, line.committed());
    if line.sku_id != wanted.sku_id {
        refuse!(
            InvalidField("lines.sku_id"),
            "line {id} of reservation {} is for SKU {}: give SKU {} a new line_id",
            reservation.id,
            line.sku_id,
            wanted.sku_id
        );
    }
    if wanted.quantity < committed {
        refuse!(
            ExceedsReservation,
            "line {id} cannot go down to {}: {committed} is committed",
            wanted.quantity
        );
    }
    let growth = wanted.quantity - committed - line.outstanding();
    if growth.is_positive() {
        line.short += growth;
    } else {
        tx.release(warehouse, line, -growth)?;
    }

    // A constraint that is left out stays, so that a change of quantity cannot drop it unseen.
    let mut constraints = wanted.constraints.clone();
    constraints.scope.location_id =
        constraints.scope.location_id.or_else(|| line.constraints.scope.location_id.clone());
    constraints.scope.batch_no =
        constraints.scope.batch_no.or_else(|| line.constraints.scope.batch_no.clone());
    constraints.min_shelf_life = constraints.min_shelf_life.or(line.constraints.min_shelf_life);
    let short_before = line.short;
    if constraints != line.constraints && !line.allocations.is_empty() {
        let now = tx.moment.now;
        let item = tx.edit::<Item>(&tx.item_key(warehouse, &line.sku_id))?;
        for Allocation { place, quantity, picked, .. } in line.allocations.clone() {
            let accepted = if picked { &constraints.anywhere() } else { &constraints };
            if item.position(&place).is_some_and(|position| accepted.accepts(position, now)) {
                continue;
            }
            if picked {
                refuse!(
                    ConstraintNotMet,
                    "line {id} has picked {quantity} at {place}, which it would not accept: release that first"
                );
            }
            line.give_up(item, &place, picked, quantity);
        }
    }
    line.constraints = constraints;
    Ok(growth.is_positive() || line.short > short_before)
}
