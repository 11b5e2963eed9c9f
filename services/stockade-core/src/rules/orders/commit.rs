//! `CommitReservation`: the goods have left.

use super::{
    Target,
    target::{line_index, outstanding},
};
use crate::{
    ChangeKind, Item, Key, Line, LineId, Quantity, Reservation, Scope, SkuId,
    allocation::total,
    refusal::refuse,
    rules::{Portion, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Commit {
    pub target: Target,
    pub lines: Portion<Vec<CommitLine>>,
    pub release_remainder: bool,
}

#[derive(Clone, Debug)]
pub struct CommitLine {
    pub line_id: LineId,
    pub quantity: Quantity,
    /// Where the picker took it from.
    pub scope: Scope,
}

impl Rule for Commit {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Commit);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, mut reservation) = self.target.open(tx, |reservation| self.skus(reservation))?;
        let warehouse = reservation.warehouse_id.clone();
        if reservation.expire_time.take().is_some() {
            tx.touch(&warehouse, reservation.outstanding_skus())?;
        }
        match &self.lines {
            Portion::All => {
                let short = reservation.lines.iter().find(|line| line.short.is_positive());
                if let Some(Line { line_id, short, .. }) = short.filter(|_| !self.release_remainder)
                {
                    refuse!(
                        ReservationShort,
                        "line {line_id} of reservation {} is {short} short: commit by line, or set release_remainder",
                        key.id
                    );
                }
                for line in reservation.lines.iter_mut().filter(|line| !line.allocations.is_empty())
                {
                    let item = tx.edit(&tx.item_key(&warehouse, &line.sku_id))?;
                    for allocation in line.allocations.clone() {
                        line.ship(item, &allocation.place, allocation.quantity);
                    }
                }
            }
            Portion::Part(parts) => {
                // Parts that name a position go first, lest the others use up what lies there.
                let mut parts: Vec<_> = parts.iter().collect();
                parts.sort_by_key(|part| part.scope.breadth());
                for part in parts {
                    let index = line_index(&key, &reservation, &part.line_id)?;
                    let line = &mut reservation.lines[index];
                    part.ship(tx, &tx.item_key(&warehouse, &line.sku_id), line)?;
                }
            }
        }
        if self.release_remainder {
            tx.release_all(&mut reservation)?;
        }
        tx.put(key, reservation);
        Ok(())
    }
}

impl Commit {
    fn skus(&self, reservation: &Reservation) -> Vec<SkuId> {
        match &self.lines {
            Portion::Part(parts)
                if !self.release_remainder && reservation.expire_time.is_none() =>
            {
                let is_named = |line: &&Line| parts.iter().any(|part| part.line_id == line.line_id);
                reservation.lines.iter().filter(is_named).map(|line| line.sku_id.clone()).collect()
            }
            _ => outstanding(reservation),
        }
    }
}

impl CommitLine {
    fn ship(&self, tx: &mut Tx, key: &Key, line: &mut Line) -> Result<(), Stop> {
        let Self { line_id, quantity, scope } = self;
        let reserved = line.reserved();
        if *quantity > reserved {
            refuse!(ExceedsReservation, "line {line_id} has {reserved} reserved, not {quantity}");
        }
        let item = tx.edit::<Item>(key)?;
        let mut left = *quantity;
        for allocation in line.allocations.clone().iter().filter(|a| scope.matches(&a.place)) {
            line.ship(item, &allocation.place, allocation.quantity.supply(&mut left));
        }
        if left.is_zero() {
            return Ok(());
        }
        // The rest was free stock where the picker says, and the allocation follows it there.
        let chosen = item.choose(left, |p| {
            if scope.matches(&p.place) { p.counts.free() } else { Quantity::ZERO }
        });
        line.let_go(item, total(&chosen));
        for (place, part) in &chosen {
            line.hold(item, place, *part);
            line.ship(item, place, *part);
        }
        tx.check_covered(line_id.clone(), key, *quantity, *quantity - left + total(&chosen))
    }
}
