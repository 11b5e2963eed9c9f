//! How the API's messages look to people.

use prost_types::Timestamp;
use stockade_api::v1::{
    CacheControls, Change, Discrepancy, Freshness, ItemRef, Lock, Outcome, Position, Repair, Stock,
    SyncEvent,
};

use crate::{output::Tabular, printable::printable, sheet::date};

/// A row of cells from anything that can be displayed.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use cells;

/// Where a display answer came from, as a sentence.
pub fn provenance(freshness: &Freshness) -> String {
    let Freshness { served_by, as_of_time, stale, fallback_reason, .. } = freshness;
    let why =
        if fallback_reason.is_empty() { String::new() } else { format!(" ({fallback_reason})") };
    let stale = if *stale { " It is stale." } else { "" };
    let (source, as_of) = (words(freshness.source()), time(*as_of_time));
    printable(&format!("Source: {source}{why}, served by {served_by}, as of {as_of}.{stale}"))
        .into_owned()
}

/// To the second, in UTC; empty if absent.
pub fn time(time: Option<Timestamp>) -> String {
    time.map_or_default(|time| date::format(date::from_wire(Timestamp { nanos: 0, ..time })))
}

/// `ShortPick` as `short pick`.
pub fn words(variant: impl std::fmt::Debug) -> String {
    let name = format!("{variant:?}").replace("Unspecified", "");
    let letters = name
        .chars()
        .flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()));
    letters.skip(1).collect()
}

pub fn item(item: Option<&ItemRef>) -> String {
    item.map_or_default(|item| format!("{}/{}/{}", item.owner_id, item.warehouse_id, item.sku_id))
}

/// What a write did, in a sentence.
pub fn outcome(outcome: Option<&Outcome>) -> String {
    let Some(Outcome { request_id, replayed, changes }) = outcome else { return String::new() };
    let versions: Vec<_> = changes
        .iter()
        .map(|change| {
            let item = if change.sku_id.is_empty() {
                "warehouse".into()
            } else {
                format!("{} in", change.sku_id)
            };
            format!("{item} {} to version {}", change.warehouse_id, change.version)
        })
        .collect();
    let effect = if changes.is_empty() {
        "changed no stock".to_owned()
    } else {
        format!("took {}", versions.join(", "))
    };
    let replay = if *replayed { " That was earlier; nothing was applied now." } else { "" };
    printable(&format!("Request {request_id} {effect}.{replay}")).into_owned()
}

/// The reservations that lost their stock to a write; empty if none did.
pub fn affected(ids: &[String], count: u32) -> String {
    if count == 0 {
        return String::new();
    }
    format!("Reservations that moved or went short ({count}): {}", printable(&ids.join(", ")))
}

pub fn controls(controls: &CacheControls) -> String {
    let bypassed = controls
        .bypass_items
        .iter()
        .map(|bypassed| format!("{} bypasses the caches", item(Some(bypassed))));
    let rules: Vec<_> = bypassed
        .chain(controls.pause_redis_writer.then(|| "the Redis writer is paused".to_owned()))
        .chain(
            controls
                .forbid_primary_loads
                .then(|| "display may not load from the primary".to_owned()),
        )
        .collect();
    if rules.is_empty() {
        return "No controls are in force.".to_owned();
    }
    format!("Until {}: {}.", time(controls.end_time), printable(&rules.join("; ")))
}

impl Tabular for Stock {
    const HEADER: &[&str] = &[
        "OWNER",
        "WAREHOUSE",
        "SKU",
        "VERSION",
        "ON HAND",
        "AVAILABLE",
        "RESERVED",
        "LOCKED",
        "BUFFERED",
        "IN TRANSIT",
        "INCOMING",
        "WAITING",
        "PROMISABLE",
    ];

    fn cells(&self) -> Vec<String> {
        cells![
            self.owner_id,
            self.warehouse_id,
            self.sku_id,
            self.version,
            self.on_hand,
            self.available,
            self.reserved,
            self.locked,
            self.buffered,
            self.in_transit,
            self.incoming,
            self.waiting,
            self.promisable
        ]
    }
}

impl Tabular for Position {
    const HEADER: &[&str] =
        &["LOCATION", "BATCH", "ON HAND", "AVAILABLE", "RESERVED", "LOCKED", "EXPIRES", "NOTE"];

    fn cells(&self) -> Vec<String> {
        let picked = self.picked.iter().map(|quantity| format!("{quantity} picked"));
        let to_put_away =
            self.not_for_sale.iter().map(|quantity| format!("{quantity} to put away"));
        cells![
            self.location_id,
            self.batch_no,
            self.on_hand,
            self.available,
            self.reserved,
            self.locked,
            time(self.expire_time),
            picked.chain(to_put_away).collect::<Vec<_>>().join(", ")
        ]
    }
}

impl Tabular for Change {
    const HEADER: &[&str] = &[
        "TIME",
        "WAREHOUSE",
        "SKU",
        "VERSION",
        "KIND",
        "ON HAND",
        "AVAILABLE",
        "RESERVED",
        "LOCKED",
        "INCOMING",
        "WAITING",
        "PROMISABLE",
        "DOCUMENT",
        "REQUEST",
        "REASON",
    ];

    fn cells(&self) -> Vec<String> {
        cells![
            time(self.create_time),
            self.warehouse_id,
            self.sku_id,
            self.version,
            words(self.kind()),
            self.on_hand,
            self.available,
            self.reserved,
            self.locked,
            self.incoming,
            self.waiting,
            self.promisable,
            self.biz_no,
            self.request_id,
            self.reason
        ]
    }
}

impl Tabular for Lock {
    const HEADER: &[&str] =
        &["SKU", "LOCK", "QUANTITY", "CAPTURES ALL", "LOCATION", "BATCH", "SINCE", "REASON"];

    fn cells(&self) -> Vec<String> {
        cells![
            self.sku_id,
            self.lock_id,
            self.quantity,
            if self.all { "yes" } else { "no" },
            self.location_id(),
            self.batch_no(),
            time(self.create_time),
            self.reason
        ]
    }
}

impl Tabular for SyncEvent {
    const HEADER: &[&str] =
        &["ITEM", "VERSION", "STATE", "SINCE", "ATTEMPTS", "NEXT ATTEMPT", "EVENT", "LAST ERROR"];

    fn cells(&self) -> Vec<String> {
        cells![
            item(self.item.as_ref()),
            self.version,
            words(self.state()),
            time(self.create_time),
            self.attempts,
            time(self.next_attempt_time),
            self.event_id,
            self.last_error
        ]
    }
}

impl Tabular for Repair {
    const HEADER: &[&str] = &["ID", "TIME", "ACTION", "ITEMS", "CALLER", "OPERATOR", "REASON"];

    fn cells(&self) -> Vec<String> {
        cells![
            self.repair_id,
            time(self.create_time),
            self.action,
            self.item_count,
            self.caller,
            self.operator_id,
            self.reason
        ]
    }
}

impl Tabular for Discrepancy {
    const HEADER: &[&str] = &["ITEM", "DISCREPANCY"];

    fn cells(&self) -> Vec<String> {
        cells![item(self.item.as_ref()), self.description]
    }
}
