//! Which versions of an item there can have been at each moment, by the clients' own clock.

use super::Ledger;
use crate::history::{Answer, Time, Write};

/// Both lists are by version, and never fall.
pub struct Timeline {
    /// The version did not exist before this: it or an earlier one had not been asked for.
    not_before: Vec<Time>,
    /// It existed by this: it or a later one had been acknowledged.
    not_after: Vec<Time>,
}

impl Timeline {
    pub fn new(ledger: &Ledger, writes: &[Write]) -> Self {
        let makers = || ledger.entries.iter().map(|entry| writes.get(entry.write?));
        let mut latest = Time::MIN;
        let not_before = makers().map(|write| {
            latest = latest.max(write.map_or(Time::MIN, |write| write.sent));
            latest
        });
        let mut earliest = Time::MAX;
        let not_after = makers().rev().map(|write| {
            let granted = write.filter(|write| matches!(write.answer, Answer::Granted { .. }));
            earliest = earliest.min(granted.map_or(Time::MAX, |write| write.answered));
            earliest
        });
        let mut not_after: Vec<_> = not_after.collect();
        not_after.reverse();
        Self { not_before: not_before.collect(), not_after }
    }

    /// The newest version that had been acknowledged before `time`.
    pub fn at_least(&self, time: Time) -> u64 {
        self.not_after.partition_point(|&known| known < time).saturating_sub(1) as u64
    }

    /// The newest version that can have existed at `time`.
    pub fn at_most(&self, time: Time) -> u64 {
        self.not_before.partition_point(|&asked| asked <= time).saturating_sub(1) as u64
    }

    /// For each version, the two moments between which it was made.
    pub fn spans(&self) -> impl Iterator<Item = (Time, Time)> {
        self.not_before.iter().copied().zip(self.not_after.iter().copied())
    }
}
