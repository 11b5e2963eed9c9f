//! The one order of precedence in an item. It says who keeps stock when some vanishes, and who gets
//! it next. The lesser comes first, and the greater gives way first.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{ReservationId, Time};

/// What sort of claim a reservation has on an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldClass {
    Picked = -1,
    /// It holds no stock of the item, and is listed only so that it can be found.
    Unallocated = 0,
    Firm = 1,
    Expiring = 2,
}

/// Picked goods; then reservations without a deadline; then the higher priority; then the older.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Precedence {
    pub class: HoldClass,
    pub priority: Reverse<i32>,
    pub create_time: Time,
}

impl Precedence {
    /// That of a reservation which is being made, and so is newer than any other.
    pub fn of_newcomer(has_deadline: bool, priority: i32) -> Self {
        let class = if has_deadline { HoldClass::Expiring } else { HoldClass::Firm };
        Self { class, priority: Reverse(priority), create_time: Time::LATEST }
    }
}

/// A reservation's place in that order. Its id settles a tie.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub precedence: Precedence,
    pub reservation_id: ReservationId,
}

impl Rank {
    pub(crate) fn is_picked(&self) -> bool {
        self.precedence.class == HoldClass::Picked
    }
}
