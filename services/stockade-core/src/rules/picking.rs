//! What a picker takes: the line's own stock where it lies there, and else any that the line accepts.

use super::shortage::Wanted;
use crate::{
    Constraints, Item, Key, Place, Position, Quantity, Reservation, Scope,
    refusal::refuse,
    tally::total,
    tx::{INCONSISTENT, Stop, Tx},
};

/// One line of a reservation, and the item that it is of.
#[derive(Clone, Copy)]
pub struct Picker<'a> {
    pub item: &'a Key,
    pub holder: &'a Key,
    pub line: usize,
}

impl Picker<'_> {
    /// Picks `wanted` in `scope` that the line does not hold, in exchange for as much that it holds
    /// elsewhere and has not picked. Whoever holds those goods unpicked is moved to other stock, such
    /// as what the line has just let go of. `requested` is the figure for a refusal to state.
    pub fn take_over(
        self,
        tx: &mut Tx,
        scope: &Scope,
        wanted: Quantity,
        requested: Quantity,
    ) -> Result<(), Stop> {
        let line = &tx.get::<Reservation>(self.holder)?.ok_or(INCONSISTENT)?.lines[self.line];
        let (line_id, accepted) = (line.line_id.clone(), line.constraints.anywhere());
        let (everywhere, kept) = (&Scope::default(), line.unpicked() - wanted);
        let held = line.holdings(everywhere, false);
        if kept < Quantity::ZERO {
            refuse!(
                ExceedsReservation,
                "line {line_id} of reservation {} has {} picked elsewhere than at {scope}",
                self.holder.id,
                line.picked() + wanted - requested
            );
        }
        tx.edit_claims(self.item, self.holder, |item, reservation| {
            reservation.lines[self.line].let_go(item, everywhere, wanted);
        })?;

        let mut left = wanted - self.take_free(tx, scope, &accepted, wanted)?;
        let now = tx.moment.now;
        let places = |tx: &Tx, is_accepted: bool| -> Result<Vec<Place>, Stop> {
            let is_wanted = |position: &&Position| {
                scope.matches(&position.place)
                    && position.counts.unlocked() > position.picked
                    && accepted.accepts(position, now) == is_accepted
            };
            let positions = tx.get::<Item>(self.item)?.ok_or(INCONSISTENT)?.positions.iter();
            Ok(positions.filter(is_wanted).map(|position| position.place.clone()).collect())
        };
        if left.is_zero() {
            return Ok(());
        }
        // The others may choose from all that the line has not picked, and it keeps what they leave.
        tx.edit_claims(self.item, self.holder, |item, reservation| {
            reservation.lines[self.line].let_go(item, everywhere, kept);
        })?;
        for place in places(tx, true)? {
            tx.make_way(self.item, &place, left)?;
            left -= self.take_free(tx, scope, &accepted, left)?;
            if left.is_zero() {
                return tx.edit_claims(self.item, self.holder, |item, reservation| {
                    let mut kept = kept;
                    for (place, quantity) in held {
                        let free = item.counts_at(&place).free().max(Quantity::ZERO);
                        reservation.lines[self.line].hold(
                            item,
                            &place,
                            false,
                            free.min(quantity).supply(&mut kept),
                        );
                    }
                });
            }
        }

        let (sku, unaccepted) = (&self.item.sku_id, places(tx, false)?);
        let other_batch = |named: &Scope| {
            let wanted = accepted.scope.batch_no.as_ref();
            wanted.filter(|wanted| named.batch_no.as_ref().is_some_and(|batch| batch != *wanted))
        };
        let named = unaccepted.first().map_or_else(|| scope.clone(), Scope::from);
        if let Some(batch) = other_batch(&named) {
            refuse!(
                ConstraintNotMet,
                "line {line_id} takes only batch \"{batch}\" of SKU {sku}, not what is at {named}"
            );
        }
        if let Some(shelf_life) = accepted.min_shelf_life.filter(|_| !unaccepted.is_empty()) {
            refuse!(
                ConstraintNotMet,
                "line {line_id} takes only SKU {sku} that keeps past {}, and what is at {named} does not",
                now + shelf_life
            );
        }
        let constraints = &Constraints { scope: scope.clone(), ..accepted };
        tx.check_covered(
            Wanted { line_id, item: self.item, constraints, quantity: requested },
            requested - left,
        )
    }

    fn take_free(
        self,
        tx: &mut Tx,
        scope: &Scope,
        accepted: &Constraints,
        wanted: Quantity,
    ) -> Result<Quantity, Stop> {
        let allocator = tx.allocator(self.item)?;
        tx.edit_claims(self.item, self.holder, |item, reservation| {
            let chosen = allocator.find(item, accepted, wanted, |place| scope.matches(place));
            for (place, quantity) in &chosen {
                reservation.lines[self.line].pick_free(item, place, *quantity);
            }
            total(&chosen)
        })
    }
}
