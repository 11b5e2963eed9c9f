//! A watcher's place in the feed. Callers store it, so every version of it must go on resuming.

use serde::{Deserialize, Serialize};
use stockade_api::v1::ErrorReason;
use stockade_core::Time;

use crate::{store::feed::Point, wire::Failure};

/// Where a stream goes on from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cursor {
    pub(super) point: Point,
    /// How many of the step's changes are behind the cursor, if not all. It counts those that a
    /// filter leaves out too, so it means the same under any filter.
    pub(super) passed: Option<u64>,
    pub as_of: Time,
}

impl Cursor {
    /// The cursor after the whole of the step at `point`.
    pub(super) fn after(point: Point, as_of: Time) -> Self {
        Self { point, passed: None, as_of }
    }

    /// Moves past the whole of the step at `point`. The time that a stream reports never goes back.
    pub(super) fn pass(&mut self, point: Point, as_of: Time) {
        *self = Self::after(point, self.as_of.max(as_of));
    }

    /// The number of the first step that is not wholly behind the cursor.
    pub(super) fn next_step(&self) -> i64 {
        self.point.step + i64::from(self.passed.is_none())
    }
}

pub(super) fn expired() -> Failure {
    let message =
        "the feed no longer holds this cursor: watch without one, then read the stock afresh";
    Failure::new(ErrorReason::CursorExpired, message)
}
