//! What the feed says of one version of a reservation.

use crate::{
    Label, Line, OwnerId, Reservation, ReservationId, ReservationState, SkuId, Time, Version,
    WarehouseId,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReservationChange {
    pub owner_id: OwnerId,
    pub reservation_id: ReservationId,
    pub version: Version,
    pub biz_no: Label,
    pub create_time: Time,
    /// By warehouse, so that each watcher can be told of those that it may see.
    pub parts: Vec<PartSummary>,
}

/// How a reservation stands in one warehouse.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct PartSummary {
    pub warehouse_id: WarehouseId,
    pub sku_ids: Vec<SkuId>,
    pub state: ReservationState,
    pub is_short: bool,
    pub is_waiting: bool,
    /// This version has changed what is shown of it.
    pub is_changed: bool,
    /// This version has moved all of it to other warehouses.
    pub is_vacated: bool,
}

impl ReservationChange {
    /// About how much memory it takes.
    pub fn rough_bytes(&self) -> usize {
        150 + self.parts.iter().map(|part| 60 + 30 * part.sku_ids.len()).sum::<usize>()
    }
}

impl Reservation {
    /// `is_changed` says whether the line at an index has changed.
    pub(crate) fn summaries(&self, is_changed: impl Fn(usize) -> bool) -> Vec<PartSummary> {
        let lines = self.lines.iter().enumerate().map(|(index, line)| (line, is_changed(index)));
        let mut lines: Vec<(&Line, _)> =
            lines.filter(|(line, is_changed)| *is_changed || !line.is_vacated).collect();
        lines.sort_by_key(|(line, _)| &line.warehouse_id);
        let parts = lines.chunk_by(|(a, _), (b, _)| a.warehouse_id == b.warehouse_id);
        let summary = |part: &[(&Line, bool)]| {
            let lines = || part.iter().map(|(line, _)| *line);
            PartSummary {
                warehouse_id: part[0].0.warehouse_id.clone(),
                sku_ids: lines().map(|line| line.sku_id.clone()).collect(),
                state: self.state_of(lines()),
                is_short: lines().any(|line| line.short.is_positive()),
                is_waiting: lines().any(|line| line.waiting().is_positive()),
                is_changed: part.iter().any(|(_, is_changed)| *is_changed),
                is_vacated: lines().all(|line| line.is_vacated),
            }
        };
        parts.map(summary).collect()
    }
}
