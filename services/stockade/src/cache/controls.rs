//! The incident controls in force, as this replica last read them.

use std::{collections::HashSet, time::Instant};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use stockade_api::v1 as pb;
use stockade_core::{Key, Time};

use crate::wire::{field, messages::referenced_key};

struct InForce {
    message: pb::CacheControls,
    bypassed: HashSet<Key>,
    end: Time,
}

#[derive(Default)]
pub struct Controls {
    current: ArcSwapOption<InForce>,
    known_at: Mutex<Option<Instant>>,
}

impl Controls {
    /// `known_at` is a time at which `message` was not outdated, so that a slow read cannot undo what
    /// an operator has just set.
    pub fn replace(&self, message: pb::CacheControls, known_at: Instant) {
        let mut latest = self.known_at.lock();
        if *latest > Some(known_at) {
            return;
        }
        *latest = Some(known_at);
        let key =
            |item: &pb::ItemRef| referenced_key(&item.owner_id, &item.warehouse_id, &item.sku_id);
        let end = field("end_time").time(message.end_time).ok().flatten();
        self.current.store(end.map(|end| {
            InForce { bypassed: message.bypass_items.iter().map(key).collect(), message, end }
                .into()
        }));
    }

    fn holds(&self, now: Time, test: impl FnOnce(&InForce) -> bool) -> bool {
        self.current.load().as_deref().is_some_and(|controls| now < controls.end && test(controls))
    }

    pub fn bypasses(&self, key: &Key, now: Time) -> bool {
        self.holds(now, |controls| controls.bypassed.contains(key))
    }

    /// Whether it bypasses anything of this key's owner and SKU, in any warehouse.
    pub fn bypasses_spread(&self, key: &Key, now: Time) -> bool {
        let is_of_it =
            |other: &Key| (&other.owner_id, &other.sku_id) == (&key.owner_id, &key.sku_id);
        self.holds(now, |controls| controls.bypassed.iter().any(is_of_it))
    }

    pub fn pauses_redis_writer(&self, now: Time) -> bool {
        self.holds(now, |controls| controls.message.pause_redis_writer)
    }

    pub fn forbids_primary_loads(&self, now: Time) -> bool {
        self.holds(now, |controls| controls.message.forbid_primary_loads)
    }

    pub fn in_force(&self, now: Time) -> Option<pb::CacheControls> {
        self.current
            .load()
            .as_deref()
            .filter(|controls| now < controls.end)
            .map(|controls| controls.message.clone())
    }
}
