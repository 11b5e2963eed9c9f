//! Keeps the tables that find items by their places and by their having locks.

use stockade_core::{Item, Key, Place, Record};

use super::{parts::TouchedRecord, statement::Statement};

/// Brings both in step with items that have changed.
pub(super) fn write<'a>(
    changed: impl Iterator<Item = (&'a TouchedRecord<'a>, &'a Item)>,
    statement: &mut Statement,
) {
    let nothing = Item::default();
    let (mut gone, mut new, mut unlocked, mut locked) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (&TouchedRecord { key, slot, .. }, after) in changed {
        let before = slot.read.as_ref().and_then(Record::item).unwrap_or(&nothing);
        if !places(before).eq(places(after)) {
            gone.extend(only_in(key, before, after));
            new.extend(only_in(key, after, before));
        }
        match (before.locks.is_empty(), after.locks.is_empty()) {
            (false, true) => unlocked.push(key),
            (true, false) => locked.push(key),
            _ => {}
        }
    }
    for (function, rows) in [("delete_places", &gone), ("insert_places", &new)] {
        statement
            .call(function, rows)
            .item_keys(|(key, _)| key)
            .column("locations", |(_, place)| place.location_id.as_str())
            .column("batches", |(_, place)| place.batch_no.as_str());
    }
    for (function, keys) in [("delete_locked_items", &unlocked), ("insert_locked_items", &locked)] {
        statement.call(function, keys).item_keys(|key| key);
    }
}

/// The places that `stockade.places` lists.
fn places(item: &Item) -> impl Iterator<Item = &Place> {
    let all = item.positions.iter().map(|position| &position.place);
    all.filter(|place| **place != Place::default())
}

fn only_in<'a>(
    key: &'a Key,
    item: &'a Item,
    other: &Item,
) -> impl Iterator<Item = (&'a Key, &'a Place)> {
    places(item).filter(|place| other.position(place).is_none()).map(move |place| (key, place))
}
