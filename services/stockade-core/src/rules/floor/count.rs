//! `CountStock`: sets `on_hand` to what a counter found.

use super::arrival::Arrival;
use crate::{
    ChangeKind, Item, LockKind, Place, Quantity, Reason, Refusal, Time, WarehouseId,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Count {
    pub warehouse_id: WarehouseId,
    /// Their positions differ.
    pub lines: Vec<CountLine>,
}

#[derive(Clone, Debug)]
pub struct CountLine {
    pub at: At,
    pub counted: Quantity,
    /// Absent when the count is forced.
    pub expected_on_hand: Option<Quantity>,
    pub expire_time: Option<Time>,
}

impl Rule for Count {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Count);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.require_arrivals(&self.warehouse_id, self.lines.iter().map(|line| &line.at))?;
        let mut causes = Vec::new();
        for (number, line) in (1..).zip(&self.lines) {
            let At { sku_id, place } = &line.at;
            let item = tx.get::<Item>(&tx.item_key(&self.warehouse_id, sku_id))?;
            let on_hand = item.map_or(Quantity::ZERO, |item| item.counts_at(place).on_hand);
            if let Some(expected) = line.expected_on_hand.filter(|expected| *expected != on_hand) {
                causes.push(format!(
                    "line {number}: SKU {sku_id} at {place} has {on_hand} on hand, not the expected {expected}; count it again"
                ));
            }
        }
        if !causes.is_empty() {
            return Err(
                Refusal { reason: Reason::CountConflict, causes, shortages: Vec::new() }.into()
            );
        }

        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|line| line.expire_time.is_none());
        for &CountLine { ref at, counted, expire_time, .. } in lines {
            let (key, place) = (tx.item_key(&self.warehouse_id, &at.sku_id), &at.place);
            tx.batch_expiry(&key, &place.batch_no, expire_time)?;
            let item = tx.edit::<Item>(&key)?;
            let lifted = lift_short_picks(item, place);
            let gain = counted - item.counts_at(place).on_hand;
            item.lose(place, (-gain).max(Quantity::ZERO));
            // What turns out to be there after all has left a lock, so a recall takes it.
            item.capture(
                place,
                lifted.min(item.counts_at(place).free()).max(Quantity::ZERO),
                |_| true,
            );
            if gain.is_positive() {
                tx.arrive(&key, &Arrival { place, quantity: gain, expire_time, lock_id: None })?;
            }
        }
        Ok(())
    }
}

fn lift_short_picks(item: &mut Item, place: &Place) -> Quantity {
    let mut lifted = Quantity::ZERO;
    for index in 0..item.locks.len() {
        if item.locks[index].kind == LockKind::ShortPick {
            let held = item.locks[index].held_at(place);
            item.lock_more(index, place, -held);
            lifted += held;
        }
    }
    lifted
}
