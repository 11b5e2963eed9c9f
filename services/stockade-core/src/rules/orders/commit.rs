//! `CommitReservation`: the goods have left.

use super::{
    Target,
    target::{line_index, outstanding},
};
use crate::{
    ChangeKind, Key, Line, LineId, Quantity, Reservation, Scope, SkuId,
    refusal::refuse,
    rules::{Portion, Rule, picking::Picker},
    tx::{INCONSISTENT, Stop, Tx},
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
                reservation.lines.iter().try_for_each(|line| check_picks(&key, line))?;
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
                    line.ship(item, &Scope::default(), line.reserved());
                }
            }
            Portion::Part(parts) => {
                let indexes =
                    parts.iter().map(|part| line_index(&key, &reservation, &part.line_id));
                let mut parts: Vec<_> =
                    indexes.collect::<Result<Vec<_>, _>>()?.into_iter().zip(parts).collect();
                tx.require_units(
                    parts
                        .iter()
                        .map(|(index, part)| (&reservation.lines[*index].sku_id, part.quantity)),
                )?;
                // Parts that name a position go first, lest the others use up what lies there.
                parts.sort_by_key(|(_, part)| part.scope.breadth());
                tx.put(key.clone(), reservation);
                for (index, part) in parts {
                    part.ship(tx, &key, index)?;
                }
                reservation = std::mem::take(tx.edit(&key)?);
            }
        }
        if self.release_remainder {
            tx.release_all(&mut reservation)?;
        }
        tx.put(key, reservation);
        Ok(())
    }
}

/// Refuses to guess what a line ships while its picked goods are not what the books have allocated.
fn check_picks(reservation: &Key, Line { line_id, pick_lost, .. }: &Line) -> Result<(), Stop> {
    if pick_lost.is_positive() {
        refuse!(
            PickLost,
            "{pick_lost} that line {line_id} of reservation {} had picked was locked or lost: pick it again, release it, or name the position that ships",
            reservation.id
        );
    }
    Ok(())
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
    fn ship(&self, tx: &mut Tx, holder: &Key, index: usize) -> Result<(), Stop> {
        let &Self { ref line_id, quantity, ref scope } = self;
        let reservation = tx.get::<Reservation>(holder)?.ok_or(INCONSISTENT)?;
        let line = &reservation.lines[index];
        let (item, reserved) =
            (&tx.item_key(&reservation.warehouse_id, &line.sku_id), line.reserved());
        if *scope == Scope::default() {
            check_picks(holder, line)?;
        }
        if quantity > reserved {
            refuse!(ExceedsReservation, "line {line_id} has {reserved} reserved, not {quantity}");
        }
        tx.check_units_of(&line.sku_id, quantity, reserved)?;
        let own = tx.edit_claims(item, holder, |item, reservation| {
            reservation.lines[index].pick(item, scope, quantity)
        })?;
        if own < quantity {
            Picker { item, holder, line: index }.take_over(tx, scope, quantity - own, quantity)?;
        }
        tx.edit_claims(item, holder, |item, reservation| {
            reservation.lines[index].ship(item, scope, quantity);
        })
    }
}
