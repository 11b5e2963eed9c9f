//! `CountStock`: sets `on_hand` to what a counter found.

use std::time::Duration;

use super::arrival::Arrival;
use crate::{
    ChangeKind, Item, LockKind, Place, Quantity, Reason, Refusal, Time, WarehouseId,
    refusal::refuse,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

/// How far a counter's clock may be ahead. One that is further would hide the moves in between.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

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
    pub expected_on_hand: Option<Quantity>,
    /// When the counter looked. A forced count has neither this nor an expectation.
    pub count_time: Option<Time>,
    pub expire_time: Option<Time>,
}

impl Rule for Count {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Count);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.require_arrivals(&self.warehouse_id, self.lines.iter().map(|line| &line.at))?;
        tx.require_units(self.lines.iter().map(|line| (&line.at.sku_id, line.counted)))?;
        let (mut causes, nothing) = (Vec::new(), Item::default());
        for (number, line) in (1..).zip(&self.lines) {
            let At { sku_id, place } = &line.at;
            if let Some(time) = line.count_time.filter(|time| *time > tx.moment.now + CLOCK_SKEW) {
                refuse!(
                    InvalidField("lines.count_time"),
                    "line {number}: count_time {time} is in the future"
                );
            }
            let item = tx.get::<Item>(&tx.item_key(&self.warehouse_id, sku_id))?;
            tx.check_units_of(
                sku_id,
                line.counted,
                item.unwrap_or(&nothing).counts_at(place).on_hand,
            )?;
            let conflict = line.conflict(item);
            causes.extend(conflict.map(|how| {
                format!("line {number}: SKU {sku_id} at {place} {how}; count it again")
            }));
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
            let on_hand = item.counts_at(place).on_hand;
            let gain = counted - on_hand;
            item.lose(place, (-gain).max(Quantity::ZERO));
            // What turns out to be there after all has left a lock, so a recall takes it.
            item.capture(
                place,
                lifted.min(item.counts_at(place).free()).max(Quantity::ZERO),
                |_| true,
            );
            if gain.is_positive() {
                let (was_there, arrival) =
                    (on_hand.is_positive(), Arrival::new(place, gain, tx.moment.now));
                tx.arrive(&key, Arrival { expire_time, was_there, ..arrival })?;
            }
        }
        Ok(())
    }
}

impl CountLine {
    /// How the position differs from the one that the counter saw, if it does.
    fn conflict(&self, item: Option<&Item>) -> Option<String> {
        let on_hand = item.map_or(Quantity::ZERO, |item| item.counts_at(&self.at.place).on_hand);
        if let Some(expected) = self.expected_on_hand.filter(|expected| *expected != on_hand) {
            return Some(format!("has {on_hand} on hand, not the expected {expected}"));
        }
        let (looked, (moved, is_known)) = (self.count_time?, item?.last_move(&self.at.place));
        let verb = if is_known { "moved at" } else { "may have moved as late as" };
        (moved > looked).then(|| format!("{verb} {moved}, after it was counted"))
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
