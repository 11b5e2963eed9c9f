//! Answers "why does the page show the wrong stock?" for one item.

mod diagnosis;

use std::time::Duration;

use prost::Message;
use stockade_api::v1::{self as pb, DeliveryState, Source};
use stockade_core::{Key, Record, Time, Version};

use super::events::state_of;
use crate::{
    cache::{Entry, Fetched},
    display::Tiers,
    feed::Progress,
    store::{
        Uptime,
        delivery::{FailedDelivery, ReplicaReport, Shared},
        health::FeedBlocker,
        ledger::Recorded,
        lists::ItemFilter,
        records::ReadPoint,
    },
    wire::{
        Result,
        messages::{self, timestamp},
    },
};

const CHANGES: usize = 8;

/// What one tier holds.
enum Held {
    Entry(Entry),
    Empty,
    Garbage,
    Unreachable,
    NotConfigured,
}

/// Everything that bears on the item, read caches first, so that none can be ahead by a race.
struct Facts {
    now: Time,
    local: Held,
    redis: Held,
    truth: Entry,
    /// Newest first.
    changes: Vec<Recorded>,
    failure: Option<FailedDelivery>,
    shared: Shared,
    /// Changes made before this have been offered to Redis.
    delivered_to: Time,
    /// When the first step that has not was made.
    oldest_pending: Option<Time>,
    relay_lag: Duration,
    blocker: Option<FeedBlocker>,
    troubles: Vec<&'static str>,
    replicas: Vec<ReplicaReport>,
    /// Of the bypassed items it lists only this one, since the others may be other owners'.
    controls: Option<pb::CacheControls>,
}

pub async fn explain(
    tiers: &Tiers,
    key: &Key,
    progress: Progress,
) -> Result<pb::ExplainStockResponse> {
    let facts = gather(tiers, key, progress).await?;
    let changes = facts.changes.iter().map(|Recorded { change, request_id, biz_no }| {
        let mut message = messages::change(change, request_id, biz_no);
        // Eight changes with a thousand of each would not fit in a reply.
        message.movements.truncate(20);
        message.reservation_ids.truncate(20);
        let state = facts.delivery_state(message.version, change.create_time);
        pb::DeliveredChange { change: Some(message), delivery_state: state.into() }
    });
    let replicas = facts.replicas.iter().map(|report| pb::ReplicaProgress {
        replica: report.replica.clone(),
        feed_step: report.step.cast_unsigned(),
        as_of_time: Some(timestamp(report.as_of_time)),
        report_time: Some(timestamp(report.report_time)),
    });
    let primary = Held::Entry(facts.truth.clone());
    Ok(pb::ExplainStockResponse {
        diagnosis: facts.diagnose(),
        copies: [
            (Source::Primary, &primary),
            (Source::Redis, &facts.redis),
            (Source::Local, &facts.local),
        ]
        .map(tier_copy)
        .into(),
        replicas: replicas.collect(),
        changes: changes.collect(),
        feed_step: facts.truth.content.step.cast_unsigned(),
        redis_step: facts.shared.step.cast_unsigned(),
        controls: facts.controls.clone(),
        served_by: tiers.replica.to_string(),
    })
}

async fn gather(tiers: &Tiers, key: &Key, progress: Progress) -> Result<Facts> {
    let keys = std::slice::from_ref(key);
    let local = tiers.local.peek(key).map_or(Held::Empty, |copy| Held::Entry(copy.entry().clone()));
    let redis = match &tiers.redis {
        None => Held::NotConfigured,
        Some(redis) => match redis
            .fetch(tiers.local.generation(), keys)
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
    let mut lease = tiers.store.admin.lease().await?;
    let blocker = lease.feed_blocker().await?;
    let shared = lease.shared().await?;
    let (mut head, mut delivered_to, mut oldest_pending) =
        ((progress.generation, progress.point.step), Time(0), None);
    // While the feed's table is locked, the follower's last word on it has to do.
    if blocker.as_ref().is_none_or(|blocker| blocker.table_name.is_none()) {
        head = lease.feed_head().await?;
        let delivered = lease.steps(shared.step - 1, shared.step, 1).await?;
        delivered_to = delivered.first().map_or(Time(0), |step| step.complete_time);
        oldest_pending = lease.first_point_from(shared.step + 1).await?.map(|point| point.stamp);
    }
    let (clock, (generation, step)) = (&tiers.store.clock, head);
    let point = ReadPoint { generation, step, read_time: clock.now() };
    let record = lease.read_one(key).await?;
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
        lease.failures(&filter, None, None, 1).await?.rows.pop().map(|(failure, _)| failure);
    let replicas = lease.replicas().await?;
    let now = clock.now();
    // Large changes can overflow the page, which leaves out the last ranges and ends the lease.
    let newest = (1..=last.version()).rev().take(CHANGES);
    let ranges: Vec<_> = newest.map(|version| (last.item_no(), version..=version)).collect();
    let changes = lease.changes_in(&ranges).await?;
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
        troubles: tiers.store.troubles.describe(),
        replicas,
        controls: tiers.controls.in_force(now).map(|mut controls| {
            controls.bypass_items.retain(|item| *item == messages::item_ref(key));
            controls
        }),
    })
}

fn tier_copy((source, held): (Source, &Held)) -> pb::TierCopy {
    let bare = |state: &str| pb::TierCopy {
        source: source.into(),
        state: state.into(),
        ..Default::default()
    };
    match held {
        Held::Empty => bare("empty"),
        Held::Garbage => bare("garbage"),
        Held::Unreachable => bare("unreachable"),
        Held::NotConfigured => bare("not configured"),
        Held::Entry(Entry { content, read_time, .. }) => pb::TierCopy {
            stock: pb::Stock::decode(&content.message[..]).ok().filter(|_| content.found),
            written_by: String::from_utf8_lossy(&content.written_by).into_owned(),
            read_time: Some(timestamp(*read_time)),
            ..bare("present")
        },
    }
}

impl Facts {
    fn delivery_state(&self, version: Version, made: Time) -> DeliveryState {
        match (&self.redis, &self.failure) {
            (Held::NotConfigured, _) => DeliveryState::Unspecified,
            (Held::Entry(entry), _) if entry.version >= version => DeliveryState::Delivered,
            (_, Some(failure)) => state_of(failure),
            _ if made < self.delivered_to => DeliveryState::Delivered,
            _ => DeliveryState::Pending,
        }
    }
}
