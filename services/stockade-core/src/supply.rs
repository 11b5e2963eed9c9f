//! Supply that has not arrived: how much an item can promise, and for when.

use crate::{Item, Quantity, Time, tally::add_at};

impl Item {
    /// Expects a signed quantity more from an inbound.
    pub(crate) fn expect_inbound(&mut self, quantity: Quantity, time: Time) {
        self.incoming += quantity;
        add_at(&mut self.expected, &time, quantity);
    }

    /// Expects a signed quantity more from a transfer.
    pub(crate) fn expect_transfer(&mut self, quantity: Quantity, time: Option<Time>) {
        self.in_transit += quantity;
        if let Some(time) = time {
            add_at(&mut self.expected, &time, quantity);
        }
    }

    /// Supply that is overdue has no date that anyone should be told.
    fn dated_supply(&self, now: Time) -> &[(Time, Quantity)] {
        &self.expected[self.expected.partition_point(|(time, _)| *time <= now)..]
    }

    pub fn next_supply_time(&self, now: Time) -> Option<Time> {
        self.dated_supply(now).first().map(|(time, _)| *time)
    }

    /// How much more it can put on backorder. With a `need_time`, that must also be expected by then,
    /// after all that is waiting but for what is `behind` the new line.
    pub(crate) fn backorder_room(
        &self,
        need_time: Option<Time>,
        behind: Quantity,
        now: Time,
    ) -> Quantity {
        let totals = self.totals();
        let promised = totals.waiting - totals.owed;
        let mut room = totals.incoming + totals.in_transit + totals.backorder_limit - promised;
        if let Some(need_time) = need_time {
            let in_time = self.dated_supply(now).iter().filter(|(time, _)| *time <= need_time);
            let in_time: Quantity = in_time.map(|(_, quantity)| *quantity).sum();
            room = room.min(in_time - (promised - behind).max(Quantity::ZERO));
        }
        room.max(Quantity::ZERO)
    }

    /// When all that is waiting will have been filled, but for what is `behind`.
    pub(crate) fn expect_time(&self, behind: Quantity, now: Time) -> Option<Time> {
        let totals = self.totals();
        let mut left = totals.waiting - behind;
        let mut supplies = [(now, totals.owed)].into_iter().chain(self.dated_supply(now).to_vec());
        supplies.find_map(|(time, quantity)| {
            left -= quantity;
            (!left.is_positive()).then_some(time)
        })
    }
}
