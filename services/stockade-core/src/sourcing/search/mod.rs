//! Finds the best set of sites for some demands, by branch and bound. It is deterministic, and bounded
//! by counted work and not by a clock.
//!
//! One set is better than another if it has fewer sites, then less total distance, then more total
//! priority, and then the first site, in the order given, that the other lacks.

mod fewest;
mod fullest;
mod problem;
mod ranking;

use std::{cell::Cell, cmp::Reverse};

pub use self::{fewest::fewest, fullest::fullest};
use crate::Quantity;

#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    pub distance: u64,
    pub priority: i32,
    /// It is in every set, whatever it offers.
    pub is_used: bool,
}

/// A quantity that the offers of the chosen sites have to add up to.
#[derive(Clone, Debug)]
pub struct Demand {
    quantity: Quantity,
    offers: Vec<(usize, Quantity)>,
}

impl Demand {
    /// Each offer names its site by index, and no site twice.
    pub fn new(quantity: Quantity, offers: impl Iterator<Item = (usize, Quantity)>) -> Self {
        Self { quantity, offers: offers.filter(|(_, offer)| offer.is_positive()).collect() }
    }
}

/// The work that a search may still do.
pub struct Budget {
    left: Cell<u64>,
    has_stopped: Cell<bool>,
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self { left: steps.into(), has_stopped: false.into() }
    }

    pub(super) fn spend(&self, steps: usize) {
        self.left.update(|left| left.saturating_sub(steps as u64));
    }

    /// Says whether a search that wants to go on must stop instead.
    fn stops(&self) -> bool {
        self.has_stopped.update(|has_stopped| has_stopped || self.left.get() == 0);
        self.has_stopped.get()
    }

    /// Whether a search was cut short, so that its answer may not be the best.
    pub fn is_spent(&self) -> bool {
        self.has_stopped.get()
    }
}

/// The indexes of the sites, from the one that is best on its own.
pub fn by_preference(sites: &[Site]) -> Vec<usize> {
    let mut order: Vec<_> = (0..sites.len()).collect();
    order.sort_by_key(|index| (sites[*index].distance, Reverse(sites[*index].priority)));
    order
}
