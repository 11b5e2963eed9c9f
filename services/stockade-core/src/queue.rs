//! Waiting for stock. The lines of an item that wait for the same sort of stock form a queue, and the
//! item keeps only each queue's total. So it can tell by itself whether any line could use its free
//! stock, however many there are, and keep that stock from newcomers until it has been handed out.

use std::{cmp::Reverse, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Constraints, Item, Line, Place, Product, Quantity,
    allocation::Allocator,
    is_default,
    tally::{add_at, quantity_at, total},
};

const HOUR: u64 = 3600;

/// Names a queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    /// Its lines never had the stock. Otherwise they lost it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_backorder: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Constraints,
}

impl Line {
    /// The part of `short` that is filled as stock comes.
    pub fn waiting(&self) -> Quantity {
        self.lost + self.backordered
    }

    /// Callers may work out a shelf life for each order, to the second. One of more than an hour is
    /// rounded up to whole hours here, or each line would have a queue to itself.
    fn queue(&self, is_backorder: bool) -> Queue {
        let rounded = |life: Duration| match life.as_secs() + u64::from(life.subsec_nanos() > 0) {
            seconds @ ..HOUR => Duration::from_secs(seconds),
            seconds => Duration::from_secs(seconds.next_multiple_of(HOUR)),
        };
        let min_shelf_life = self.constraints.min_shelf_life.map(rounded);
        Queue {
            is_backorder,
            constraints: Constraints { min_shelf_life, ..self.constraints.clone() },
        }
    }

    /// The queues that it stands in, each with how much it waits for there.
    pub fn queues(&self) -> impl Iterator<Item = (Queue, Quantity)> {
        let both = [(false, self.lost), (true, self.backordered)].into_iter();
        both.filter(|(_, waiting)| waiting.is_positive())
            .map(|(is_backorder, waiting)| (self.queue(is_backorder), waiting))
    }

    /// Waits for `quantity` more of what it is short, or for less if that is negative.
    pub(crate) fn wait(&mut self, item: &mut Item, is_backorder: bool, quantity: Quantity) {
        if quantity.is_zero() {
            return;
        }
        if is_backorder && !item.has_backorders() {
            item.shelved_safety_stock = item.safety_stock.min(item.totals().counts.free());
        }
        *if is_backorder { &mut self.backordered } else { &mut self.lost } += quantity;
        add_at(&mut item.queues, &self.queue(is_backorder), quantity);
    }

    /// Waits for no more than `most`. What it lost is given up first, so that it can be confirmed.
    pub(crate) fn wait_at_most(&mut self, item: &mut Item, most: Quantity) {
        let mut excess = self.waiting() - most;
        self.wait(item, false, -self.lost.supply(&mut excess));
        self.wait(item, true, -self.backordered.supply(&mut excess));
    }

    /// Changes its constraints, and with them its queues.
    pub(crate) fn constrain(&mut self, item: &mut Item, constraints: Constraints) {
        self.queues().for_each(|(queue, waiting)| add_at(&mut item.queues, &queue, -waiting));
        self.constraints = constraints;
        self.queues().for_each(|(queue, waiting)| add_at(&mut item.queues, &queue, waiting));
    }
}

impl Item {
    pub(crate) fn has_backorders(&self) -> bool {
        self.queues.last().is_some_and(|(queue, _)| queue.is_backorder)
    }

    /// The free stock that is not kept for displaced holders. Safety stock keeps out new claims only.
    pub(crate) fn spare(&self) -> Quantity {
        let totals = self.totals();
        totals.counts.free() - totals.displaced
    }

    /// The most that `queue` may have of `spare`. A backorder was promised what arrives, and not the
    /// safety stock that was on the shelf.
    pub(crate) fn share_of(&self, spare: Quantity, queue: &Queue) -> Quantity {
        let kept = self.shelved_safety_stock.min(self.safety_stock);
        if queue.is_backorder { spare - kept } else { spare }
    }

    pub(crate) fn can_serve(&self, queue: &Queue, allocator: Allocator) -> bool {
        let wanted = quantity_at(&self.queues, queue).min(self.share_of(self.spare(), queue));
        allocator.measure(self, &queue.constraints, wanted, &[]).is_positive()
    }

    /// Whether a newcomer could take stock that a waiting line could use, which must never be so.
    pub fn neglects_queues(&self, product: Option<&Product>) -> bool {
        let whole_units = product.is_some_and(Product::has_whole_units);
        let allocator = Allocator { now: self.update_time, whole_units };
        product.is_none_or(Product::is_on_sale)
            && self.owed.is_empty()
            && !self.owing(allocator).is_empty()
    }

    /// The free stock that its queues could use. The most particular are thought of first, so that
    /// as much as possible is kept for them all.
    pub(crate) fn owing(&self, allocator: Allocator) -> Vec<(Place, Quantity)> {
        let mut queues: Vec<_> = self.queues.iter().collect();
        queues.sort_by_key(|(Queue { constraints, .. }, _)| {
            (constraints.scope.breadth(), Reverse(constraints.min_shelf_life))
        });
        let (mut owed, mut spare) = (Vec::new(), self.spare());
        for (queue, waiting) in queues {
            let wanted = self.share_of(spare, queue).min(*waiting);
            if wanted.is_positive() {
                let chosen = allocator.find_beside(self, &queue.constraints, wanted, &owed);
                spare -= total(&chosen);
                for (place, quantity) in chosen {
                    add_at(&mut owed, &place, quantity);
                }
            }
        }
        owed
    }
}
