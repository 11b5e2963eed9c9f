//! Reservations as callers see them: with only the parts in their warehouses, and each line whole.

use foldhash::HashMap;
use stockade_api::v1 as pb;
use stockade_core::{
    Allocation, Freed, Grant, Key, Line, Quantity, Reservation, ReservationChange,
    ReservationState, ShortagePolicy, Time, WarehouseId,
};

use super::messages::{allocation, timestamp, unless_zero};

/// A line's part in one warehouse, and when what it waits for is expected.
type Part<'a> = (&'a Line, Option<Time>);

fn state(state: ReservationState) -> i32 {
    match state {
        ReservationState::Active => pb::ReservationState::Active,
        ReservationState::Committed => pb::ReservationState::Committed,
        ReservationState::Released => pb::ReservationState::Released,
        ReservationState::Expired => pb::ReservationState::Expired,
    }
    .into()
}

fn policy(policy: ShortagePolicy) -> i32 {
    use pb::reservation::ShortagePolicy as Shown;
    match policy {
        ShortagePolicy::AllOrNothing => Shown::AllOrNothing,
        ShortagePolicy::WholeLines => Shown::WholeLines,
        ShortagePolicy::AsAvailable => Shown::AsAvailable,
        ShortagePolicy::Backorder => Shown::Backorder,
    }
    .into()
}

fn part(&(line, expect_time): &Part) -> pb::LinePart {
    pb::LinePart {
        warehouse_id: (&line.warehouse_id).into(),
        reserved: line.reserved().into(),
        committed: line.committed().into(),
        released: line.released.into(),
        short: line.short.into(),
        waiting: line.waiting().into(),
        returned: line.returned().into(),
        expect_time: expect_time.map(timestamp),
    }
}

fn line(parts: &[Part], shows_parts: bool) -> pb::ReservationLine {
    let sum = |of: fn(&Line) -> Quantity| parts.iter().map(|(line, _)| of(line)).sum::<Quantity>();
    let listed = |of: fn(&Line) -> &[Allocation]| {
        let all = parts
            .iter()
            .flat_map(|(line, _)| of(line).iter().map(|held| allocation(&line.warehouse_id, held)));
        all.collect()
    };
    // A part that has no date leaves the line without one.
    let waiting = parts.iter().filter(|(line, _)| line.waiting().is_positive());
    let expect_time = waiting.map(|(_, time)| *time).max_by_key(|time| (time.is_none(), *time));
    let (first, _) = parts[0];
    pb::ReservationLine {
        line_id: (&first.line_id).into(),
        sku_id: (&first.sku_id).into(),
        requested: sum(Line::requested).into(),
        reserved: sum(Line::reserved).into(),
        committed: sum(Line::committed).into(),
        released: sum(|line| line.released).into(),
        short: sum(|line| line.short).into(),
        waiting: sum(Line::waiting).into(),
        returned: sum(Line::returned).into(),
        pick_lost: unless_zero(sum(|line| line.pick_lost)),
        allocations: listed(|line| &line.allocations),
        committed_from: listed(|line| &line.committed_from),
        expect_time: expect_time.flatten().map(timestamp),
        parts: if shows_parts { parts.iter().map(part).collect() } else { Vec::new() },
    }
}

/// `expect_times` has one for each of its lines, or is empty.
pub fn reservation(
    key: &Key,
    reservation: &Reservation,
    granted: &Grant<WarehouseId>,
    expect_times: &[Option<Time>],
) -> pb::Reservation {
    let all = reservation.lines.iter().enumerate();
    let seen = all.filter(|(_, line)| line.is_shown_to(granted));
    let mut parts: Vec<Part> =
        seen.map(|(index, line)| (line, expect_times.get(index).copied().flatten())).collect();
    let mut warehouses: Vec<_> = parts.iter().map(|(line, _)| &line.warehouse_id).collect();
    warehouses.sort_unstable();
    warehouses.dedup();
    if reservation.only_warehouse().is_none() {
        // Lines stay in the order in which they were asked for, wherever they have moved since.
        let ids = reservation.lines.iter().map(|line| &line.line_id);
        let places: HashMap<_, _> = ids.enumerate().rev().map(|(place, id)| (id, place)).collect();
        parts.sort_by_key(|(line, _)| (places[&line.line_id], &line.warehouse_id));
    }
    let lines = parts.chunk_by(|(a, _), (b, _)| a.line_id == b.line_id);
    let shown_state = reservation.state_of(parts.iter().map(|(line, _)| *line));
    pb::Reservation {
        reservation_id: key.id.as_str().into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: if let [only] = warehouses[..] { only.into() } else { String::new() },
        biz_no: (&reservation.biz_no).into(),
        state: state(shown_state),
        version: reservation.version,
        expire_time: reservation
            .expire_time
            .filter(|_| shown_state == reservation.state)
            .map(timestamp),
        create_time: Some(timestamp(reservation.create_time)),
        lines: lines.map(|parts| line(parts, warehouses.len() > 1)).collect(),
        warehouse_ids: warehouses.iter().copied().map(Into::into).collect(),
        policy: policy(reservation.policy),
        priority: reservation.priority,
    }
}

pub(super) fn freed(Freed { line_id, sku_id, warehouse_id, quantity }: &Freed) -> pb::FreedLine {
    pb::FreedLine {
        line_id: line_id.into(),
        sku_id: sku_id.into(),
        warehouse_id: warehouse_id.into(),
        quantity: (*quantity).into(),
    }
}

pub fn change(change: &ReservationChange, granted: &Grant<WarehouseId>) -> pb::ReservationChange {
    let parts = || change.parts.iter().filter(|part| granted.allows(&part.warehouse_id));
    let states = parts().map(|part| part.state);
    pb::ReservationChange {
        reservation_id: (&change.reservation_id).into(),
        owner_id: (&change.owner_id).into(),
        version: change.version,
        state: state(states.fold(ReservationState::Released, ReservationState::with)),
        biz_no: (&change.biz_no).into(),
        short: parts().any(|part| part.is_short),
        waiting: parts().any(|part| part.is_waiting),
        warehouse_ids: parts()
            .filter(|part| !part.is_vacated)
            .map(|part| (&part.warehouse_id).into())
            .collect(),
        create_time: Some(timestamp(change.create_time)),
    }
}
