//! Rewrites or warms cache entries from the primary, on every replica, and records who asked.

use std::{collections::HashSet, num::NonZeroU32};

use deadpool_redis::redis::RedisResult;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use prost::Message;
use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{Key, Version};

use crate::{
    cache::{Entry, Fetched, Stored},
    context::AppContext,
    store::{self, Action, Damage, FeedEntry, ItemFilter, Store, repairs::Repair},
    wire::{Failure, Result, messages},
};

/// The most that one repair takes.
pub const MOST_ITEMS: u32 = 100_000;
const KEYS_A_STEP: NonZeroU32 = NonZeroU32::new(250).expect("not zero");
const LISTED_ITEMS: usize = 100;

/// Who asked for an action, and why.
pub struct Audit {
    pub reason: String,
    pub caller: String,
    pub operator_id: String,
}

/// One key's cached version before and after.
pub struct Repaired {
    pub key: Key,
    pub before: Option<Version>,
    pub after: Version,
}

/// What was done, which reached the replicas whatever became of Redis.
pub struct Rewritten {
    pub repaired: Vec<Repaired>,
    pub redis: RedisResult<()>,
    /// What Redis said to the first key that it would not take.
    pub refusal: Option<String>,
    /// One of the records that could not be read, if any could not.
    pub damage: Option<Box<Damage>>,
}

pub struct Repairer {
    context: AppContext,
    /// Shared by all of this replica's repairs, however many run at once.
    limiter: DefaultDirectRateLimiter,
    step: NonZeroU32,
}

impl Repairer {
    pub fn new(context: AppContext, rate: NonZeroU32) -> Self {
        let step = rate.min(KEYS_A_STEP);
        Self {
            context,
            limiter: RateLimiter::direct(Quota::per_second(rate).allow_burst(step)),
            step,
        }
    }

    /// Takes `action` on at most `limit` of the selected items, the busiest first.
    pub async fn run(
        &self,
        action: Action,
        audit: Audit,
        filter: &ItemFilter,
        limit: usize,
    ) -> Result<pb::Repair> {
        let name = if action == Action::Warm { "warm" } else { "repair" };
        let (mut context, mut repaired, mut result) = (self.context.clone(), Vec::new(), Ok(()));
        for keys in self.select(filter, limit).await?.chunks(self.step.get() as usize) {
            let count = u32::try_from(keys.len()).ok().and_then(NonZeroU32::new);
            let _ = self.limiter.until_n_ready(count.unwrap_or(self.step)).await;
            let done = match rewrite(&context, keys, action, name).await {
                Ok(done) => done,
                Err(error) => {
                    result = Err(error.into());
                    break;
                }
            };
            repaired.extend(done.repaired);
            if let Some(damage) = done.damage {
                result = Err(damage.into());
            }
            if let Some(refusal) = done.refusal {
                tracing::warn!(refusal, "Redis refused a repaired entry");
                let message = "Redis refused some entries, and the replica's log says why; the rest were written";
                result = Err(Failure::new(ErrorReason::RedisUnavailable, message));
            }
            if done.redis.is_err() {
                // The rest still goes to the replicas, without a wait for Redis at each step.
                context.redis = None;
                let message = "Redis is unavailable, so only the replicas' own caches were reached";
                result = Err(Failure::new(ErrorReason::RedisUnavailable, message));
            }
        }
        // What was done before a failure is recorded too.
        let recorded = record(&self.context.store, name, audit, filter, repaired).await?;
        result.map(|()| recorded)
    }

    async fn select(&self, filter: &ItemFilter, limit: usize) -> Result<Vec<Key>> {
        let admin = &self.context.store.admin;
        // Only the primary can say where stock lies, and the busiest may be anywhere in its list.
        let wanted = if filter.selects_positions() { MOST_ITEMS as usize } else { limit };
        let (mut listed, mut after) = (Vec::new(), None);
        while listed.len() < wanted {
            let page = admin.get().await?.items(filter, after.as_ref(), 1000).await?;
            listed.extend(page.rows.into_iter().map(|((key, _), _)| key));
            after = page.next;
            if after.is_none() {
                break;
            }
        }

        let there: Option<HashSet<_>> =
            filter.selects_positions().then(|| listed.iter().cloned().collect());
        let (local, covering) = (self.context.local.clone(), filter.clone());
        let is_selected = move |key: &Key| {
            covering.covers(key) && there.as_ref().is_none_or(|there| there.contains(key))
        };
        let busiest = tokio::task::spawn_blocking(move || local.busiest(limit, is_selected));
        let keys = busiest.await.map_err(|error| Failure::internal(&error))?;

        if let ItemFilter { owner_id: Some(owner), sku_id: Some(sku), .. } = filter
            && !filter.selects_positions()
        {
            if let Some(warehouse) = &filter.warehouse_id {
                // A cache can hold an item that the primary does not.
                listed.push(Key::item(owner, warehouse, sku));
            } else {
                let product = Key::product(owner, sku);
                let found = admin.get().await?.read_one(&product).await?;
                listed.extend(found.map(|_| product));
            }
        }
        let mut seen = HashSet::new();
        Ok(keys
            .into_iter()
            .chain(listed)
            .filter(|key| seen.insert(key.clone()))
            .take(limit)
            .collect())
    }
}

