//! Each SKU's items in all warehouses, under one key, for `DisplayAvailability` and for sourcing. An
//! owner's warehouse records are kept in the same way, under a key without a SKU.
//!
//! An entry is made before its first read begins, and from then on notes each version that the feed
//! announces. So one that has all of those is as fresh as the follower is, even for a warehouse that has
//! only just got the item. This replica's own commits go straight in, so a busy SKU is not read again.

use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::{
    DefaultHashBuilder, OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};
use stockade_core::{Key, Record, Version, WarehouseId, sourcing::Spread};
use uuid::Uuid;

use crate::store::{Uptime, spreads::Tagged};

/// What an entry, and each record in it, weighs beside the records' content.
const OVERHEAD_BYTES: usize = 300;

#[derive(Clone)]
struct Slot {
    /// Tells it from an earlier entry of the same key, which may have missed announcements.
    number: u64,
    tagged: Tagged,
    /// When it was last asked of the primary; never, while the first read runs.
    read: Uptime,
    /// The versions that have been announced and that it lacks.
    awaited: Vec<(WarehouseId, Version)>,
    /// While it lacks any, the time before which it includes every acknowledged write.
    complete_to: Uptime,
}

impl Slot {
    fn has(&self, warehouse: &WarehouseId, version: Version) -> bool {
        self.tagged.spread.get(warehouse).map_or(0, Record::published_version) >= version
    }

    fn forget_arrived(&mut self) {
        let awaited = std::mem::take(&mut self.awaited).into_iter();
        self.awaited =
            awaited.filter(|(warehouse, version)| !self.has(warehouse, *version)).collect();
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Arc<Slot>> for ByBytes {
    fn weight(&self, _: &Key, slot: &Arc<Slot>) -> u64 {
        let records =
            slot.tagged.members().map(|(.., record)| OVERHEAD_BYTES + record.rough_bytes());
        (OVERHEAD_BYTES + records.sum::<usize>()) as u64
    }
}

/// An entry as a reader gets it.
pub struct SpreadCopy {
    pub spread: Arc<Spread>,
    /// It includes every write acknowledged before this.
    pub as_of: Uptime,
    /// A newer version is known.
    pub is_outdated: bool,
}

/// What a read of the primary starts from.
pub struct Ticket {
    number: u64,
    pub known: Tagged,
}

#[derive(Default)]
struct State {
    generation: i64,
    slot_count: u64,
}

pub struct Spreads {
    slots: Cache<Key, Arc<Slot>, ByBytes>,
    /// Every change to `slots` is made under this lock.
    state: Mutex<State>,
}

/// The key under which the item, product or warehouse at `key` is kept.
fn spread_key(key: &Key) -> Key {
    Key::product(&key.owner_id, &key.sku_id)
}

impl Spreads {
    pub fn new(bytes: u64) -> Self {
        let mut options = OptionsBuilder::new();
        options.shards(4).weight_capacity(bytes).estimated_items_capacity(16 << 10);
        let options = options.build().expect("both capacities are set");
        let slots = Cache::with_options(
            options,
            ByBytes,
            DefaultHashBuilder::default(),
            DefaultLifecycle::default(),
        );
        Self { slots, state: Mutex::default() }
    }

    /// `complete_to` is the follower's time, and must have been read before this call.
    pub(super) fn get(&self, key: &Key, complete_to: Uptime) -> Option<SpreadCopy> {
        let slot = self.slots.get(key).filter(|slot| slot.read != Uptime::NEVER)?;
        let is_outdated = !slot.awaited.is_empty();
        let as_of = if is_outdated { slot.complete_to } else { slot.read.max(complete_to) };
        Some(SpreadCopy { spread: slot.tagged.spread.clone(), as_of, is_outdated })
    }

    pub fn begin_read(&self, key: &Key) -> Ticket {
        let mut state = self.state.lock();
        let slot = self.slots.get(key).unwrap_or_else(|| {
            state.slot_count += 1;
            let (tagged, awaited) = Default::default();
            let (read, complete_to) = (Uptime::NEVER, Uptime::NEVER);
            let slot =
                Arc::new(Slot { number: state.slot_count, tagged, read, awaited, complete_to });
            self.slots.insert(key.clone(), slot.clone());
            slot
        });
        Ticket { number: slot.number, known: slot.tagged.clone() }
    }

    /// Keeps what was read at `read`, if that is of the generation being followed.
    pub fn end_read(
        &self,
        key: &Key,
        ticket: &Ticket,
        found: &Tagged,
        generation: i64,
        read: Uptime,
    ) {
        self.update(key, |slot, state| {
            (slot.number == ticket.number && generation == state.generation).then(|| {
                let mut slot = slot.clone();
                found
                    .members()
                    .for_each(|(id, etag, record)| slot.tagged.keep_newer(id, etag, record));
                (slot.read, slot.complete_to) = (slot.read.max(read), slot.complete_to.max(read));
                slot
            })
        });
    }

    /// An entry that is made after this has looked for one is read after the change, and so has it.
    fn update(&self, key: &Key, change: impl FnOnce(&Slot, &State) -> Option<Slot>) {
        if !self.slots.contains_key(key) {
            return;
        }
        let state = self.state.lock();
        if let Some(mut slot) = self.slots.peek(key).and_then(|slot| change(&slot, &state)) {
            slot.forget_arrived();
            if self.slots.replace(key.clone(), Arc::new(slot), true).is_err() {
                self.slots.remove(key);
            }
        }
    }

    /// Takes in a record that this replica has committed.
    pub fn keep(&self, key: &Key, etag: Uuid, record: &Record) {
        self.update(&spread_key(key), |slot, _| {
            let mut slot = slot.clone();
            slot.tagged.keep_newer(&key.warehouse_id, etag, record);
            Some(slot)
        });
    }

    /// Notes a version, which was not acknowledged before `complete_to`.
    pub(super) fn announce(&self, key: &Key, version: Version, complete_to: Uptime) {
        self.update(&spread_key(key), |slot, _| {
            (!slot.has(&key.warehouse_id, version)).then(|| {
                let mut slot = slot.clone();
                if slot.awaited.is_empty() || complete_to == Uptime::NEVER {
                    slot.complete_to = complete_to;
                }
                match slot.awaited.iter_mut().find(|(id, _)| *id == key.warehouse_id) {
                    Some((_, awaited)) => *awaited = version.max(*awaited),
                    None => slot.awaited.push((key.warehouse_id.clone(), version)),
                }
                slot
            })
        });
    }

    pub(super) fn evict(&self, key: &Key) {
        let _state = self.state.lock();
        self.slots.remove(&spread_key(key));
    }

    pub(super) fn restart(&self, generation: i64) {
        let mut state = self.state.lock();
        state.generation = generation;
        self.slots.clear();
    }

    pub(super) fn bytes(&self) -> u64 {
        self.slots.weight()
    }
}
