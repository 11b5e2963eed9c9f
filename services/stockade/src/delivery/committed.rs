//! Items as this replica's latest commits left them, so that the Redis writer need not read them.

use foldhash::HashMap;
use parking_lot::Mutex;
use stockade_core::{EventId, Record};

/// It holds between this much and twice as much.
const HALF_BYTES: usize = 2 << 20;

/// An item is found by its last event, which no other state of it shares, even across a failover.
#[derive(Default)]
pub struct Committed(Mutex<Halves>);

#[derive(Default)]
struct Halves {
    older: HashMap<EventId, Record>,
    newer: HashMap<EventId, Record>,
    newer_bytes: usize,
}

impl Committed {
    pub fn keep<'a>(&self, records: impl Iterator<Item = &'a Record>) {
        let Halves { older, newer, newer_bytes } = &mut *self.0.lock();
        for record in records {
            let Some(item) = record.item() else { continue };
            if *newer_bytes > HALF_BYTES {
                std::mem::swap(older, newer);
                newer.clear();
                *newer_bytes = 0;
            }
            *newer_bytes += record.rough_bytes();
            newer.insert(item.last_event_id, record.clone());
        }
    }

    pub(super) fn take(&self, event: EventId) -> Option<Record> {
        let mut halves = self.0.lock();
        halves.newer.remove(&event).or_else(|| halves.older.remove(&event))
    }
}