/// Writes the primary's state of `keys` to Redis, and then tells every replica to take `action`.
/// To evict is to distrust what is there, so Redis's entries are removed first.
pub async fn rewrite(
    context: &AppContext,
    keys: &[Key],
    action: Action,
    part: &str,
) -> store::Result<Rewritten> {
    let mut before: Vec<_> =
        keys.iter().map(|key| context.local.peek(key).map(|copy| copy.entry().version)).collect();
    let (mut result, mut refusal, mut damage) = (Ok(()), None, None);
    // The primary is read after the removal, which may take a newer entry than an earlier read had.
    if let Some(redis) = &context.redis {
        let generation = context.local.generation();
        result = async {
            for (before, fetched) in before.iter_mut().zip(redis.fetch(generation, keys).await?) {
                if let Fetched::Entry(entry) = fetched {
                    *before = Some(entry.version);
                }
            }
            if action == Action::Evict { redis.remove(generation, keys).await } else { Ok(()) }
        }
        .await;
    }
    let (mut repaired, mut unread) = (Vec::new(), keys);
    let mut before = before.into_iter();
    while !unread.is_empty() {
        let snapshot = context.store.admin.get().await?.snapshot(unread).await?;
        let read = Entry::all_of(unread, snapshot, &context.written_by(part));
        let mut entries = Vec::new();
        for ((entry, key), before) in read.iter().zip(unread).zip(&mut before) {
            match entry {
                Ok(entry) => {
                    entries.push((key, entry));
                    repaired.push(Repaired { key: key.clone(), before, after: entry.version });
                }
                Err(found) => damage = Some(found.clone()),
            }
        }
        if let (Some(redis), Ok(())) = (&context.redis, &result) {
            let stored = redis.store(&entries).await;
            let first_refusal = |stored: Vec<_>| stored.into_iter().find_map(Stored::err);
            result = stored.map(|stored| refusal = refusal.take().or(first_refusal(stored)));
        }
        unread = &unread[read.len()..];
    }
    let instructions: Vec<_> = keys
        .iter()
        .map(|key| FeedEntry { action: Some(action), ..FeedEntry::about(key) })
        .collect();
    context.store.admin.get().await?.publish(&instructions).await?;
    Ok(Rewritten { repaired, redis: result, refusal, damage })
}

pub async fn record(
    store: &Store,
    action: &str,
    audit: Audit,
    scope: &ItemFilter,
    mut repaired: Vec<Repaired>,
) -> store::Result<pb::Repair> {
    repaired.sort_by_key(|repaired| repaired.before.is_none_or(|before| before == repaired.after));
    let items = repaired.iter().take(LISTED_ITEMS).map(|Repaired { key, before, after }| {
        pb::RepairedItem {
            item: Some(messages::item_ref(key)),
            version_before: *before,
            version_after: *after,
        }
    });
    let filter = pb::ItemFilter {
        owner_id: scope.owner_id.as_ref().map(Into::into),
        warehouse_id: scope.warehouse_id.as_ref().map(Into::into),
        sku_id: scope.sku_id.as_ref().map(Into::into),
        location_prefix: scope.location_prefix.as_ref().map(Into::into),
        batch_no: scope.batch_no.as_ref().map(Into::into),
    };
    let detail = pb::Repair {
        filter: Some(filter),
        item_count: repaired.len() as u64,
        items: items.collect(),
        ..Default::default()
    };
    let Audit { reason, caller, operator_id } = audit;
    let repair = Repair {
        action: action.into(),
        reason,
        caller,
        operator_id,
        detail: detail.encode_to_vec(),
        ..Repair::default()
    };
    Ok(message(store.admin.get().await?.record_repair(repair, scope).await?))
}

pub fn message(
    Repair { id, create_time, action, reason, caller, operator_id, detail }: Repair,
) -> pb::Repair {
    let (repair_id, create_time) = (id.cast_unsigned(), Some(messages::timestamp(create_time)));
    pb::Repair {
        repair_id,
        action,
        reason,
        caller,
        operator_id,
        create_time,
        ..pb::Repair::decode(&detail[..]).unwrap_or_default()
    }
}
