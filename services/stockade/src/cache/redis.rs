//! The shared tier. It is optional, never on the write path, and trusted for nothing: whatever comes
//! from it is judged like any other entry.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use bytes::Bytes;
use deadpool_redis::redis::{Cmd, ErrorKind, RedisError, RedisResult, Value, cmd};
use parking_lot::Mutex;
use prost::Message;
use recloser::{AsyncRecloser, Recloser};
use stockade_core::Key;

use super::{
    entry::{Content, Entry, redis_key},
    link::Link,
};
use crate::{
    metrics::Metrics,
    periodic::jittered,
    settings::{self, Tuning},
};

/// How long background work waits for Redis.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(3);
/// The keys of one script call, and of one read.
const KEYS_A_CALL: usize = 200;
/// A larger entry is not kept in Redis, so that a read of many keys takes bounded memory.
const LARGEST_ENTRY: usize = 128 << 10;
/// A flood of unknown SKUs should not fill Redis for long.
const NEGATIVE_TTL: Duration = Duration::from_mins(1);

const NEEDS_CLUSTER_MODE: &str =
    "this Redis is one node of a Cluster: set STOCKADE_REDIS_MODE=cluster";

pub struct Redis {
    link: Link,
    /// Whether the server has refused a command whose keys are in several slots, as a Cluster behind
    /// one address does. It then gets a command for each key.
    refuses_cross_slot: AtomicBool,
    /// The codes of the errors that have been logged, each of which would recur on every read.
    logged: Mutex<HashSet<String>>,
    /// Spares readers the timeout while Redis is down.
    breaker: AsyncRecloser,
    /// Since when pings have gone unanswered. While they do, no reader has to be the breaker's probe.
    silent_since: Mutex<Option<Instant>>,
    read_timeout: Duration,
    ttl: Duration,
    metrics: Arc<Metrics>,
}

pub enum Fetched {
    Entry(Entry),
    Nothing,
    /// Something that Stockade did not write under this key.
    Garbage,
}

/// What Redis made of one entry. It holds that one or a newer, unless it gave this error.
pub type Stored = Result<(), String>;

