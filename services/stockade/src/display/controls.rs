//! The incident controls in force, as this replica last read them.

use std::collections::HashSet;

use arc_swap::ArcSwapOption;
use stockade_api::v1 as pb;
use stockade_core::{Key, OwnerId, SkuId, Time, WarehouseId};

use crate::wire::field;

struct InForce {
    message: pb::CacheControls,
    bypassed: HashSet<Key>,
    end: Time,
}

#[derive(Default)]
pub struct Controls(ArcSwapOption<InForce>);

impl Controls {
    pub fn replace(&self, message: pb::CacheControls) {
        let key = |item: &pb::ItemRef| {
            Key::published(
                OwnerId::trusted(&item.owner_id),
                WarehouseId::trusted(&item.warehouse_id),
                SkuId::trusted(&item.sku_id),
            )
        };
        let end = field("end_time").time(message.end_time).ok().flatten();
        self.0.store(end.map(|end| {
            InForce { bypassed: message.bypass_items.iter().map(key).collect(), message, end }
                .into()
        }));
    }

    fn holds(&self, now: Time, test: impl FnOnce(&InForce) -> bool) -> bool {
        self.0.load().as_deref().is_some_and(|controls| now < controls.end && test(controls))
    }

    pub fn bypasses(&self, key: &Key, now: Time) -> bool {
        self.holds(now, |controls| controls.bypassed.contains(key))
    }

    pub fn pauses_redis_writer(&self, now: Time) -> bool {
        self.holds(now, |controls| controls.message.pause_redis_writer)
    }

    pub fn forbids_primary_loads(&self, now: Time) -> bool {
        self.holds(now, |controls| controls.message.forbid_primary_loads)
    }

    pub fn in_force(&self, now: Time) -> Option<pb::CacheControls> {
        self.0
            .load()
            .as_deref()
            .filter(|controls| now < controls.end)
            .map(|controls| controls.message.clone())
    }
}
