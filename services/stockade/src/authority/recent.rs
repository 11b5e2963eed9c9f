//! Items and products as they were last committed or read. Every commit guards what it took from
//! here, so an outdated entry costs a second attempt and never a wrong decision.
//!
//! Every write looks here twice and stores once. moka, whose expiry and statistics are of no use
//! for this, would take an eighth of a replica's time over it.

use quick_cache::{OptionsBuilder, Weighter, sync::Cache};
use stockade_core::{Key, Kind};

use crate::store::records::Found;

/// What an entry weighs beside its record.
const ENTRY_BYTES: u64 = 300;

pub type Recent = Cache<Key, Found, ByBytes>;

#[derive(Clone)]
pub struct ByBytes;

impl Weighter<Key, Found> for ByBytes {
    fn weight(&self, _: &Key, found: &Found) -> u64 {
        ENTRY_BYTES + found.record.rough_bytes() as u64
    }
}

pub fn holding(bytes: u64) -> Recent {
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

pub fn is_kept(key: &Key) -> bool {
    matches!(key.kind, Kind::Item | Kind::Product)
}
