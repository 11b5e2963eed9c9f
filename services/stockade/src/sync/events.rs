//! The deliveries that have not reached Redis, as operators see them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stockade_api::v1::{self as pb, DeliveryState};
use stockade_core::Key;

use crate::{
    display::Tiers,
    store::{
        Lease, Result,
        delivery::FailedDelivery,
        lists::{ItemFilter, ItemPosition, item_position},
        outbox::FeedEntry,
    },
    wire::messages::{item_ref, timestamp},
};

/// How much of the backlog is looked through, from its oldest step.
const PENDING_BYTES: i64 = 4 << 20;

/// Where a list of events goes on from.
#[derive(Clone, Serialize, Deserialize)]
pub enum Position {
    Failed(ItemPosition),
    Pending(ItemPosition),
}

pub fn state_of(failure: &FailedDelivery) -> DeliveryState {
    if failure.next_attempt_time.is_some() { DeliveryState::Retrying } else { DeliveryState::Dead }
}

fn failed(failure: FailedDelivery) -> pb::SyncEvent {
    pb::SyncEvent {
        item: Some(item_ref(&failure.key)),
        version: failure.version,
        event_id: failure.event_id.into(),
        state: state_of(&failure).into(),
        attempts: failure.attempts.unsigned_abs(),
        create_time: Some(timestamp(failure.create_time)),
        next_attempt_time: failure.next_attempt_time.map(timestamp),
        last_error: failure.last_error,
    }
}

/// The newest entry of each selected key in the oldest part of the backlog.
async fn pending(
    lease: &mut Lease<'_>,
    filter: &ItemFilter,
) -> Result<BTreeMap<ItemPosition, (Key, FeedEntry)>> {
    let cursor = lease.shared().await?.step;
    let steps = lease.steps(cursor, i64::MAX, PENDING_BYTES).await?;
    let entries = steps
        .iter()
        .flat_map(|step| step.entries().flatten())
        .filter(|entry| entry.action.is_none());
    let keyed = entries.map(|entry| (entry.key(), entry)).filter(|(key, _)| filter.covers(key));
    Ok(keyed.map(|(key, entry)| (item_position(&key), (key, entry))).collect())
}

/// Failed deliveries and then pending ones; more than `limit` if there are more.
pub async fn list(
    tiers: &Tiers,
    filter: &ItemFilter,
    state: Option<DeliveryState>,
    after: Option<&Position>,
    limit: usize,
) -> Result<Vec<(pb::SyncEvent, Position)>> {
    let (mut lease, mut events) = (tiers.store.admin.lease().await?, Vec::new());
    let (after_failed, after_pending) = match after {
        Some(Position::Failed(position)) => (Some(position), None),
        Some(Position::Pending(position)) => (None, Some(position)),
        None => (None, None),
    };
    if after_pending.is_none()
        && matches!(state, None | Some(DeliveryState::Retrying | DeliveryState::Dead))
    {
        let is_dead = state.map(|state| state == DeliveryState::Dead);
        let page = lease.failures(filter, is_dead, after_failed, limit + 1).await?;
        events.extend(
            page.rows
                .into_iter()
                .map(|(failure, position)| (failed(failure), Position::Failed(position))),
        );
    }
    if tiers.redis.is_some()
        && events.len() <= limit
        && matches!(state, None | Some(DeliveryState::Pending))
    {
        let later = pending(&mut lease, filter)
            .await?
            .into_iter()
            .filter(|(position, _)| Some(position) > after_pending);
        events.extend(later.take(limit + 1).map(|(position, (key, entry))| {
            let event = pb::SyncEvent {
                item: Some(item_ref(&key)),
                version: entry.version,
                event_id: entry.event.into(),
                state: DeliveryState::Pending.into(),
                create_time: Some(timestamp(entry.time)),
                ..Default::default()
            };
            (event, Position::Pending(position))
        }));
    }
    Ok(events)
}
