//! Orders a new layout after every commit that was decided on the old one, and starts its rezoning.

use std::collections::BTreeMap;

use stockade_core::{Kind, Record, Version};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{parts::TouchedRecord, statement::Statement};

/// Warehouses share this many locks, since PostgreSQL has room for 64 a transaction by default.
/// Replicas must agree on which is whose, so this and the hash are part of the format.
const LOCKS: u64 = 32;

fn layout_version(record: Option<&Record>) -> Version {
    record.and_then(Record::warehouse).map_or(0, |warehouse| warehouse.layout_version)
}

/// It must come before the guards, so that they see a layout that it has waited for.
pub(super) fn write(records: &[TouchedRecord], statement: &mut Statement) {
    let (mut locks, mut changed) = (BTreeMap::<_, bool>::new(), Vec::new());
    for &TouchedRecord { key, slot, .. } in
        records.iter().filter(|row| row.key.kind == Kind::Warehouse)
    {
        let layout = layout_version(slot.current.as_ref());
        let is_new = layout != layout_version(slot.read.as_ref());
        let owner = xxh3_64(key.owner_id.as_str().as_bytes());
        let number = xxh3_64_with_seed(key.warehouse_id.as_str().as_bytes(), owner) % LOCKS;
        *locks.entry(i32::try_from(number).unwrap_or_default()).or_default() |= is_new;
        changed.extend(is_new.then_some((key, layout)));
    }
    statement
        .call("start_rezonings", &changed)
        .column("owners", |(key, _)| key.owner_id.as_str())
        .column("warehouses", |(key, _)| key.warehouse_id.as_str())
        .column("layouts", |(_, layout)| layout.cast_signed());
    statement
        .call("lock_layouts", &Vec::from_iter(locks))
        .column("numbers", |(number, _)| *number)
        .column("exclusives", |(_, is_exclusive)| *is_exclusive);
}
