//! Answers "why does the page show the wrong stock?" for one item.

use std::time::Duration;

use prost::Message;
use stockade_api::v1::{self as pb, DeliveryState, Source};
use stockade_core::{Key, Record, Time, Version};

use super::{events::state_of, reconciler::Drift};
use crate::{
    cache::{Entry, Fetched},
    display::Tiers,
    store::{
        delivery::{FailedDelivery, ReplicaReport, Shared},
        ledger::Recorded,
        lists::ItemFilter,
    },
    wire::{
        Result,
        messages::{self, timestamp},
    },
};

const CHANGES: u64 = 8;
/// A replica, the relay or the writer that is this far behind is worth a remark.
const NOTABLE_LAG: Duration = Duration::from_secs(2);

/// What one tier holds.
enum Held {
    Entry(Entry),
    /// The `state` of its `TierCopy`.
    Lacking(&'static str),
}

/// Everything that bears on the item, read caches first, so that none can be ahead by a race.
struct Facts {
    now: Time,
    local: Held,
    redis: Held,
    truth: Entry,
    changes: Vec<Recorded>,
    failure: Option<FailedDelivery>,
    shared: Shared,
    /// Changes made before this have been offered to Redis.
    delivered_to: Time,
    relay_lag: Duration,
    replicas: Vec<ReplicaReport>,
    controls: Option<pb::CacheControls>,
}

pub async fn explain(
    tiers: &Tiers,
    key: &Key,
    oldest_waiting: Option<Time>,
) -> Result<pb::ExplainStockResponse> {
    let facts = gather(tiers, key, oldest_waiting).await?;
    let changes = facts.changes.iter().rev().map(|Recorded { change, request_id, biz_no }| {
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
        diagnosis: facts.diagnose(key, tiers),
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
        // Other items that are bypassed may be other owners'.
        controls: facts.controls.clone().map(|mut controls| {
            controls.bypass_items.retain(|item| *item == messages::item_ref(key));
            controls
        }),
        served_by: tiers.replica.to_string(),
    })
}

async fn gather(tiers: &Tiers, key: &Key, oldest_waiting: Option<Time>) -> Result<Facts> {
    let keys = std::slice::from_ref(key);
    let local = tiers
        .local
        .peek(key)
        .map_or(Held::Lacking("empty"), |copy| Held::Entry(copy.entry().clone()));
    let redis = match &tiers.redis {
        None => Held::Lacking("not configured"),
        Some(redis) => match redis
            .fetch(tiers.local.generation(), keys)
            .await
            .ok()
            .and_then(|mut all| all.pop())
        {
            Some(Fetched::Entry(entry)) => Held::Entry(entry),
            Some(Fetched::Nothing) => Held::Lacking("empty"),
            Some(Fetched::Garbage) => Held::Lacking("garbage"),
            None => Held::Lacking("unreachable"),
        },
    };
    let mut lease = tiers.store.admin.lease().await?;
    let snapshot = lease.snapshot(keys).await?;
    let last = snapshot.records[0]
        .as_ref()
        .and_then(Record::item)
        .map(|item| item.last_event_id)
        .unwrap_or_default();
    let changes = lease
        .changes_in(&[(
            last.item_no(),
            last.version().saturating_sub(CHANGES - 1)..=last.version(),
        )])
        .await?;
    let Key { owner_id, warehouse_id, sku_id, .. } = key.clone();
    let filter = ItemFilter {
        owner_id: Some(owner_id),
        warehouse_id: Some(warehouse_id),
        sku_id: Some(sku_id),
        ..ItemFilter::default()
    };
    let failure =
        lease.failures(&filter, None, None, 1).await?.rows.pop().map(|(failure, _)| failure);
    let shared = lease.shared().await?;
    let delivered = lease.steps(shared.step - 1, shared.step, 1).await?;
    let now = tiers.store.clock.now();
    Ok(Facts {
        now,
        local,
        redis,
        truth: Entry::all_of(keys, &snapshot, &bytes::Bytes::new()).remove(0),
        changes,
        failure,
        shared,
        delivered_to: delivered.first().map_or(Time(0), |step| step.complete_time),
        relay_lag: oldest_waiting.map_or(Duration::ZERO, |time| now.since(time)),
        replicas: lease.replicas().await?,
        controls: tiers.controls.in_force(now),
    })
}

fn tier_copy((source, held): (Source, &Held)) -> pb::TierCopy {
    let lacking = |state: &str| pb::TierCopy {
        source: source.into(),
        state: state.into(),
        ..Default::default()
    };
    match held {
        Held::Lacking(state) => lacking(state),
        Held::Entry(Entry { content, read_time, .. }) => pb::TierCopy {
            stock: pb::Stock::decode(&content.message[..]).ok().filter(|_| content.found),
            written_by: String::from_utf8_lossy(&content.written_by).into_owned(),
            read_time: Some(timestamp(*read_time)),
            ..lacking("present")
        },
    }
}

impl Facts {
    fn delivery_state(&self, version: Version, made: Time) -> DeliveryState {
        match (&self.redis, &self.failure) {
            (Held::Lacking("not configured"), _) => DeliveryState::Unspecified,
            (Held::Entry(entry), _) if entry.version >= version => DeliveryState::Delivered,
            (_, Some(failure)) => state_of(failure),
            _ if made < self.delivered_to => DeliveryState::Delivered,
            _ => DeliveryState::Pending,
        }
    }

