//! `AmendReservation`: changes, adds or moves lines, and tries again for what is short.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{
    RequestedLine, Target,
    losses::Losses,
    parts::Parts,
    rearrange::SplitLine,
    serve::{Planned, Take, outdated, serve},
};
use crate::{
    ChangeKind, Grant, Key, Line, Need, Quantity, Reservation, ShortagePolicy, WarehouseId, limits,
    refusal::refuse,
    rules::Rule,
    sourcing::Sourcing,
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Amend {
    pub target: Target,
    /// Each quantity is the line's target for committed + reserved + short.
    pub lines: Vec<RequestedLine>,
    pub sourcing: Option<Box<Sourcing>>,
    pub policy: Option<ShortagePolicy>,
    pub priority: Option<i32>,
}

impl Rule for Amend {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Amend);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (parts, granted) = (self.target.parts(tx), &tx.origin.warehouses);
        let (key, mut reservation) =
            self.target.open(tx, |key, found| self.items(parts, key, found))?;
        let stored =
            tx.before(&key)?.and_then(|record| record.reservation()).ok_or(INCONSISTENT)?;
        let wanted = self.wanted(stored, granted);
        let short = reservation.lines_in(granted).filter(|line| line.short.is_positive());
        let skus = short.map(|line| &line.sku_id).chain(wanted.iter().map(|line| &line.sku_id));
        tx.require(skus.map(|sku| Need::Vacancy(Key::product(&key.owner_id, sku))))?;
        self.change_terms(tx, parts, &key, &mut reservation)?;
        let losses = Losses::of(&reservation, parts);
        let (mut indexes, warehouses) = (reservation.parts_by_line(), warehouses(parts, stored));
        let mut shares =
            self.sourcing.as_ref().map_or_default(|sourcing| sourcing.plan.shares_by_line());
        if let Some(Sourcing { plan, .. }) = self.sourcing.as_deref() {
            for line in &wanted {
                let all = indexes.get(&line.line_id).cloned().unwrap_or_default();
                SplitLine { key: &key, reservation: &mut reservation, wanted: line, parts, all }
                    .check(tx)?;
            }
            tx.accept(plan)?;
            if plan.version != stored.version {
                return Err(outdated());
            }
        }
        let (mut takes, mut planned) = (Vec::new(), Vec::new());
        for line in &wanted {
            let all = indexes.entry(line.line_id.clone()).or_default().clone();
            let mut split =
                SplitLine { key: &key, reservation: &mut reservation, wanted: line, parts, all };
            let take = |index, planned| Take { line: index, need_time: line.need_time, planned };
            split.check(tx)?;
            if let Some(sourcing) = &self.sourcing {
                let shares = shares.remove(&line.line_id).unwrap_or_default();
                let placed = split.follow(tx, shares.iter().map(|(_, share)| *share))?;
                for ((turn, share), index) in shares.into_iter().zip(placed) {
                    let plan =
                        Planned { from_shelf: share.from_shelf, is_named: sourcing.names(line) };
                    planned.push((turn, take(index, Some(plan))));
                }
            } else {
                takes.extend(
                    split.retarget(tx, &warehouses)?.into_iter().map(|index| take(index, None)),
                );
            }
        }
        if indexes.len() > limits::LINES || reservation.lines.len() > limits::LINE_PARTS {
            refuse!(
                LimitExceeded,
                "reservation {} would have more than {} lines, or {} when each counts once for every warehouse that it has been in",
                key.id,
                limits::LINES,
                limits::LINE_PARTS
            );
        }
        if self.sourcing.is_some() {
            planned.sort_by_key(|(turn, _)| *turn);
            let takes: Vec<_> = planned.into_iter().map(|(_, take)| take).collect();
            serve(tx, (&key, &mut reservation), &takes, None)?;
        } else {
            self.serve_short(tx, parts, (&key, &mut reservation), takes)?;
        }
        losses.carry(tx, &mut reservation, parts)?;
        let named = wanted.iter().map(|line| &line.line_id).collect::<BTreeSet<_>>();
        let named = reservation
            .lines
            .iter()
            .filter(|line| parts.has(line) && named.contains(&line.line_id));
        tx.touch(&named.map(|line| line.item(&key.owner_id)).collect::<Vec<_>>())?;
        tx.put(key, reservation);
        Ok(())
    }
}

/// Those that a new line may go to, when the request names none.
fn warehouses(parts: Parts, reservation: &Reservation) -> BTreeSet<WarehouseId> {
    let lines = reservation.lines.iter().filter(|line| parts.has(line));
    lines.map(|line| line.warehouse_id.clone()).collect()
}

