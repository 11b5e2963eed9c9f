//! `ReleaseReservation`: gives up what is short, then what is reserved, and picked goods last.

use super::{Target, target::line_index};
use crate::{
    ChangeKind, Freed, Line, LineId, Quantity, Reservation, ReservationState, Scope, WarehouseId,
    refusal::refuse,
    rules::{Portion, Rule},
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Release {
    pub target: Target,
    pub lines: Portion<Vec<ReleaseLine>>,
    pub allow_missing: bool,
}

#[derive(Clone, Debug)]
pub struct ReleaseLine {
    pub line_id: LineId,
    pub quantity: Quantity,
    /// Where the goods are. If it names anything, nothing short is given up.
    pub scope: Scope,
}

impl Rule for Release {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Release);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = self.target.key(tx);
        tx.subject = Some(key.clone());
        let mut reservation = match tx.look_up(&key)? {
            Some((ReservationState::Active, _)) => {
                tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?.clone()
            }
            Some(_) => return Ok(()),
            // With no lines it closes at once, and stands in the way of a delayed authorization.
            None if self.allow_missing => {
                let (biz_no, create_time) = (tx.origin.biz_no.clone(), tx.moment.now);
                tx.put(key, Reservation { biz_no, create_time, ..Reservation::default() });
                return Ok(());
            }
            None => refuse!(ReservationNotFound, "there is no reservation {}", key.id),
        };
        self.target.check_version(&reservation)?;

        let reserved_before: Vec<_> = reservation.lines.iter().map(Line::reserved).collect();
        match &self.lines {
            Portion::All => tx.release_all(&mut reservation)?,
            Portion::Part(parts) => {
                let indexes =
                    parts.iter().map(|part| line_index(&key, &reservation, &part.line_id));
                let indexes = indexes.collect::<Result<Vec<_>, _>>()?;
                tx.touch(
                    &reservation.warehouse_id,
                    indexes.iter().map(|&index| &reservation.lines[index].sku_id),
                )?;
                let skus = indexes.iter().map(|&index| &reservation.lines[index].sku_id);
                tx.require_units(skus.zip(parts.iter().map(|part| part.quantity)))?;
                for (part, index) in parts.iter().zip(indexes) {
                    part.release(tx, &reservation.warehouse_id, &mut reservation.lines[index])?;
                }
            }
        }
        for (line, before) in reservation.lines.iter().zip(reserved_before) {
            let quantity = before - line.reserved();
            if quantity.is_positive() {
                tx.reply.freed.push(Freed {
                    line_id: line.line_id.clone(),
                    sku_id: line.sku_id.clone(),
                    quantity,
                });
            }
        }
        tx.put(key, reservation);
        Ok(())
    }
}

impl ReleaseLine {
    fn release(&self, tx: &mut Tx, warehouse: &WarehouseId, line: &mut Line) -> Result<(), Stop> {
        let &Self { ref line_id, quantity, ref scope } = self;
        tx.check_units_of(&line.sku_id, quantity, line.outstanding())?;
        if *scope == Scope::default() {
            let held = line.outstanding();
            if quantity > held {
                refuse!(
                    ExceedsReservation,
                    "line {line_id} has {held} reserved or short, not {quantity}"
                );
            }
        } else {
            let held = line.held_in(scope);
            if quantity > held {
                refuse!(
                    ExceedsReservation,
                    "line {line_id} holds {held} at {scope}, not {quantity}"
                );
            }
            line.let_go(tx.edit(&tx.item_key(warehouse, &line.sku_id))?, scope, quantity);
        }
        tx.release(warehouse, line, quantity)
    }
}

impl Tx<'_> {
    /// Gives up `quantity` of what the line has reserved or short.
    pub(super) fn release(
        &mut self,
        warehouse: &WarehouseId,
        line: &mut Line,
        quantity: Quantity,
    ) -> Result<(), Stop> {
        if quantity > line.short {
            let item = self.edit(&self.item_key(warehouse, &line.sku_id))?;
            line.let_go(item, &Scope::default(), quantity - line.short);
        }
        line.short -= quantity;
        line.released += quantity;
        line.make_good(quantity);
        Ok(())
    }

    pub(super) fn release_all(&mut self, reservation: &mut Reservation) -> Result<(), Stop> {
        self.touch(&reservation.warehouse_id, reservation.outstanding_skus())?;
        for line in &mut reservation.lines {
            self.release(&reservation.warehouse_id, line, line.outstanding())?;
        }
        Ok(())
    }
}
