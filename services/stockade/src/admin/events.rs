//! The deliveries that have not reached Redis, as operators see them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stockade_api::v1::{self as pb, DeliveryState};
use stockade_core::Key;

use crate::{
    context::AppContext,
    store::{
        Connection, FeedEntry, ItemFilter, ItemPageKey, Result, delivery::FailedDelivery,
        item_page_key,
    },
    wire::messages::{item_ref, timestamp},
};

/// How much of the backlog is looked through, from its oldest step.
const PENDING_BYTES: i64 = 4 << 20;

/// Where a list of events goes on from.
#[derive(Clone, Serialize, Deserialize)]
pub enum PageKey {
    Failed(ItemPageKey),
    Pending(ItemPageKey),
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
    connection: &mut Connection<'_>,
    filter: &ItemFilter,
) -> Result<BTreeMap<ItemPageKey, (Key, FeedEntry)>> {
    let cursor = connection.delivery_summary().await?.step;
    let steps = connection.steps(cursor, i64::MAX, PENDING_BYTES).await?;
    let entries = steps
        .iter()
        .flat_map(|step| step.entries().flatten())
        .filter(|entry| entry.action.is_none());
    let keyed = entries.map(|entry| (entry.key(), entry)).filter(|(key, _)| filter.covers(key));
    Ok(keyed.map(|(key, entry)| (item_page_key(&key), (key, entry))).collect())
}

/// Failed deliveries and then pending ones; more than `limit` if there are more.
pub async fn list(
    context: &AppContext,
    filter: &ItemFilter,
    state: Option<DeliveryState>,
    after: Option<&PageKey>,
    limit: usize,
) -> Result<Vec<(pb::SyncEvent, PageKey)>> {
    let (mut connection, mut events) = (context.store.admin.get().await?, Vec::new());
    let (after_failed, after_pending) = match after {
        Some(PageKey::Failed(page_key)) => (Some(page_key), None),
        Some(PageKey::Pending(page_key)) => (None, Some(page_key)),
        None => (None, None),
    };
    if after_pending.is_none()
        && matches!(state, None | Some(DeliveryState::Retrying | DeliveryState::Dead))
    {
        let is_dead = state.map(|state| state == DeliveryState::Dead);
        let page = connection.failures(filter, is_dead, after_failed, limit + 1).await?;
        events.extend(
            page.rows
                .into_iter()
                .map(|(failure, page_key)| (failed(failure), PageKey::Failed(page_key))),
        );
    }
    if context.redis.is_some()
        && events.len() <= limit
        && matches!(state, None | Some(DeliveryState::Pending))
    {
        let later = pending(&mut connection, filter)
            .await?
            .into_iter()
            .filter(|(page_key, _)| Some(page_key) > after_pending);
        events.extend(later.take(limit + 1).map(|(page_key, (key, entry))| {
            let event = pb::SyncEvent {
                item: Some(item_ref(&key)),
                version: entry.version,
                event_id: entry.event.into(),
                state: DeliveryState::Pending.into(),
                create_time: Some(timestamp(entry.time)),
                ..Default::default()
            };
            (event, PageKey::Pending(page_key))
        }));
    }
    Ok(events)
}
