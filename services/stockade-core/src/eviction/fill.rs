//! Gives free stock to the lines that wait for it, in the order of precedence.

use super::{
    Eviction,
    holders::{Ranked, page_sizes},
    reallocation::Room,
};
use crate::{
    Among, Item, Key, Product, Quantity, Queue, Rank,
    allocation::Allocator,
    tally::total,
    tx::{INCONSISTENT, Stop, Tx},
};

impl Tx<'_> {
    /// Fills the item's waiting lines and hears its claimants, if `has_turn`, for as long as the request
    /// has time. Either way the item then says what it still owes, which no newcomer can take.
    pub fn serve_queues(&mut self, key: &Key, has_turn: bool) -> Result<(), Stop> {
        let is_idle = |item: &Item| item.queues.is_empty() && !item.is_behind();
        if self.get::<Item>(key)?.is_none_or(is_idle) {
            return Ok(());
        }
        if let Some(allocator) = self.note_owed(key)?.filter(|_| has_turn) {
            self.edit::<Item>(key)?.owed.clear();
            self.eviction(key).fill(allocator)?;
            self.note_owed(key)?;
        }
        let item = self.get::<Item>(key)?.ok_or(INCONSISTENT)?;
        // A claimant takes from nobody while free stock may still come its way.
        if has_turn && item.owed.is_empty() && !item.claimants.is_empty() {
            self.hear_claims(key)?;
            self.note_owed(key)?;
        }
        Ok(())
    }

    /// Brings what the item owes up to date. If that is anything, it says how to allocate it.
    fn note_owed(&mut self, key: &Key) -> Result<Option<Allocator>, Stop> {
        let item = self.get::<Item>(key)?.ok_or(INCONSISTENT)?;
        let (mut allocator, mut owed) = (None, Vec::new());
        if !item.queues.is_empty() && item.spare().is_positive() {
            let product = self.product(&key.sku_id)?;
            let whole_units = product.is_some_and(Product::has_whole_units);
            allocator = Some(Allocator { now: self.moment.now, whole_units });
            let allocator = allocator.filter(|_| product.is_none_or(Product::is_on_sale));
            owed = allocator.map_or_default(|allocator| item.owing(allocator));
        }
        let shelved = match owed.is_empty() {
            _ if !item.has_backorders() => Quantity::ZERO,
            true => item.safety_stock.min(item.totals().counts.free()),
            false => item.shelved_safety_stock,
        };
        let allocator = allocator.filter(|_| !owed.is_empty());
        if (&owed, shelved) != (&item.owed, item.shelved_safety_stock) {
            let item = self.edit::<Item>(key)?;
            (item.owed, item.shelved_safety_stock) = (owed, shelved);
        }
        Ok(allocator)
    }
}

impl Eviction<'_, '_> {
    /// Only queues that can be served are read, and each line that is reached leaves its queue or
    /// exhausts that queue's stock. So no line is read twice, however many wait for something else.
    fn fill(mut self, allocator: Allocator) -> Result<(), Stop> {
        let mut is_complete = false;
        for limit in page_sizes() {
            let queues = self.servable(allocator)?;
            if queues.is_empty() {
                return Ok(());
            } else if is_complete {
                break;
            }
            let Some(Ranked { ranks, cut_at }) = self.holders(&Among::Queues(queues), limit)?
            else {
                return Ok(());
            };
            for rank in &ranks {
                if !self.item()?.spare().is_positive() {
                    return Ok(());
                }
                self.fill_holder(rank, allocator)?;
            }
            is_complete = cut_at.is_none();
        }
        Err(INCONSISTENT)
    }

    fn servable(&self, allocator: Allocator) -> Result<Vec<Queue>, Stop> {
        let item = self.item()?;
        let queues = item.queues.iter().map(|(queue, _)| queue);
        Ok(queues.filter(|queue| item.can_serve(queue, allocator)).cloned().collect())
    }

    fn fill_holder(&mut self, rank: &Rank, allocator: Allocator) -> Result<(), Stop> {
        let key = self.key;
        self.tx.eviction_work.has_begun = true;
        self.tx.edit_claims(key, &self.holder_key(rank), |item, reservation| {
            let mut room = Room::of(reservation);
            let mut lines: Vec<_> = reservation.lines.iter_mut().filter(|l| l.is_on(key)).collect();
            lines.sort_by_key(|line| line.constraints.scope.breadth());
            for line in lines {
                for (queue, waiting) in line.queues().collect::<Vec<_>>() {
                    let wanted = waiting.min(item.share_of(item.spare(), &queue));
                    let chosen =
                        room.fill(allocator.find(item, &queue.constraints, wanted, |_| true));
                    line.hold_all(item, &chosen);
                    line.wait(item, queue.is_backorder, -total(&chosen));
                    // The rest is a fraction of a whole unit, or would not fit in a reply. Were the line
                    // to wait for it, it would stand in the way of those behind it for ever.
                    let rest = waiting - total(&chosen);
                    if rest.is_positive() && item.can_serve(&queue, allocator) {
                        line.wait(item, queue.is_backorder, -rest);
                    }
                }
            }
            if reservation.lines_on(key).all(|line| line.lost.is_zero()) {
                item.claimants.remove(&rank.reservation_id);
            }
        })
    }
}
