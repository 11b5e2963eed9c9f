//! The write cache: items, products and warehouses as this replica last wrote or read them. The
//! optimistic lock checks whatever a group takes from here, so an outdated entry costs a second attempt and never a
//! wrong decision.
//!
//! It is not moka, as the display cache is. Every write looks here twice and stores once, and moka
//! would spend an eighth of a replica's time on expiry and statistics that are of no use for that.

use quick_cache::{OptionsBuilder, Weighter, sync::Cache};
use stockade_core::{Key, Kind};

use crate::store::records::Found;

/// What an entry weighs beside its record.
const ENTRY_BYTES: u64 = 300;

pub type WriteCache = Cache<Key, Found, ByBytes>;

#[derive(Clone)]
pub struct ByBytes;

impl Weighter<Key, Found> for ByBytes {
    fn weight(&self, _: &Key, found: &Found) -> u64 {
        ENTRY_BYTES + found.record.rough_bytes() as u64
    }
}

pub fn with_capacity(bytes: u64) -> WriteCache {
    let mut options = OptionsBuilder::new();
    // With few shards, each has room for the largest item.
    options.shards(4).weight_capacity(bytes);
    options.estimated_items_capacity((bytes / (2 * ENTRY_BYTES)).try_into().unwrap_or(usize::MAX));
    let options = options.build().expect("both capacities are set");
    Cache::with_options(
        options,
        ByBytes,
        quick_cache::DefaultHashBuilder::default(),
        quick_cache::sync::DefaultLifecycle::default(),
    )
}

/// Whether records of this kind are cached. The others are seldom needed twice in a short time.
pub fn is_cached(key: &Key) -> bool {
    matches!(key.kind, Kind::Item | Kind::Product | Kind::Warehouse)
}

/// Whether the record is read by every write and hardly ever changes, so that it is taken from the
/// cache even while items are not.
pub fn is_stable(key: &Key) -> bool {
    key.kind == Kind::Warehouse
}