impl Amend {
    /// The items that it may take from or give to.
    fn items(&self, parts: Parts, key: &Key, reservation: &Reservation) -> Vec<Key> {
        let (mut items, owner) = (parts.outstanding(key, reservation), &key.owner_id);
        if let Some(sourcing) = &self.sourcing {
            let shares = sourcing.plan.shares.iter();
            items.extend(shares.map(|share| Key::item(owner, &share.warehouse_id, &share.sku_id)));
            return items;
        }
        let (indexes, warehouses) = (reservation.parts_by_line(), warehouses(parts, reservation));
        for RequestedLine { line_id, sku_id, warehouse_id, .. } in &self.lines {
            let own =
                indexes.get(line_id).into_iter().flatten().map(|index| &reservation.lines[*index]);
            let mut ids: Vec<_> =
                own.filter(|part| parts.has(part)).map(|part| &part.warehouse_id).collect();
            ids.extend(warehouse_id);
            if ids.is_empty() {
                ids.extend(&warehouses);
            }
            items.extend(ids.into_iter().map(|id| Key::item(owner, id, sku_id)));
        }
        items
    }

    /// The lines that it acts on, with the constraints that they keep. Sourcing acts on all that are
    /// open, and leaves those that were pinned where they are.
    pub(crate) fn wanted(
        &self,
        reservation: &Reservation,
        granted: &Grant<WarehouseId>,
    ) -> Vec<RequestedLine> {
        let (mut wanted, is_sourced) = (self.lines.clone(), self.sourcing.is_some());
        let mut places: HashMap<_, _> =
            self.lines.iter().map(|line| &line.line_id).zip(0..).collect();
        let open = reservation.lines_in(granted).filter(|part| is_sourced && part.is_outstanding());
        for Line { line_id, sku_id, .. } in open {
            places.entry(line_id).or_insert_with(|| {
                let (line_id, sku_id) = (line_id.clone(), sku_id.clone());
                wanted.push(RequestedLine { line_id, sku_id, ..RequestedLine::default() });
                wanted.len() - 1
            });
        }
        for part in reservation.lines_in(granted) {
            let Some(&place) = places.get(&part.line_id) else { continue };
            let line = &mut wanted[place];
            line.constraints = line.constraints.over(&part.constraints);
            if is_sourced && part.is_pinned {
                line.warehouse_id.get_or_insert_with(|| part.warehouse_id.clone());
            }
            if place >= self.lines.len() {
                line.quantity += part.committed() + part.outstanding();
            }
        }
        wanted
    }

    fn change_terms(
        &self,
        tx: &mut Tx,
        parts: Parts,
        key: &Key,
        reservation: &mut Reservation,
    ) -> Result<(), Stop> {
        let policy = self.policy.unwrap_or(reservation.policy);
        let priority = self.priority.unwrap_or(reservation.priority);
        if (policy, priority) != (reservation.policy, reservation.priority) {
            parts.check_whole(key, reservation)?;
            (reservation.policy, reservation.priority) = (policy, priority);
            tx.touch(&reservation.outstanding_items(&key.owner_id))?;
        }
        Ok(())
    }

    /// Only an increase needs stock. What was short before takes what is left, unless the request
    /// states a policy that allows no shortage.
    fn serve_short(
        &self,
        tx: &mut Tx,
        parts: Parts,
        (key, reservation): (&Key, &mut Reservation),
        mut increased: Vec<Take>,
    ) -> Result<(), Stop> {
        let need_times: HashMap<_, _> =
            self.lines.iter().map(|line| (&line.line_id, line.need_time)).collect();
        let taken: BTreeSet<_> = increased.iter().map(|take| take.line).collect();
        let mut still_short = Vec::new();
        for (index, line) in reservation.lines.iter().enumerate() {
            if parts.has(line)
                && line.short - line.waiting() > Quantity::ZERO
                && !taken.contains(&index)
            {
                let need_time = need_times.get(&line.line_id).copied().flatten();
                still_short.push(Take { line: index, need_time, planned: None });
            }
        }
        if self.policy.is_some_and(|policy| !policy.allows_shortage()) {
            increased.append(&mut still_short);
        }
        Take::sort(&mut increased, reservation);
        Take::sort(&mut still_short, reservation);
        serve(tx, (key, reservation), &increased, None)?.refuse_under(reservation.policy)?;
        serve(tx, (key, reservation), &still_short, None).map(drop)
    }
}
