//! A replica's two clocks: a monotonic one for every age, and the service's time for every date.
//!
//! The service's time is the primary's, read without asking it. It follows a step of the primary's
//! clock only if this machine's clock has made the same step. Otherwise it runs on as before, so that
//! one wrong clock can expire and prune nothing.

use std::{
    ops::{Add, Sub},
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use stockade_core::Time;

/// Clocks that are closer than this agree.
const TOLERANCE: Duration = Duration::from_millis(500);

/// A reading of the monotonic clock, in microseconds. It means nothing to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(pub i64);

impl Uptime {
    /// Before every reading, and before any limit that is counted back from one.
    pub const NEVER: Self = Self(i64::MIN);

    /// How long after `earlier` this is; zero if it is not after.
    pub fn since(self, earlier: Self) -> Duration {
        Time(self.0).since(Time(earlier.0))
    }
}

impl Default for Uptime {
    fn default() -> Self {
        Self::NEVER
    }
}

impl Add<Duration> for Uptime {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self((Time(self.0) + duration).0)
    }
}

impl Sub<Duration> for Uptime {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self((Time(self.0) - duration).0.max(Self::NEVER.0 + 1))
    }
}

/// What the primary's clock and this machine's showed, each as its time at an uptime of zero.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// The primary's lies between these, since its reply took time.
    earliest: i64,
    latest: i64,
    system: i64,
}

impl Reading {
    /// How far the primary's clock is ahead of the one that has this origin, at least.
    fn lead_over(self, origin: i64) -> i64 {
        origin.clamp(self.earliest, self.latest) - origin
    }

    fn agrees_with(self, origin: i64) -> bool {
        u128::from(self.lead_over(origin).unsigned_abs()) <= TOLERANCE.as_micros()
    }

    /// The origin of the service's time from now on. Two of the three clocks outvote the other.
    fn correct(self, origin: i64) -> i64 {
        if self.agrees_with(origin) {
            // It moves only as far as it is proved wrong, so a slow reply cannot set it back.
            origin + self.lead_over(origin)
        } else if self.agrees_with(self.system) {
            self.earliest
        } else {
            origin
        }
    }

    /// The origin for a replica that has just started, and finds the two clocks apart. The earlier
    /// expires less, unless it is proved slow by a time that the service has `recorded` already. Both
    /// may be wrong then, so the later counts only if it is the nearer to that time.
    fn choose(self, recorded: i64) -> i64 {
        let (earlier, later) = (self.earliest.min(self.system), self.earliest.max(self.system));
        let floor = (Time(recorded) - TOLERANCE).0;
        if !(earlier < floor && floor <= later) {
            earlier
        } else if later.abs_diff(recorded) < earlier.abs_diff(recorded) {
            later
        } else {
            recorded
        }
    }
}

pub struct Clock {
    start: Instant,
    /// The service's time at `start`.
    origin: AtomicI64,
    /// Absent until the primary has been asked.
    last_reading: Mutex<Option<Reading>>,
}

impl Default for Clock {
    fn default() -> Self {
        let origin = AtomicI64::new(jiff::Timestamp::now().as_microsecond());
        Self { start: Instant::now(), origin, last_reading: Mutex::default() }
    }
}

impl Clock {
    pub fn uptime(&self) -> Uptime {
        Uptime(0) + self.start.elapsed()
    }

    /// The service's time.
    pub fn now(&self) -> Time {
        self.time_at(self.uptime())
    }

    /// The service's time at `uptime`; the epoch for [`Uptime::NEVER`].
    pub fn time_at(&self, uptime: Uptime) -> Time {
        Time(self.origin.load(Relaxed).saturating_add(uptime.0).max(0))
    }

    /// The primary's clock showed `time` between `asked` and now.
    pub(super) fn reading(&self, asked: Uptime, time: Time) -> Reading {
        let (system, now) = (jiff::Timestamp::now().as_microsecond(), self.uptime());
        Reading { earliest: time.0 - now.0, latest: time.0 - asked.0, system: system - now.0 }
    }

    /// Whether the service's time cannot be set from `reading` without [`Clock::start_from`].
    pub(super) fn is_undecided(&self, reading: Reading) -> bool {
        self.last_reading.lock().is_none() && !reading.agrees_with(reading.system)
    }

    /// `recorded` is the latest time that any replica has stored.
    pub(super) fn start_from(&self, reading: Reading, recorded: Time) {
        let mut last = self.last_reading.lock();
        if last.is_none() {
            self.origin.store(reading.choose(recorded.0 - self.uptime().0), Relaxed);
            *last = Some(reading);
        }
    }

    pub(super) fn observe(&self, reading: Reading) {
        let mut last = self.last_reading.lock();
        let origin = self.origin.load(Relaxed);
        let corrected = if last.is_some() { reading.correct(origin) } else { reading.earliest };
        self.origin.store(corrected, Relaxed);
        *last = Some(reading);
    }

    /// How many seconds the primary's clock is ahead of this machine's, and whether they disagree.
    #[allow(clippy::cast_precision_loss, reason = "it is exact for 285 years")]
    pub fn skew(&self) -> (f64, bool) {
        self.last_reading.lock().map_or((0.0, false), |reading| {
            (reading.lead_over(reading.system) as f64 / 1e6, !reading.agrees_with(reading.system))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: i64 = 1000;
    const MINUTE: i64 = 60_000 * MILLI;

    fn reading(primary: i64, system: i64) -> Reading {
        Reading { earliest: primary - MILLI, latest: primary + MILLI, system }
    }

    #[test]
    fn only_a_step_that_both_clocks_make_is_followed() {
        for (primary, system, expected) in [
            (0, 0, 0),
            (100 * MILLI, 0, 99 * MILLI),
            (-100 * MILLI, 0, -99 * MILLI),
            (100 * MILLI, MINUTE, 99 * MILLI),
            (MINUTE, 0, 0),
            (-MINUTE, 0, 0),
            (0, MINUTE, 0),
            (MINUTE, -MINUTE, 0),
            (MINUTE, MINUTE, MINUTE - MILLI),
            (-MINUTE, -MINUTE, -MINUTE - MILLI),
        ] {
            assert_eq!(reading(primary, system).correct(0), expected, "{primary}, {system}");
        }
    }

    #[test]
    fn a_start_between_two_clocks_takes_the_earlier_that_is_not_before_the_records() {
        for (primary, system, recorded, expected) in [
            (MINUTE, 0, -MILLI, 0),
            (-MINUTE, 0, -MILLI, 0),
            (0, MINUTE, -MILLI, -MILLI),
            (0, -MINUTE, 100 * MILLI, -MILLI),
            (MINUTE, 0, 2 * MINUTE, 0),
            (MINUTE, -1000 * MILLI, 0, 0),
        ] {
            assert_eq!(reading(primary, system).choose(recorded), expected, "{primary}, {system}");
        }
    }
}