impl Redis {
    pub fn new(
        settings: &settings::Redis,
        tuning: &Tuning,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Option<Self>> {
        let Some(urls) = settings.redis_url.as_deref().filter(|urls| !urls.is_empty()) else {
            return Ok(None);
        };
        let breaker = Recloser::custom()
            .error_rate(0.5)
            .closed_len(4)
            .half_open_len(1)
            .open_wait(Duration::from_secs(1));
        Ok(Some(Self {
            link: Link::new(urls, settings).context("the Redis URL")?,
            refuses_cross_slot: AtomicBool::new(false),
            logged: Mutex::default(),
            breaker: breaker.build().into(),
            silent_since: Mutex::default(),
            read_timeout: tuning.redis_timeout,
            ttl: tuning.redis_ttl,
            metrics,
        }))
    }

    /// Sends commands, and learns from the replies whether the server is a Cluster that was not declared.
    async fn send(
        &self,
        commands: Vec<Cmd>,
        limit: Duration,
    ) -> RedisResult<Vec<RedisResult<Value>>> {
        let replies = self.link.send(commands, limit).await;
        if self.link.is_cluster() {
            return replies;
        }
        let replies = replies.map_err(|error| {
            if error.code() != Some("MOVED") {
                return error;
            }
            self.log_once(&error, NEEDS_CLUSTER_MODE);
            (ErrorKind::InvalidClientConfig, NEEDS_CLUSTER_MODE).into()
        })?;
        let mut errors = replies.iter().filter_map(|reply| reply.as_ref().err());
        if let Some(error) = errors.find(|error| error.code() == Some("CROSSSLOT")) {
            self.refuses_cross_slot.store(true, Relaxed);
            self.log_once(error, "this Redis is a Cluster, so each key gets a command of its own");
        }
        Ok(replies)
    }

    fn keys_a_call(&self) -> usize {
        if self.refuses_cross_slot.load(Relaxed) { 1 } else { KEYS_A_CALL }
    }

    fn log_once(&self, error: &RedisError, meaning: &str) {
        if self.logged.lock().insert(error.code().unwrap_or_default().to_owned()) {
            tracing::warn!(%error, "{meaning}");
        }
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.silent_since.lock().get_or_insert_with(Instant::now);
        let replies = self.send(vec![cmd("PING")], BACKGROUND_TIMEOUT).await?;
        *self.silent_since.lock() = None;
        replies.into_iter().try_for_each(|reply| reply.map(drop))
    }

    /// For display reads: nothing if Redis is slow, or has been failing.
    pub async fn fetch_quickly(&self, generation: i64, keys: &[Key]) -> Option<Vec<Fetched>> {
        if self.silent_since.lock().is_some_and(|since| since.elapsed() > self.read_timeout) {
            return None;
        }
        self.breaker.call(self.fetch_within(generation, keys, self.read_timeout)).await.ok()
    }

    pub async fn fetch(&self, generation: i64, keys: &[Key]) -> RedisResult<Vec<Fetched>> {
        self.fetch_within(generation, keys, BACKGROUND_TIMEOUT).await
    }

    async fn fetch_within(
        &self,
        generation: i64,
        keys: &[Key],
        limit: Duration,
    ) -> RedisResult<Vec<Fetched>> {
        let names: Vec<_> = keys.iter().map(|key| redis_key(generation, key)).collect();
        let (size, replies) = loop {
            let size = self.keys_a_call();
            let commands = names.chunks(size).map(|names| with_keys("MGET", names)).collect();
            let replies = self.send(commands, limit).await?;
            if size == self.keys_a_call() {
                break (size, replies);
            }
        };
        let mut fetched = Vec::with_capacity(keys.len());
        for (names, reply) in names.chunks(size).zip(replies) {
            let mut values = reply
                .inspect_err(|error| {
                    self.log_once(error, "Redis refuses reads, which count as misses");
                })
                .ok()
                .and_then(|reply| reply.into_sequence().ok())
                .unwrap_or_default()
                .into_iter();
            fetched.extend(names.iter().map(|name| match values.next() {
                Some(Value::BulkString(value)) => read_value(generation, name, &value.into()),
                _ => Fetched::Nothing,
            }));
        }
        Ok(fetched)
    }

    pub async fn remove(&self, generation: i64, keys: &[Key]) -> RedisResult<()> {
        let commands =
            keys.iter().map(|key| with_keys("UNLINK", &[redis_key(generation, key)])).collect();
        self.send(commands, BACKGROUND_TIMEOUT).await.map(drop)
    }

    /// Offers entries that Redis most likely lacks. Where it does, a plain command serves, which
    /// costs it much less than the script.
    pub async fn fill(&self, entries: &[(&Key, &Entry)]) -> RedisResult<()> {
        let set_if_absent = |(key, entry): &(&Key, &Entry)| {
            let name = redis_key(entry.generation, key);
            let value = value_of(entry, &name);
            let mut command = Cmd::with_capacity(6, name.len() + value.len() + 32);
            command
                .arg("SET")
                .arg(name)
                .arg(value)
                .arg("NX")
                .arg("PX")
                .arg(self.millis_to_keep(entry));
            command
        };
        let replies =
            self.send(entries.iter().map(set_if_absent).collect(), BACKGROUND_TIMEOUT).await?;
        let held = entries.iter().zip(replies).filter(|(_, reply)| matches!(reply, Ok(Value::Nil)));
        let held: Vec<_> = held.map(|(entry, _)| *entry).collect();
        if held.is_empty() { Ok(()) } else { self.store(&held).await.map(drop) }
    }

    /// Offers each entry, and says what became of each. An error means that Redis as a whole failed.
    pub async fn store(&self, entries: &[(&Key, &Entry)]) -> RedisResult<Vec<Stored>> {
        let size = if self.link.is_cluster() { 1 } else { self.keys_a_call() };
        let replies = self
            .send(
                entries.chunks(size).map(|entries| self.script(entries)).collect(),
                BACKGROUND_TIMEOUT,
            )
            .await?;
        let mut stored = Vec::with_capacity(entries.len());
        for (entries, reply) in entries.chunks(size).zip(replies) {
            // One forbidden key fails a whole call, so the others get calls of their own.
            let replies = match reply {
                Err(_) if entries.len() > 1 => {
                    self.send(
                        entries.chunks(1).map(|one| self.script(one)).collect(),
                        BACKGROUND_TIMEOUT,
                    )
                    .await?
                }
                reply => vec![reply],
            };
            for reply in replies {
                match reply.map(Value::into_sequence) {
                    Ok(values) => stored.extend(
                        values.unwrap_or_default().into_iter().map(|value| self.interpret(value)),
                    ),
                    Err(error) => stored.push(Err(error.to_string())),
                }
            }
        }
        Ok(stored)
    }

    fn script(&self, entries: &[(&Key, &Entry)]) -> Cmd {
        let names: Vec<_> =
            entries.iter().map(|(key, entry)| redis_key(entry.generation, key)).collect();
        let mut command = cmd("EVAL");
        command.arg(include_str!("store_if_newer.lua")).arg(names.len()).arg(&names);
        for ((_, entry), name) in entries.iter().zip(&names) {
            command.arg(value_of(entry, name)).arg(self.millis_to_keep(entry));
        }
        command
    }

    fn millis_to_keep(&self, entry: &Entry) -> u64 {
        let ttl = if entry.version == 0 { self.ttl.min(NEGATIVE_TTL) } else { self.ttl };
        u64::try_from(jittered(ttl).as_millis()).unwrap_or(u64::MAX).max(1)
    }

    fn interpret(&self, reply: Value) -> Stored {
        let count =
            |why| self.metrics.old_versions_refused.with_label_values(&["redis", why]).inc();
        match reply {
            Value::Int(1) => count("repeated"),
            Value::Int(2) => count("older"),
            Value::BulkString(error) => return Err(String::from_utf8_lossy(&error).into_owned()),
            _ => {}
        }
        Ok(())
    }
}

/// An entry that is too large is stored without content, so that it still replaces an older version.
fn value_of(entry: &Entry, name: &str) -> Vec<u8> {
    if entry.content.encoded_len() > LARGEST_ENTRY {
        return Entry { content: Content::default(), ..*entry }.encode(name);
    }
    entry.encode(name)
}

fn read_value(generation: i64, name: &str, value: &Bytes) -> Fetched {
    match Entry::decode(generation, name, value) {
        Some(entry) if entry.content == Content::default() => Fetched::Nothing,
        Some(entry) => Fetched::Entry(entry),
        None => Fetched::Garbage,
    }
}

fn with_keys(name: &str, keys: &[String]) -> Cmd {
    let mut command = cmd(name);
    command.arg(keys);
    command
}
