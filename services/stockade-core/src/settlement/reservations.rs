//! Settles the reservations that a request has edited: their versions, their entries in the feed, and
//! the links between them and the items' changes.

use crate::{
    ChangeKind, Key, Kind, Line, Record, Reservation, ReservationChange, ReservationId, trail,
    tx::{Stop, Tx},
};

impl Tx<'_> {
    /// Raises the version of each edited reservation. Says which of them each item's change names, and
    /// what the feed is to say of each.
    pub(super) fn settle_reservations(
        &mut self,
        items: &[Key],
    ) -> Result<(Vec<Vec<ReservationId>>, Vec<ReservationChange>), Stop> {
        let (mut named, mut changes) = (vec![Vec::new(); items.len()], Vec::new());
        let versions = items.iter().map(|key| self.item_version(key));
        let versions = versions.collect::<Result<Vec<_>, _>>()?;
        let (origin, now) = (self.origin, self.moment.now);
        for key in self.edited(Kind::Reservation) {
            let before = self.before(&key)?.and_then(Record::reservation);
            let (is_subject, id) = (self.subject.as_ref() == Some(&key), key.reservation_id());
            let after = self.edit::<Reservation>(&key)?;
            // An evicted holder that got the same stock back has not changed.
            if !is_subject && before == Some(after) {
                self.reply.affected.remove(&id);
                self.edits.remove(&key);
                continue;
            }
            let terms = |of: &Reservation| (of.precedence(false), of.expire_time, of.policy);
            let has_new_terms = before.is_none_or(|before| terms(before) != terms(after));
            let is_idle_step = before == Some(after);
            after.version += 1;
            after.tidy();
            let is_changed = |index: usize| {
                let line = &after.lines[index];
                before.and_then(|before| before.lines.get(index)) != Some(line)
                    || has_new_terms && line.is_outstanding()
                    || is_idle_step && line.is_shown_to(&origin.warehouses)
            };
            changes.push(ReservationChange {
                owner_id: key.owner_id.clone(),
                reservation_id: id.clone(),
                version: after.version,
                biz_no: after.biz_no.clone(),
                create_time: now,
                parts: after.summaries(is_changed),
            });
            let item_of = |line: &Line| {
                let item = (&line.warehouse_id, &line.sku_id);
                items.binary_search_by(|key| (&key.warehouse_id, &key.sku_id).cmp(&item)).ok()
            };
            let lines = after.lines.iter().enumerate();
            let lines = lines.filter_map(|(index, line)| {
                Some((item_of(line)?, index, is_subject && !line.is_vacated || is_changed(index)))
            });
            let mut lines: Vec<_> = lines.collect();
            lines.sort_unstable();
            let keeps_trails = before.is_none_or(Reservation::has_trails);
            for on_item in lines.chunk_by(|(a, ..), (b, ..)| a == b) {
                let (at, first_line, _) = on_item[0];
                if on_item.iter().any(|(.., is_named)| *is_named) {
                    named[at].push(id.clone());
                    if keeps_trails {
                        trail::extend(
                            &mut after.lines[first_line].trail,
                            after.version,
                            versions[at] + 1,
                        );
                    }
                }
            }
        }
        if let Some(subject) =
            self.subject.as_ref().filter(|_| self.kind.is_some_and(ChangeKind::ships))
        {
            for ids in &mut named {
                ids.sort_by_key(|id| id.0 != subject.id);
            }
        }
        Ok((named, changes))
    }
}
