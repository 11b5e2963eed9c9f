//! A record as it is stored: the JSON that the core's types serialize to.

use std::sync::Arc;

use stockade_core::{EventId, Item, Key, Kind, Record};
use uuid::Uuid;

use crate::store::error::Damage;

/// What is stored under one key, unless it is damaged.
pub type Parsed<T> = Result<T, Box<Damage>>;

fn damage(key: &Key, error: &serde_json::Error) -> Damage {
    Damage { key: key.clone(), cause: error.to_string() }
}

/// An item's last event id is kept in a column of its own, where it serves as the row's etag.
pub fn parse_item(key: &Key, etag: Uuid, json: &str) -> Parsed<Item> {
    let item = serde_json::from_str(json).map_err(|error| damage(key, &error))?;
    Ok(Item { last_event_id: EventId(etag), ..item })
}

pub fn parse_record(key: &Key, etag: Uuid, json: &str) -> Parsed<Record> {
    match key.kind {
        Kind::Item => parse_item(key, etag, json).map(|item| Record::Item(Arc::new(item))),
        kind => Record::deserialize(kind, &mut serde_json::Deserializer::from_str(json))
            .map_err(|error| damage(key, &error).into()),
    }
}
