//! A line that has lost stock goes on waiting for it, wherever an amendment leaves it short.

use std::collections::BTreeMap;

use super::parts::Parts;
use crate::{
    Line, LineId, Quantity, Reservation,
    tx::{Stop, Tx},
};

/// For each line that has lost stock, how much it had lost and how much it held.
pub(super) struct Losses(BTreeMap<LineId, (Quantity, Quantity)>);

impl Losses {
    pub fn of(reservation: &Reservation, parts: Parts) -> Self {
        let lines = || reservation.lines.iter().filter(|line| parts.has(line));
        let losers = lines().filter(|line| line.lost.is_positive());
        let mut losses: BTreeMap<_, (Quantity, Quantity)> =
            losers.map(|line| (line.line_id.clone(), Default::default())).collect();
        for line in lines() {
            if let Some((lost, held)) = losses.get_mut(&line.line_id) {
                (*lost, *held) = (*lost + line.lost, *held + line.reserved());
            }
        }
        Self(losses)
    }

    /// Has each line wait for what it had lost and has not got back, if it is still short of that.
    pub fn carry(
        self,
        tx: &mut Tx,
        reservation: &mut Reservation,
        parts: Parts,
    ) -> Result<(), Stop> {
        let mut indexes = reservation.parts_by_line();
        for (id, (lost, held)) in self.0 {
            let mut indexes = indexes.remove(&id).unwrap_or_default();
            indexes.retain(|index| parts.has(&reservation.lines[*index]));
            let sum = |of: fn(&Line) -> Quantity| {
                indexes.iter().map(|index| of(&reservation.lines[*index])).sum::<Quantity>()
            };
            let regained = (sum(Line::reserved) - held).max(Quantity::ZERO);
            let mut left = lost - regained - sum(|part| part.lost);
            for index in indexes {
                let part = &mut reservation.lines[index];
                let quantity = (part.short - part.waiting()).supply(&mut left);
                if quantity.is_positive() {
                    let item = part.item(&tx.origin.owner_id);
                    part.wait(tx.awaiting(&item)?, false, quantity);
                }
            }
        }
        Ok(())
    }
}
