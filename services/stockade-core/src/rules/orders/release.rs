//! `ReleaseReservation`: gives up what is short, then what is reserved, and picked goods last.

use super::{Target, parts::PartsByLine};
use crate::{
    ChangeKind, Freed, Line, LineId, Quantity, Reservation, ReservationState, Scope,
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
        let (key, parts) = (self.target.key(tx), self.target.parts(tx));
        tx.subject = Some(key.clone());
        let mut reservation = match tx.look_up(&key, self.target.warehouse_id.as_ref())? {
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
            Portion::All => tx.release_all(&mut reservation, |line| parts.has(line))?,
            Portion::Part(lines) => {
                let by_line = parts.by_line(&key, &reservation);
                let indexes = lines.iter().map(|line| by_line.all(&line.line_id));
                let indexes = indexes.collect::<Result<Vec<_>, _>>()?;
                let named =
                    indexes.iter().copied().flatten().map(|index| &reservation.lines[*index]);
                tx.touch(&named.map(|line| line.item(&key.owner_id)).collect::<Vec<_>>())?;
                let skus = indexes.iter().map(|indexes| &reservation.lines[indexes[0]].sku_id);
                tx.require_units(skus.zip(lines.iter().map(|line| line.quantity)))?;
                for line in lines {
                    line.release(tx, &by_line, &mut reservation)?;
                }
            }
        }
        for (line, before) in reservation.lines.iter().zip(reserved_before) {
            let quantity = before - line.reserved();
            if quantity.is_positive() {
                tx.reply.freed.push(Freed {
                    line_id: line.line_id.clone(),
                    sku_id: line.sku_id.clone(),
                    warehouse_id: line.warehouse_id.clone(),
                    quantity,
                });
            }
        }
        tx.put(key, reservation);
        Ok(())
    }
}

impl ReleaseLine {
    fn release(
        &self,
        tx: &mut Tx,
        parts: &PartsByLine,
        reservation: &mut Reservation,
    ) -> Result<(), Stop> {
        let &Self { ref line_id, quantity, ref scope } = self;
        let indexes = parts.all(line_id)?;
        let held: Quantity =
            indexes.iter().map(|index| reservation.lines[*index].outstanding()).sum();
        tx.check_units_of(&reservation.lines[indexes[0]].sku_id, quantity, held)?;
        if *scope == Scope::default() {
            if quantity > held {
                refuse!(
                    ExceedsReservation,
                    "line {line_id} has {held} reserved or short, not {quantity}"
                );
            }
            return tx.release_across(reservation, indexes, quantity);
        }
        let index = parts.one(reservation, line_id, |line| line.held_in(scope).is_positive())?;
        let line = &mut reservation.lines[index];
        let held = line.held_in(scope);
        if quantity > held {
            refuse!(ExceedsReservation, "line {line_id} holds {held} at {scope}, not {quantity}");
        }
        line.let_go(tx.edit(&line.item(&tx.origin.owner_id))?, scope, quantity);
        tx.release(line, quantity)
    }
}

impl Tx<'_> {
    /// Gives up `quantity` of what the line has reserved or short, and of that last what it waits for.
    pub(super) fn release(&mut self, line: &mut Line, quantity: Quantity) -> Result<(), Stop> {
        if quantity > line.short - line.waiting() {
            let item = self.edit(&line.item(&self.origin.owner_id))?;
            line.wait_at_most(item, (line.short - quantity).max(Quantity::ZERO));
            line.let_go(item, &Scope::default(), quantity - line.short);
        }
        line.short -= quantity;
        line.released += quantity;
        line.make_good(quantity);
        Ok(())
    }

    /// The same for the parts of one line together. Where it has a choice, it takes from the last.
    pub(super) fn release_across(
        &mut self,
        reservation: &mut Reservation,
        indexes: &[usize],
        mut quantity: Quantity,
    ) -> Result<(), Stop> {
        let tiers: [fn(&Line) -> Quantity; 4] = [
            |line| line.short - line.waiting(),
            |line| line.short,
            Line::movable,
            Line::outstanding,
        ];
        let mut shares = vec![Quantity::ZERO; indexes.len()];
        for tier in tiers {
            for (index, share) in indexes.iter().zip(&mut shares).rev() {
                *share += (tier(&reservation.lines[*index]) - *share).supply(&mut quantity);
            }
        }
        let mut shares = indexes.iter().zip(shares);
        shares.try_for_each(|(index, share)| self.release(&mut reservation.lines[*index], share))
    }

    pub(super) fn release_all(
        &mut self,
        reservation: &mut Reservation,
        is_meant: impl Fn(&Line) -> bool,
    ) -> Result<(), Stop> {
        let lines =
            reservation.lines.iter_mut().filter(|line| line.is_outstanding() && is_meant(line));
        let lines: Vec<_> = lines.collect();
        self.touch(&lines.iter().map(|line| line.item(&self.origin.owner_id)).collect::<Vec<_>>())?;
        lines.into_iter().try_for_each(|line| self.release(line, line.outstanding()))
    }
}