    fn diagnose(&self, key: &Key, tiers: &Tiers) -> Vec<String> {
        let (version, mut remarks) = (self.truth.version, Vec::new());
        if version == 0 {
            remarks.push("The primary has no such item. Ids are case-sensitive: check the owner, warehouse and SKU.".to_owned());
        }
        for (name, held) in [("Redis", &self.redis), ("This replica", &self.local)] {
            remarks.extend(self.judge(name, held));
        }
        if let Some(FailedDelivery { attempts, last_error, next_attempt_time, .. }) = &self.failure
        {
            let next = if next_attempt_time.is_some() {
                "It will be retried."
            } else {
                "It is dead: mend the cause, then run `stockade events retry`."
            };
            remarks.push(format!(
                "Redis has refused this item {attempts} times ({last_error}). {next}"
            ));
        }
        if self.relay_lag > NOTABLE_LAG {
            let seconds = self.relay_lag.as_secs();
            remarks.push(format!("The relay has moved nothing for {seconds} s, so old answers are marked stale. Look for a session that holds its advisory lock."));
        }
        let writer_lag = self
            .shared
            .oldest_pending
            .filter(|_| tiers.redis.is_some())
            .map(|time| self.now.since(time));
        if let Some(lag) = writer_lag.filter(|lag| *lag > NOTABLE_LAG) {
            remarks.push(format!("The Redis writer is {} s behind. Replicas read changed items from the database meanwhile.", lag.as_secs()));
        }
        for report in self
            .replicas
            .iter()
            .filter(|report| self.now.since(report.as_of_time) > NOTABLE_LAG + self.relay_lag)
        {
            let seconds = self.now.since(report.as_of_time).as_secs();
            remarks.push(format!("Replica {} is {seconds} s behind the feed. It has stopped, or marks its answers stale.", report.replica));
        }
        let controls = [
            (tiers.controls.bypasses(key, self.now), "makes this item bypass the caches"),
            (tiers.controls.pauses_redis_writer(self.now), "has paused the Redis writer"),
            (
                tiers.controls.forbids_primary_loads(self.now),
                "forbids display loads from the primary",
            ),
        ];
        remarks.extend(
            controls
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, what)| format!("An incident control {what}.")),
        );
        if remarks.is_empty() {
            remarks.push(format!(
                "All is well: the primary is at version {version}, and no cache holds anything else. A page that shows another version keeps a copy of its own."
            ));
        }
        remarks
    }

    fn judge(&self, name: &str, held: &Held) -> Option<String> {
        let (entry, truth) = match held {
            Held::Entry(entry) => (entry, self.truth.version),
            Held::Lacking("garbage") => {
                return Some(format!(
                    "{name} holds garbage, which counts as a miss. `stockade cache repair` replaces it."
                ));
            }
            Held::Lacking("unreachable") => {
                return Some(format!(
                    "{name} is unreachable, so replicas read the database instead."
                ));
            }
            Held::Lacking(_) => return None,
        };
        let version = entry.version;
        Some(match Drift::between(entry, &self.truth)? {
            Drift::Behind => format!(
                "{name} is behind: it has version {version}, and the primary {truth}. That is never shown as fresher than it is. If it lasts, run `stockade cache repair`."
            ),
            Drift::Ahead => format!(
                "{name} is ahead: it has version {version}, and the primary only {truth}. Run `stockade cache repair`."
            ),
            Drift::Content => format!(
                "{name} has version {version} with other content than the primary. Run `stockade cache repair`."
            ),
        })
    }
}
