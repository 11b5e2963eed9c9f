//! `ReportShortPick`: a picker found a position empty.

use super::Target;
use crate::{
    ChangeKind, Item, Line, LineId, Lock, LockKind, Place, Text,
    refusal::refuse,
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct ShortPick {
    pub target: Target,
    pub line_id: LineId,
    pub place: Place,
}

impl Rule for ShortPick {
    const KIND: Option<ChangeKind> = Some(ChangeKind::ShortPick);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let Self { line_id, place, .. } = self;
        let (key, reservation) = self.target.open(tx, |_, _| Vec::new())?;
        let holds_there = |line: &Line| line.held_in(&place.into()).is_positive();
        let index = self.target.parts(tx).by_line(&key, &reservation).one(
            &reservation,
            line_id,
            holds_there,
        )?;
        let line = &reservation.lines[index];
        let (lock_id, now) = (tx.new_lock_id("short-pick"), tx.moment.now);
        tx.reason = Text::trusted("short pick");
        let reason = tx.reason.clone();
        let item = tx.edit::<Item>(&line.item(&key.owner_id))?;

        // A second picker who was sent to the same position gets the first one's lock.
        let reported = item
            .locks
            .iter()
            .position(|lock| lock.kind == LockKind::ShortPick && lock.scope.matches(place));
        if reported.is_none() && !holds_there(line) {
            refuse!(
                ExceedsReservation,
                "line {line_id} of reservation {} holds nothing at {place}",
                key.id
            );
        }
        let index = reported.unwrap_or_else(|| {
            let (kind, scope) = (LockKind::ShortPick, place.into());
            item.add_lock(Lock {
                lock_id,
                kind,
                reason,
                scope,
                create_time: now,
                ..Lock::default()
            })
        });
        item.lock_more(index, place, item.counts_at(place).unlocked());
        tx.reply.lock_id = item.locks[index].lock_id.clone();
        tx.put(key, reservation);
        Ok(())
    }
}
