//! How a reservation looks to people: its heading, its lines, and their parts in each warehouse.

use stockade_api::v1::{Reservation, ReservationLine};

use crate::{
    output::{Tabular, grid, table},
    tables::{cells, time, words},
};

pub fn describe(reservation: Option<&Reservation>) -> String {
    let Some(reservation) = reservation else { return String::new() };
    let heading = table(std::slice::from_ref(reservation));
    format!("{heading}\n\n{}\n\n{}", lines(reservation), parts(reservation)).trim_end().to_owned()
}

fn lines(reservation: &Reservation) -> String {
    let rows = reservation.lines.iter().map(|line| {
        cells![
            line.line_id,
            line.sku_id,
            line.requested,
            line.reserved,
            line.committed,
            line.released,
            line.short,
            line.waiting,
            line.returned,
            time(line.expect_time),
            whereabouts(line)
        ]
    });
    let header = [
        "LINE",
        "SKU",
        "REQUESTED",
        "RESERVED",
        "COMMITTED",
        "RELEASED",
        "SHORT",
        "WAITING",
        "RETURNED",
        "EXPECTED",
        "RESERVED AT",
    ];
    grid(&header, rows)
}

/// Empty for a reservation in one warehouse, whose lines have no parts.
fn parts(reservation: &Reservation) -> String {
    let rows = reservation.lines.iter().flat_map(|line| {
        line.parts.iter().map(|part| {
            cells![
                line.line_id,
                line.sku_id,
                part.warehouse_id,
                part.reserved,
                part.committed,
                part.released,
                part.short,
                part.waiting,
                part.returned,
                time(part.expect_time)
            ]
        })
    });
    let header = [
        "LINE",
        "SKU",
        "WAREHOUSE",
        "RESERVED",
        "COMMITTED",
        "RELEASED",
        "SHORT",
        "WAITING",
        "RETURNED",
        "EXPECTED",
    ];
    grid(&header, rows)
}

fn whereabouts(line: &ReservationLine) -> String {
    let places = line.allocations.iter().map(|allocation| {
        let warehouse = if line.parts.is_empty() {
            String::new()
        } else {
            format!("{}/", allocation.warehouse_id)
        };
        let location =
            if allocation.location_id.is_empty() { "-" } else { &allocation.location_id };
        let batch = if allocation.batch_no.is_empty() { "" } else { " batch " };
        let picked = if allocation.picked { " picked" } else { "" };
        format!(
            "{warehouse}{location}{batch}{}: {}{picked}",
            allocation.batch_no, allocation.quantity
        )
    });
    let lost = line.pick_lost.iter().map(|quantity| format!("{quantity} to pick again"));
    places.chain(lost).collect::<Vec<_>>().join(", ")
}

impl Tabular for Reservation {
    const HEADER: &[&str] = &[
        "RESERVATION",
        "WAREHOUSE",
        "STATE",
        "VERSION",
        "LINES",
        "DOCUMENT",
        "CREATED",
        "EXPIRES",
        "POLICY",
        "PRIORITY",
    ];

    fn cells(&self) -> Vec<String> {
        // An answer that an earlier version stored has only `warehouse_id`.
        let warehouses = if self.warehouse_ids.is_empty() {
            self.warehouse_id.clone()
        } else {
            self.warehouse_ids.join(", ")
        };
        let waiting = self.lines.iter().filter(|line| !matches!(&*line.waiting, "" | "0"));
        let lines = match waiting.count() {
            0 => self.lines.len().to_string(),
            waiting => format!("{} ({waiting} waiting)", self.lines.len()),
        };
        cells![
            self.reservation_id,
            warehouses,
            words(self.state()),
            self.version,
            lines,
            self.biz_no,
            time(self.create_time),
            time(self.expire_time),
            words(self.policy()),
            self.priority
        ]
    }
}
