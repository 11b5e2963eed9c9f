//! What has changed lately, and the rule that decides from it whether an entry is current.

use std::hash::BuildHasher;

use foldhash::HashMap;
use stockade_core::{Key, Version};

use super::Entry;

/// The window holds between this many keys and twice as many.
const HALF: usize = 200_000;

#[derive(Clone, Copy, Default)]
struct Mark {
    /// The newest version that this replica knows of.
    known: Version,
    /// The newest that the feed has brought, which lags for this replica's own writes.
    followed: Version,
}

/// What the window says of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    /// Nothing has changed it since it was read, as far as the feed has been followed.
    Current,
    /// It was read before the window starts, so the feed cannot vouch for it.
    Unknown,
    /// There is a newer version.
    Outdated,
    /// It is from another generation.
    Foreign,
}

/// The latest version of everything that changed after a step of the feed.
///
/// Keys are held as hashes. Should two collide, the one with the lower version looks outdated and
/// is read from the primary, which is slower and never wrong.
#[derive(Default)]
pub struct Window {
    generation: i64,
    /// Every change after this step is in `older` or `newer`.
    start: i64,
    /// Every change after this step is in `newer`.
    middle: i64,
    /// The last step that was followed.
    end: i64,
    older: HashMap<u64, Mark>,
    newer: HashMap<u64, Mark>,
    hasher: foldhash::quality::RandomState,
}

impl Window {
    /// Starts again after `step` of `generation`.
    pub fn restart(&mut self, generation: i64, step: i64) {
        *self = Self { generation, start: step, middle: step, end: step, ..Self::default() };
    }

    pub fn generation(&self) -> i64 {
        self.generation
    }

    fn mark(&self, hash: u64) -> Mark {
        self.newer.get(&hash).or_else(|| self.older.get(&hash)).copied().unwrap_or_default()
    }

    pub fn newest(&self, key: &Key) -> Version {
        self.mark(self.hasher.hash_one(key)).known
    }

    /// Notes a version, and returns the newest that the feed had brought before.
    pub fn note(&mut self, key: &Key, version: Version, is_from_feed: bool) -> Version {
        if self.newer.len() >= HALF {
            std::mem::swap(&mut self.older, &mut self.newer);
            self.newer.clear();
            // Part of the step after `end` may already be in what is now the older half.
            (self.start, self.middle) = (self.middle, self.end + 1);
        }
        let hash = self.hasher.hash_one(key);
        let Mark { known, followed } = self.mark(hash);
        let mark = Mark {
            known: known.max(version),
            followed: if is_from_feed { followed.max(version) } else { followed },
        };
        self.newer.insert(hash, mark);
        followed
    }

    pub fn finish_step(&mut self, step: i64) {
        self.end = step;
    }

    /// The one rule for entries from every source.
    pub fn judge(&self, key: &Key, entry: &Entry) -> Judgement {
        let newest = self.newest(key);
        if entry.generation != self.generation {
            Judgement::Foreign
        } else if entry.version < newest {
            Judgement::Outdated
        } else if entry.content.step >= self.start {
            Judgement::Current
        } else {
            Judgement::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use stockade_core::{OwnerId, SkuId, Time};

    use super::{Judgement::*, *};
    use crate::cache::Content;

    fn key(number: usize) -> Key {
        Key::product(&OwnerId::trusted("acme"), &SkuId::trusted(&number.to_string()))
    }

    fn window() -> Window {
        let mut window = Window::default();
        window.restart(7, 10);
        window
    }

    fn entry(generation: i64, step: i64, version: Version) -> Entry {
        Entry {
            generation,
            version,
            read_time: Time(1),
            content: Content { step, ..Content::default() },
        }
    }

    #[test]
    fn an_entry_is_current_only_if_nothing_since_its_step_can_have_changed_it() {
        let mut window = window();
        window.note(&key(0), 105, true);
        window.finish_step(11);
        for (key_number, entry, expected) in [
            (0, entry(7, 11, 105), Current),
            (0, entry(7, 12, 106), Current),
            (0, entry(7, 10, 104), Outdated),
            (0, entry(8, 11, 105), Foreign),
            (1, entry(7, 10, 3), Current),
            (1, entry(7, 9, 3), Unknown),
        ] {
            assert_eq!(window.judge(&key(key_number), &entry), expected, "{entry:?}");
        }
    }

    #[test]
    fn a_change_that_leaves_the_window_takes_older_entries_with_it() {
        let mut window = window();
        let before_the_change = entry(7, 10, 104);
        window.note(&key(0), 105, true);
        for number in 1..=2 * HALF {
            window.note(&key(number), 1, true);
            if number % 999 == 0 {
                window.finish_step(window.end + 1);
            }
            assert_ne!(window.judge(&key(0), &before_the_change), Current);
        }
        assert_eq!(window.judge(&key(0), &before_the_change), Unknown);
        assert!(window.older.len() + window.newer.len() <= 2 * HALF);
    }
}
