//! Brings one line of an amendment to its new quantity, constraints and warehouses. What it then lacks
//! is short, and is served afterwards.

use std::collections::BTreeSet;

use super::{RequestedLine, parts::Parts};
use crate::{
    Allocation, Item, Key, Line, Quantity, Reservation, ShortagePolicy, WarehouseId,
    allocation::Allocator,
    refusal::{check_total, refuse},
    sourcing::Share,
    tx::{Stop, Tx},
};

/// A line, with its parts in all warehouses.
pub(super) struct SplitLine<'a> {
    pub key: &'a Key,
    pub reservation: &'a mut Reservation,
    pub wanted: &'a RequestedLine,
    pub parts: Parts<'a>,
    /// The indexes of its parts, including those that the request is not to act on.
    pub all: Vec<usize>,
}

impl SplitLine<'_> {
    fn indexes(&self) -> Vec<usize> {
        let all = self.all.iter().copied();
        all.filter(|index| self.parts.has(&self.reservation.lines[*index])).collect()
    }

    fn sum(&self, of: impl Fn(&Line) -> Quantity) -> Quantity {
        self.indexes().into_iter().map(|index| of(&self.reservation.lines[index])).sum()
    }

    /// Refuses what no stock could make right.
    pub fn check(&self, tx: &Tx) -> Result<(), Stop> {
        let RequestedLine { line_id: id, sku_id, quantity, .. } = self.wanted;
        let mut all = self.all.iter().map(|index| &self.reservation.lines[*index]);
        // Were the answer to depend on the SKU, a caller could learn that by guessing.
        if !self.all.is_empty() && !all.clone().any(|part| part.is_shown_to(&tx.origin.warehouses))
        {
            refuse!(
                PermissionDenied,
                "this token may not use line_id {id} of reservation {}",
                self.key.id
            );
        }
        if let Some(other) = all.next().map(|part| &part.sku_id).filter(|sku| *sku != sku_id) {
            refuse!(
                InvalidField("lines.sku_id"),
                "line {id} of reservation {} is for SKU {other}: give SKU {sku_id} a new line_id",
                self.key.id
            );
        }
        let committed = self.sum(Line::committed);
        if *quantity < committed {
            refuse!(
                ExceedsReservation,
                "line {id} cannot go down to {quantity}: {committed} is committed"
            );
        }
        match *quantity - committed - self.sum(Line::outstanding) {
            growth if growth.is_positive() => self.wanted.check_product(tx)?,
            growth if growth.is_zero() => {}
            _ => tx.check_units(sku_id, *quantity)?,
        }
        Ok(check_total(sku_id, *quantity + self.sum(|part| part.released))?)
    }

    /// `warehouses` are the reservation's. Returns the parts that want stock which they did not before.
    pub fn retarget(
        &mut self,
        tx: &mut Tx,
        warehouses: &BTreeSet<WarehouseId>,
    ) -> Result<Vec<usize>, Stop> {
        let (mut homes, pin) = (self.homes(), self.wanted.warehouse_id.as_ref());
        if homes.is_empty() {
            homes.extend(warehouses.iter().cloned());
        }
        self.check_version(tx, pin.map_or(&homes, std::slice::from_ref))?;
        let growth = self.wanted.quantity - self.sum(Line::committed) - self.sum(Line::outstanding);
        let mut increased = Vec::new();
        if let Some(pin) = pin {
            let movable = (self.sum(Line::movable) + growth).max(Quantity::ZERO);
            increased = self.spread(tx, &[(pin.clone(), movable)])?;
        } else if growth.is_positive() || self.indexes().is_empty() {
            for (warehouse, quantity) in self.apportion(tx, &homes, growth)? {
                let index = self.part_in(&warehouse);
                self.reservation.lines[index].short += quantity;
                increased.extend(quantity.is_positive().then_some(index));
            }
        } else {
            tx.release_across(self.reservation, &self.indexes(), -growth)?;
        }
        increased.extend(self.constrain(tx)?);
        increased.sort_unstable();
        increased.dedup();
        if !increased.is_empty() {
            self.wanted.check_product(tx)?;
        }
        Ok(increased)
    }

    /// Arranges it as sourcing has planned, and returns the index of each share's part.
    pub fn follow<'s>(
        &mut self,
        tx: &mut Tx,
        shares: impl Iterator<Item = &'s Share> + Clone,
    ) -> Result<Vec<usize>, Stop> {
        self.check_version(tx, self.wanted.warehouse_id.as_slice())?;
        // Stock that it no longer accepts goes first, or the wrong stock might be kept.
        self.constrain(tx)?;
        let wanted = shares.clone().map(|share| (share.warehouse_id.clone(), share.quantity));
        self.spread(tx, &wanted.collect::<Vec<_>>())?;
        let mut placed = Vec::new();
        let is_backorder = self.reservation.policy == ShortagePolicy::Backorder;
        for share in shares {
            let index = self.part_in(&share.warehouse_id);
            let part = &mut self.reservation.lines[index];
            if part.waiting() > share.quantity - share.from_shelf {
                part.wait_at_most(
                    tx.edit(&part.item(&self.key.owner_id))?,
                    share.quantity - share.from_shelf,
                );
            }
            let waits_for_more = is_backorder && share.quantity - share.from_shelf > part.waiting();
            if share.from_shelf > part.unpicked() || waits_for_more {
                self.wanted.check_product(tx)?;
            }
            placed.push(index);
        }
        Ok(placed)
    }

    fn homes(&self) -> Vec<WarehouseId> {
        let parts = self.indexes().into_iter().map(|index| &self.reservation.lines[index]);
        let pinned = parts.clone().find(|part| part.is_pinned);
        let homes = pinned.into_iter().chain(parts.filter(|_| pinned.is_none()));
        homes.map(|part| part.warehouse_id.clone()).collect()
    }

    fn check_version(&self, tx: &Tx, homes: &[WarehouseId]) -> Result<(), Stop> {
        match (self.wanted.expected_version, homes) {
            (None, _) => Ok(()),
            (expected, [only]) => {
                tx.expect_item_version(&tx.item_key(only, &self.wanted.sku_id), expected)
            }
            _ => refuse!(
                InvalidField("lines.expected_version"),
                "line {} may be in several warehouses: give its warehouse_id with expected_version",
                self.wanted.line_id
            ),
        }
    }

    /// Its part in a warehouse, which starts empty if it has none there.
    fn part_in(&mut self, warehouse: &WarehouseId) -> usize {
        let lines = &mut self.reservation.lines;
        let found = self.all.iter().copied().find(|index| lines[*index].warehouse_id == *warehouse);
        let index = found.unwrap_or_else(|| {
            self.all.push(lines.len());
            lines.push(self.wanted.part(warehouse, Quantity::ZERO));
            lines.len() - 1
        });
        if std::mem::take(&mut lines[index].is_vacated) {
            lines[index].constraints = self.wanted.constraints.clone();
        }
        index
    }

    /// Shares `growth` among `homes`: all to the first that has all of it, and otherwise to each what it
    /// has. What is left is the first one's.
    fn apportion(
        &self,
        tx: &Tx,
        homes: &[WarehouseId],
        growth: Quantity,
    ) -> Result<Vec<(WarehouseId, Quantity)>, Stop> {
        let RequestedLine { sku_id, constraints, .. } = self.wanted;
        let allocator = Allocator { now: tx.moment.now, whole_units: tx.has_whole_units(sku_id)? };
        let mut offers = Vec::new();
        for home in homes {
            let offer = tx.get::<Item>(&tx.item_key(home, sku_id))?.map_or_default(|item| {
                allocator.measure(
                    item,
                    constraints,
                    growth.min(item.totals().available()),
                    &item.owed,
                )
            });
            if offer == growth {
                return Ok(vec![(home.clone(), growth)]);
            }
            offers.push((home.clone(), offer));
        }
        let mut left = growth;
        for (_, offer) in &mut offers {
            *offer = offer.supply(&mut left);
        }
        offers[0].1 += left;
        offers.retain(|(_, share)| share.is_positive());
        Ok(offers)
    }

    /// Makes what can move of it lie as `shares` say, and releases any more that it has than is wanted.
    /// Returns the parts that have grown.
    fn spread(
        &mut self,
        tx: &mut Tx,
        shares: &[(WarehouseId, Quantity)],
    ) -> Result<Vec<usize>, Stop> {
        let (before, mut grown) = (self.sum(Line::movable), Vec::new());
        let first = shares.iter().map(|(warehouse, _)| self.part_in(warehouse)).min();
        let mut released = (before - crate::tally::total(shares)).max(Quantity::ZERO);
        for index in self.indexes() {
            let part = &mut self.reservation.lines[index];
            let share = shares.iter().find(|(warehouse, _)| *warehouse == part.warehouse_id);
            let growth = share.map_or_default(|(_, share)| *share) - part.movable();
            part.is_pinned = self.wanted.warehouse_id.as_ref() == Some(&part.warehouse_id);
            if growth.is_positive() {
                part.short += growth;
                grown.push(index);
            } else {
                tx.release(part, -growth)?;
                part.released += growth;
            }
            let is_empty = !part.is_outstanding() && (part.committed() + part.returned()).is_zero();
            if is_empty && share.is_none() && first.is_some() {
                released += std::mem::take(&mut part.released);
                part.is_vacated = true;
            }
        }
        if let Some(index) = first.or(self.indexes().first().copied()) {
            self.reservation.lines[index].released += released;
        }
        let excess = self.sum(Line::committed) + self.sum(Line::outstanding) - self.wanted.quantity;
        tx.release_across(self.reservation, &self.indexes(), excess.max(Quantity::ZERO))?;
        Ok(grown)
    }

    /// Gives its parts the new constraints, and returns those that gave up stock for that.
    fn constrain(&mut self, tx: &mut Tx) -> Result<Vec<usize>, Stop> {
        let (RequestedLine { line_id, constraints, .. }, now) = (self.wanted, tx.moment.now);
        let mut losing = Vec::new();
        for index in self.indexes() {
            let part = &mut self.reservation.lines[index];
            if part.constraints == *constraints
                || part.allocations.is_empty() && part.waiting().is_zero()
            {
                part.constraints.clone_from(constraints);
                continue;
            }
            let item = tx.edit::<Item>(&part.item(&self.key.owner_id))?;
            for Allocation { place, quantity, picked, .. } in part.allocations.clone() {
                let accepted = if picked { &constraints.anywhere() } else { constraints };
                if item.position(&place).is_some_and(|position| accepted.accepts(position, now)) {
                    continue;
                }
                if picked {
                    refuse!(
                        ConstraintNotMet,
                        "line {line_id} has picked {quantity} at {place}, which it would not accept: release that first"
                    );
                }
                part.give_up(item, &place, picked, quantity);
                losing.push(index);
            }
            part.constrain(item, constraints.clone());
        }
        Ok(losing)
    }
}
