//! `CommitReservation`: the goods have left.

use foldhash::HashSet;

use super::{
    Target,
    parts::{Parts, PartsByLine},
};
use crate::{
    ChangeKind, Key, Line, LineId, Quantity, Reservation, Scope,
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
        let parts = self.target.parts(tx);
        let (key, mut reservation) =
            self.target.open(tx, |key, found| self.items(parts, key, found))?;
        if reservation.expire_time.take().is_some() {
            let shipping = self.items(parts, &key, &reservation);
            tx.acts_in = Some(shipping.into_iter().map(|item| item.warehouse_id).collect());
            tx.touch(&reservation.outstanding_items(&key.owner_id))?;
        }
        match &self.lines {
            Portion::All => {
                let mut meant = reservation.lines.iter().filter(|line| parts.has(line));
                meant.clone().try_for_each(|line| check_picks(&key, line))?;
                let short = meant.find(|line| line.short.is_positive());
                if let Some(Line { line_id, short, .. }) = short.filter(|_| !self.release_remainder)
                {
                    refuse!(
                        ReservationShort,
                        "line {line_id} of reservation {} is {short} short: commit by line, or set release_remainder",
                        key.id
                    );
                }
                for line in &mut reservation.lines {
                    if parts.has(line) && !line.allocations.is_empty() {
                        line.ship(
                            tx.edit(&line.item(&key.owner_id))?,
                            &Scope::default(),
                            line.reserved(),
                        );
                    }
                }
            }
            Portion::Part(lines) => {
                let (mut shipments, by_line) = (Vec::new(), parts.by_line(&key, &reservation));
                for line in lines {
                    shipments.extend(line.by_part(&by_line, &reservation)?);
                }
                let skus = shipments.iter().map(|(index, _)| &reservation.lines[*index].sku_id);
                tx.require_units(skus.zip(shipments.iter().map(|(_, line)| line.quantity)))?;
                // Those that name a position go first, lest the others use up what lies there.
                shipments.sort_by_key(|(_, line)| line.scope.breadth());
                tx.put(key.clone(), reservation);
                for (index, line) in shipments {
                    line.ship(tx, &key, index)?;
                }
                reservation = std::mem::take(tx.edit(&key)?);
            }
        }
        if self.release_remainder {
            tx.release_all(&mut reservation, |line| parts.has(line))?;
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
    fn items(&self, parts: Parts, key: &Key, reservation: &Reservation) -> Vec<Key> {
        match &self.lines {
            Portion::Part(lines)
                if !self.release_remainder && reservation.expire_time.is_none() =>
            {
                let ids: HashSet<_> = lines.iter().map(|line| &line.line_id).collect();
                let named = reservation
                    .lines
                    .iter()
                    .filter(|line| parts.has(line) && ids.contains(&line.line_id));
                named.map(|line| line.item(&key.owner_id)).collect()
            }
            _ => parts.outstanding(key, reservation),
        }
    }
}

impl CommitLine {
    /// What each part of its line ships. The books cannot tell which warehouse has sent some of a split
    /// line, so that has to follow from the position, unless it is all that the line holds.
    fn by_part(
        &self,
        parts: &PartsByLine,
        reservation: &Reservation,
    ) -> Result<Vec<(usize, Self)>, Stop> {
        let (id, lines) = (&self.line_id, &reservation.lines);
        let mut holding = parts.all(id)?.to_vec();
        if let [only] = holding[..] {
            return Ok(vec![(only, self.clone())]);
        }
        holding.retain(|index| !lines[*index].allocations.is_empty());
        let reserved: Quantity = holding.iter().map(|index| lines[*index].reserved()).sum();
        if self.quantity > reserved {
            refuse!(ExceedsReservation, "line {id} has {reserved} reserved, not {}", self.quantity);
        }
        if self.quantity == reserved && self.scope == Scope::default() {
            let whole =
                |index: usize| (index, Self { quantity: lines[index].reserved(), ..self.clone() });
            return Ok(holding.into_iter().map(whole).collect());
        }
        let holds_there = |line: &Line| line.held_in(&self.scope).is_positive();
        let is_anywhere = !holding.iter().any(|index| holds_there(&lines[*index]));
        let fits = |line: &Line| holds_there(line) || is_anywhere && !line.allocations.is_empty();
        Ok(vec![(parts.one(reservation, id, fits)?, self.clone())])
    }

    fn ship(&self, tx: &mut Tx, holder: &Key, index: usize) -> Result<(), Stop> {
        let &Self { ref line_id, quantity, ref scope } = self;
        let reservation = tx.get::<Reservation>(holder)?.ok_or(INCONSISTENT)?;
        let line = &reservation.lines[index];
        let (item, reserved) = (&line.item(&holder.owner_id), line.reserved());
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
