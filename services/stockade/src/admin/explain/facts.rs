//! Gathers what the caches, the feed and the primary know of one item.

use std::time::Duration;

use stockade_api::v1::{self as pb, DeliveryState};
use stockade_core::{Key, Record, Time, Version};

use crate::{
    admin::events::state_of,
    cache::{Entry, Fetched},
    context::AppContext,
    feed::Progress,
    store::{
        ItemFilter, Uptime,
        delivery::{DeliverySummary, FailedDelivery, ReplicaReport},
        health::FeedBlocker,
        ledger::Recorded,
        records::ReadPoint,
    },
    wire::{Result, messages},
};

const CHANGES: usize = 8;

/// What one tier holds.
pub enum Held {
    Entry(Entry),
    Empty,
    Garbage,
    Unreachable,
    NotConfigured,
}

/// Everything that bears on the item, read caches first, so that none can be ahead by a race.
pub struct Facts {
    pub now: Time,
    pub local: Held,
    pub redis: Held,
    pub truth: Entry,
    /// Newest first.
    pub changes: Vec<Recorded>,
    pub failure: Option<FailedDelivery>,
    pub shared: DeliverySummary,
    /// Changes made before this have been offered to Redis.
    pub delivered_to: Time,
    /// When the first step that has not was made.
    pub oldest_pending: Option<Time>,
    pub relay_lag: Duration,
    pub blocker: Option<FeedBlocker>,
    pub troubles: Vec<&'static str>,
    pub replicas: Vec<ReplicaReport>,
    /// Of the bypassed items it lists only this one, since the others may be other owners'.
    pub controls: Option<pb::CacheControls>,
}

pub async fn gather(context: &AppContext, key: &Key, progress: Progress) -> Result<Facts> {
    let keys = std::slice::from_ref(key);
    let local =
        context.local.peek(key).map_or(Held::Empty, |copy| Held::Entry(copy.entry().clone()));
    let redis = match &context.redis {
        None => Held::NotConfigured,
        Some(redis) => match redis
            .fetch(context.local.generation(), keys)
            .await
            .ok()
            .and_then(|mut all| all.pop())
        {
            Some(Fetched::Entry(entry)) => Held::Entry(entry),
            Some(Fetched::Nothing) => Held::Empty,
            Some(Fetched::Garbage) => Held::Garbage,
            None => Held::Unreachable,
        },
    };
    let mut connection = context.store.admin.get().await?;
    let blocker = connection.feed_blocker().await?;
    let shared = connection.delivery_summary().await?;
    let (mut head, mut delivered_to, mut oldest_pending) =
        ((progress.generation, progress.point.step), Time(0), None);
    // While the feed's table is locked, the follower's last word on it has to do.
    if blocker.as_ref().is_none_or(|blocker| blocker.table_name.is_none()) {
        head = connection.feed_head().await?;
        let delivered = connection.steps(shared.step - 1, shared.step, 1).await?;
        delivered_to = delivered.first().map_or(Time(0), |step| step.complete_time);
        oldest_pending =
            connection.first_point_from(shared.step + 1).await?.map(|point| point.stamp);
    }
    let (clock, (generation, step)) = (&context.store.clock, head);
    let point = ReadPoint { generation, step, read_time: clock.now() };
    let record = connection.read_one(key).await?;
    let last = record.as_ref().and_then(Record::item).map(|item| item.last_event_id);
    let last = last.unwrap_or_default();
    let Key { owner_id, warehouse_id, sku_id, .. } = key.clone();
    let filter = ItemFilter {
        owner_id: Some(owner_id),
        warehouse_id: Some(warehouse_id),
        sku_id: Some(sku_id),
        ..ItemFilter::default()
    };
    let failure =
        connection.failures(&filter, None, None, 1).await?.rows.pop().map(|(failure, _)| failure);
    let replicas = connection.replicas().await?;
    let now = clock.now();
    // Large changes can overflow the page, which leaves out the last ranges and closes the connection.
    let newest = (1..=last.version()).rev().take(CHANGES);
    let ranges: Vec<_> = newest.map(|version| (last.item_no(), version..=version)).collect();
    let changes = connection.changes_in(&ranges).await?;
    Ok(Facts {
        now,
        local,
        redis,
        truth: Entry::of(key, record.as_ref(), point, &bytes::Bytes::new()),
        changes,
        failure,
        shared,
        delivered_to,
        oldest_pending,
        // A follower that is only starting has no watermark yet.
        relay_lag: if progress.as_of > Time(0) || blocker.is_some() {
            clock.uptime().since(progress.complete_to.max(Uptime(0)))
        } else {
            Duration::ZERO
        },
        blocker,
        troubles: context.store.troubles.describe(),
        replicas,
        controls: context.controls.in_force(now).map(|mut controls| {
            controls.bypass_items.retain(|item| *item == messages::item_ref(key));
            controls
        }),
    })
}

impl Facts {
    pub fn delivery_state(&self, version: Version, made: Time) -> DeliveryState {
        match (&self.redis, &self.failure) {
            (Held::NotConfigured, _) => DeliveryState::Unspecified,
            (Held::Entry(entry), _) if entry.version >= version => DeliveryState::Delivered,
            (_, Some(failure)) => state_of(failure),
            _ if made < self.delivered_to => DeliveryState::Delivered,
            _ => DeliveryState::Pending,
        }
    }
}
