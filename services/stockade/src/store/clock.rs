//! The primary's clock, read without asking it.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Instant,
};

use stockade_core::Time;

/// This process's monotonic clock, anchored to the times that the primary reports.
pub struct Clock {
    start: Instant,
    /// The primary's time at `start`.
    anchor: AtomicI64,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            start: Instant::now(),
            anchor: AtomicI64::new(jiff::Timestamp::now().as_microsecond()),
        }
    }
}

impl Clock {
    pub fn now(&self) -> Time {
        Time(self.anchor.load(Relaxed)) + self.start.elapsed()
    }

    /// Notes that the primary's clock showed `time` between `asked` and now. The anchor moves only
    /// as far as that proves it wrong, so a slow reply cannot set the clock back.
    pub(super) fn observe(&self, asked: Instant, time: Time) {
        let (earliest, latest) =
            (time - self.start.elapsed(), time - asked.duration_since(self.start));
        self.anchor.fetch_max(earliest.0, Relaxed);
        self.anchor.fetch_min(latest.0, Relaxed);
    }
}
