//! The local tier. The follower removes each entry as soon as it is outdated, so one that is still
//! here is as fresh as the follower is, and an unchanged item is never read again.

use std::{
    cmp::{Ordering, Reverse},
    sync::{
        Arc,
        atomic::{
            AtomicI64, AtomicU32, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
};

use moka::sync::Cache;
use parking_lot::Mutex;
use stockade_core::{Key, Version};

use super::{
    Entry,
    spreads::{SpreadCopy, Spreads},
    window::{Judgement, Window},
};
use crate::{
    feed::FeedEvent,
    metrics::Metrics,
    store::{Action, FeedEntry, Uptime},
};

/// What an entry weighs beside its content: its key, its bookkeeping and moka's.
const OVERHEAD_BYTES: usize = 640;

struct Slot {
    entry: Entry,
    /// The start of the follower under which it was admitted.
    epoch: u64,
    /// When this replica asked the primary for it; never, if it came from elsewhere.
    read: Uptime,
    is_vouched: bool,
    hits: AtomicU32,
}

/// An entry, and the time before which it includes every acknowledged write.
#[derive(Clone)]
pub struct Cached {
    slot: Arc<Slot>,
    pub as_of: Uptime,
}

impl Cached {
    pub fn entry(&self) -> &Entry {
        &self.slot.entry
    }

    /// Whether its freshness rests on the follower, and not only on when it was read.
    pub fn is_vouched(&self) -> bool {
        self.slot.is_vouched
    }
}

pub struct Local {
    slots: Cache<Key, Arc<Slot>, foldhash::fast::RandomState>,
    /// Every change to `slots` is made under this lock, so no load can put back what the follower
    /// has just removed. Reads take no lock.
    window: Mutex<Window>,
    /// It may take as many bytes again.
    pub spreads: Spreads,
    epoch: AtomicU64,
    /// The follower's time.
    complete_to: AtomicI64,
    /// When this replica last noted a write of its own.
    last_write: AtomicI64,
    /// `last_write`, as it was when the follower last started and the window was emptied.
    last_forgotten_write: AtomicI64,
    metrics: Arc<Metrics>,
}

impl Local {
    pub fn new(bytes: u64, metrics: Arc<Metrics>) -> Self {
        let slots = Cache::builder()
            .max_capacity(bytes)
            .weigher(|_, slot: &Arc<Slot>| {
                let content = &slot.entry.content;
                (OVERHEAD_BYTES + content.message.len() + content.positions.len())
                    .try_into()
                    .unwrap_or(u32::MAX)
            })
            .build_with_hasher(foldhash::fast::RandomState::default());
        Self {
            slots,
            window: Mutex::default(),
            spreads: Spreads::new(bytes),
            epoch: AtomicU64::new(0),
            complete_to: AtomicI64::new(Uptime::NEVER.0),
            last_write: AtomicI64::new(Uptime::NEVER.0),
            last_forgotten_write: AtomicI64::new(Uptime::NEVER.0),
            metrics,
        }
    }

    /// The copy here, without counting a read of it.
    pub fn peek(&self, key: &Key) -> Option<Cached> {
        let epoch = self.epoch.load(SeqCst);
        // The time comes first: the follower moves it only after removing what is outdated by then.
        let complete_to = Uptime(self.complete_to.load(SeqCst));
        let slot = self.slots.get(key)?;
        // The time of one start of the follower says nothing of an entry from another.
        (slot.epoch == epoch && self.epoch.load(SeqCst) == epoch).then(|| copy(slot, complete_to))
    }

    pub fn get(&self, key: &Key) -> Option<Cached> {
        self.peek(key).inspect(|copy| _ = copy.slot.hits.fetch_add(1, Relaxed))
    }

    pub fn get_spread(&self, key: &Key) -> Option<SpreadCopy> {
        self.spreads.get(key, Uptime(self.complete_to.load(SeqCst)))
    }

    /// The generation that is being followed; 0 if none is yet.
    pub fn generation(&self) -> i64 {
        self.window.lock().generation()
    }

    /// The newest version that this replica has heard of lately; 0 if none.
    pub fn newest(&self, key: &Key) -> Version {
        self.window.lock().newest(key)
    }

    /// A copy from before this time may miss a write of this replica's that [`Local::newest`] no longer
    /// knows of. Versions cannot be carried over a restart, since a failover may reuse their numbers.
    pub fn last_forgotten_write(&self) -> Uptime {
        Uptime(self.last_forgotten_write.load(SeqCst))
    }

    /// Keeps the entry unless something newer is known. Returns it either way, with its true
    /// freshness, and says whether it is of the generation being followed.
    ///
    /// `read` is when this replica asked the primary for it. The time in an entry is by another
    /// machine's clock, so one from Redis or the standby is fresh only as far as the follower vouches.
    pub fn admit(&self, key: &Key, entry: Entry, read: Uptime) -> (Cached, bool) {
        let window = self.window.lock();
        let (judgement, held) = (window.judge(key, &entry), self.peek(key).map(|copy| copy.slot));
        let hits = AtomicU32::new(held.as_ref().map_or(1, |held| held.hits.load(Relaxed)));
        let is_vouched = judgement == Judgement::Current;
        let slot = Arc::new(Slot { entry, epoch: self.epoch.load(SeqCst), read, is_vouched, hits });
        let rank = |slot: &Slot| (slot.entry.version, slot.is_vouched, slot.read);
        match (judgement, held) {
            (Judgement::Foreign, _) => {}
            (Judgement::Outdated, _) => self.count_refusal("older"),
            (_, Some(held)) if held.entry.version > slot.entry.version => {
                self.count_refusal("older");
            }
            (Judgement::Unknown, _) if read == Uptime::NEVER => {}
            (_, Some(held)) if rank(&held) >= rank(&slot) => {}
            _ => self.slots.insert(key.clone(), slot.clone()),
        }
        (copy(slot, Uptime(self.complete_to.load(SeqCst))), judgement != Judgement::Foreign)
    }

    fn count_refusal(&self, why: &str) {
        self.metrics.old_versions_refused.with_label_values(&["local", why]).inc();
    }

    fn remove_older(&self, key: &Key, version: Version) {
        if self.slots.contains_key(key)
            && self.slots.get(key).is_some_and(|slot| slot.entry.version < version)
        {
            self.slots.invalidate(key);
        }
    }

    /// Notes this replica's own writes, which have committed by `now`, so that it shows them at once.
    pub fn note_writes(&self, versions: impl Iterator<Item = (Key, Version)>, now: Uptime) {
        let mut window = self.window.lock();
        self.last_write.fetch_max(now.0, SeqCst);
        for (key, version) in versions {
            window.note(&key, version, false);
            self.spreads.announce(&key, version, Uptime::NEVER);
            self.remove_older(&key, version);
        }
    }

    pub fn apply(&self, event: &FeedEvent) {
        let mut window = self.window.lock();
        match *event {
            FeedEvent::Restart { generation, step } => {
                self.last_forgotten_write.store(self.last_write.load(SeqCst), SeqCst);
                self.complete_to.store(Uptime::NEVER.0, SeqCst);
                self.epoch.fetch_add(1, SeqCst);
                self.slots.invalidate_all();
                self.spreads.restart(generation);
                window.restart(generation, step);
            }
            FeedEvent::Step { step, entries } => {
                for entry in entries {
                    self.follow(&mut window, entry);
                }
                window.finish_step(step);
            }
            FeedEvent::CompleteTo(time) => self.complete_to.store(time.0, SeqCst),
        }
    }

    fn follow(&self, window: &mut Window, entry: &FeedEntry) {
        let key = entry.key();
        match entry.action {
            Some(Action::Evict) => {
                self.slots.invalidate(&key);
                self.spreads.evict(&key);
            }
            Some(Action::Warm) => {}
            None => {
                self.remove_older(&key, entry.version);
                self.spreads.announce(&key, entry.version, Uptime(self.complete_to.load(SeqCst)));
                match entry.version.cmp(&window.note(&key, entry.version, true)) {
                    Ordering::Less => self.count_refusal("older"),
                    Ordering::Equal => self.count_refusal("repeated"),
                    Ordering::Greater => {}
                }
            }
        }
    }

    /// The keys held here that `accepts`, the most read first, and at most `limit` of them. Counts
    /// are halved as they are looked at, so that they favour the present. It visits every entry.
    pub fn busiest(&self, limit: usize, accepts: impl Fn(&Key) -> bool) -> Vec<Key> {
        let halve = |hits: &AtomicU32| hits.fetch_sub(hits.load(Relaxed) / 2, Relaxed);
        // A random tiebreak lets the reconciler reach every entry in time.
        let ranked = self.slots.iter().filter(|(key, _)| accepts(key));
        let mut ranked: Vec<_> = ranked
            .map(|(key, slot)| (Reverse(halve(&slot.hits)), fastrand::u32(..), key))
            .collect();
        ranked.sort_unstable_by_key(|(hits, tiebreak, _)| (*hits, *tiebreak));
        ranked.into_iter().take(limit).map(|(.., key)| Key::clone(&key)).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.slots.run_pending_tasks();
        self.slots.weighted_size() + self.spreads.bytes()
    }
}

fn copy(slot: Arc<Slot>, complete_to: Uptime) -> Cached {
    Cached { as_of: if slot.is_vouched { slot.read.max(complete_to) } else { slot.read }, slot }
}

#[cfg(test)]
mod tests {
    use stockade_core::{OwnerId, SkuId, Time, WarehouseId};

    use super::*;
    use crate::cache::Content;

    #[test]
    fn a_copy_that_misses_an_own_write_is_known_by_its_time_though_a_failover_reused_the_version() {
        let local = Local::new(1 << 20, Arc::default());
        let key =
            Key::item(&OwnerId::trusted("acme"), &WarehouseId::trusted("w"), &SkuId::trusted("X"));
        local.apply(&FeedEvent::Restart { generation: 7, step: 10 });
        assert_eq!(local.last_forgotten_write(), Uptime::NEVER);

        // The old primary got to version 9. The new one lost all after 3, and is written to here.
        let lost = [FeedEntry { version: 9, ..FeedEntry::about(&key) }];
        local.apply(&FeedEvent::Step { step: 11, entries: &lost });
        local.note_writes([(key.clone(), 4)].into_iter(), Uptime(50));
        local.apply(&FeedEvent::Restart { generation: 8, step: 10 });
        local.apply(&FeedEvent::CompleteTo(Uptime(40)));

        let content = Content { step: 10, ..Content::default() };
        let entry = Entry { generation: 8, version: 3, read_time: Time(1), content };
        let (copy, _) = local.admit(&key, entry, Uptime::NEVER);
        assert_eq!((copy.as_of, local.last_forgotten_write()), (Uptime(40), Uptime(50)));
    }
}
