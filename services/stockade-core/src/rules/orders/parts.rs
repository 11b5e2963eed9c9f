//! The parts of a reservation that a request means, and that its caller may touch.

use foldhash::HashMap;

use crate::{
    Grant, Key, Line, LineId, Reservation, WarehouseId,
    refusal::refuse,
    tx::{Stop, Tx},
};

impl Reservation {
    /// The indexes of each line's parts, in every warehouse that it has been in.
    pub(crate) fn parts_by_line(&self) -> HashMap<LineId, Vec<usize>> {
        let mut parts = HashMap::<_, Vec<_>>::default();
        for (index, line) in self.lines.iter().enumerate() {
            parts.entry(line.line_id.clone()).or_default().push(index);
        }
        parts
    }
}

/// Selects the lines of a reservation that a request acts on. To its rule, there are no others.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    granted: &'a Grant<WarehouseId>,
    only: Option<&'a WarehouseId>,
}

impl<'a> Parts<'a> {
    pub fn of(tx: &Tx<'a>, only: Option<&'a WarehouseId>) -> Self {
        Self { granted: &tx.origin.warehouses, only }
    }

    pub fn has(self, line: &Line) -> bool {
        line.is_shown_to(self.granted) && self.only.is_none_or(|only| *only == line.warehouse_id)
    }

    /// The items of which they have something reserved or short.
    pub fn outstanding(self, key: &Key, reservation: &Reservation) -> Vec<Key> {
        let lines = reservation.lines.iter().filter(|line| self.has(line) && line.is_outstanding());
        lines.map(|line| line.item(&key.owner_id)).collect()
    }

    /// For finding them by their lines' ids, for as long as no line is added.
    pub fn by_line(self, key: &'a Key, reservation: &Reservation) -> PartsByLine<'a> {
        let mut indexes = reservation.parts_by_line();
        for parts in indexes.values_mut() {
            parts.retain(|index| self.has(&reservation.lines[*index]));
        }
        PartsByLine { key, only: self.only, indexes }
    }

    /// Refuses to change what all parts share, such as the deadline, for a caller who lacks one.
    pub fn check_whole(self, key: &Key, reservation: &Reservation) -> Result<(), Stop> {
        if reservation.lines.iter().any(|line| line.is_outstanding() && !self.has(line)) {
            refuse!(
                PermissionDenied,
                "this would change all of reservation {}, and this token may not touch all of it",
                key.id
            );
        }
        Ok(())
    }
}

pub struct PartsByLine<'a> {
    key: &'a Key,
    only: Option<&'a WarehouseId>,
    indexes: HashMap<LineId, Vec<usize>>,
}

impl PartsByLine<'_> {
    /// The indexes of a line's parts, of which there is at least one.
    pub fn all(&self, id: &LineId) -> Result<&[usize], Stop> {
        let Some(parts) = self.indexes.get(id).filter(|parts| !parts.is_empty()) else {
            let there = self.only.map_or_default(|only| format!(" in warehouse {only}"));
            refuse!(LineNotFound, "reservation {} has no line {id}{there}", self.key.id);
        };
        Ok(parts)
    }

    /// The one part of a line that `fits`, or its first if none does. It refuses to guess between several.
    pub fn one(
        &self,
        reservation: &Reservation,
        id: &LineId,
        fits: impl Fn(&Line) -> bool,
    ) -> Result<usize, Stop> {
        let parts = self.all(id)?;
        let mut fitting = parts.iter().filter(|index| fits(&reservation.lines[**index]));
        match (fitting.next(), fitting.next()) {
            (Some(a), Some(b)) => refuse!(
                InvalidField("warehouse_id"),
                "line {id} of reservation {} has such goods in warehouses {} and {}: give warehouse_id to say which",
                self.key.id,
                reservation.lines[*a].warehouse_id,
                reservation.lines[*b].warehouse_id
            ),
            (only, _) => Ok(*only.unwrap_or(&parts[0])),
        }
    }
}
