//! A reservation's change as the outbox and the feed carry it. There is one for each step of every
//! order, so it is a bare list, which those who want only the other entries can tell by its first byte.

use serde::{Serialize, Serializer};
use stockade_core::{PartSummary, ReservationChange};

use super::FeedEntry;

/// A line of an outbox row.
#[derive(Serialize)]
#[serde(untagged)]
pub enum OutboxLine<'a> {
    Entry(&'a FeedEntry),
    Reservation(#[serde(serialize_with = "serialize")] &'a ReservationChange),
}

const SHORT: u8 = 1;
const WAITING: u8 = 2;
const UNCHANGED: u8 = 4;
const VACATED: u8 = 8;

fn serialize<S: Serializer>(change: &ReservationChange, serializer: S) -> Result<S::Ok, S::Error> {
    let ReservationChange { owner_id, reservation_id, version, biz_no, create_time, parts } =
        change;
    let parts = parts.iter().map(|part| {
        let flags = [
            (part.is_short, SHORT),
            (part.is_waiting, WAITING),
            (!part.is_changed, UNCHANGED),
            (part.is_vacated, VACATED),
        ];
        let flags: u8 = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum();
        (&part.warehouse_id, part.state, flags, &part.sku_ids)
    });
    (owner_id, reservation_id, version, biz_no, create_time, parts.collect::<Vec<_>>())
        .serialize(serializer)
}

pub fn is_reservation_entry(line: &str) -> bool {
    line.starts_with('[')
}

pub fn parse_reservation_entry(line: &str) -> serde_json::Result<ReservationChange> {
    let (owner_id, reservation_id, version, biz_no, create_time, parts): (_, _, _, _, _, Vec<_>) =
        serde_json::from_str(line)?;
    let part = |(warehouse_id, state, flags, sku_ids): (_, _, u8, _)| PartSummary {
        warehouse_id,
        sku_ids,
        state,
        is_short: flags & SHORT != 0,
        is_waiting: flags & WAITING != 0,
        is_changed: flags & UNCHANGED == 0,
        is_vacated: flags & VACATED != 0,
    };
    let parts = parts.into_iter().map(part).collect();
    Ok(ReservationChange { owner_id, reservation_id, version, biz_no, create_time, parts })
}
