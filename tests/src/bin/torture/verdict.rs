//! The promises that a run holds the service to, and the ways in which they were broken.

use std::collections::BTreeMap;

use crate::items::Item;

/// How many violations of each promise are kept to be shown.
const EXAMPLES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    ExactlyOnce,
    RefusalsChangeNothing,
    SameAnswer,
    AnswersSurvive,
    AwaitsStandby,
    LedgerAddsUp,
    DoesWhatWasAsked,
    NoOversell,
    NotForSale,
    WaitingFirst,
    WholeOrders,
    ClaimsAddUp,
    IncomingAddsUp,
    TrueRefusals,
    RealTimeOrder,
    TrueDates,
    NoEarlyExpiry,
    WholeFeed,
    ReservationFeed,
    Freshness,
    Recovery,
    Convergence,
}

impl Promise {
    pub const ALL: [(Self, &str); 22] = [
        (Self::ExactlyOnce, "Every acknowledged write is in the ledger exactly once"),
        (Self::RefusalsChangeNothing, "No refused write is in the ledger"),
        (Self::SameAnswer, "Every retry got the same answer"),
        (Self::AnswersSurvive, "No answer was lost, or pruned early"),
        (Self::AwaitsStandby, "No write was answered while only the primary had it"),
        (Self::LedgerAddsUp, "Each change starts where the last ended, and adds up"),
        (Self::DoesWhatWasAsked, "Each change is what its request asked for"),
        (Self::NoOversell, "No item was oversold"),
        (
            Self::NotForSale,
            "Nothing on the dock or under a recall was on sale, or given to an order",
        ),
        (
            Self::WaitingFirst,
            "No newcomer was served before a waiting line that could use the stock",
        ),
        (Self::WholeOrders, "Every order was held or moved wholly, in all of its warehouses"),
        (Self::ClaimsAddUp, "What is reserved or waiting is what the reservations say"),
        (Self::IncomingAddsUp, "What is incoming is what the inbounds are still to bring"),
        (Self::TrueRefusals, "No refusal for lack of stock was false"),
        (Self::RealTimeOrder, "Versions agree with real-time order"),
        (Self::TrueDates, "Each change is dated when it was made"),
        (Self::NoEarlyExpiry, "No reservation or batch expired early"),
        (Self::WholeFeed, "The feed has no gap, repeat or late change"),
        (Self::ReservationFeed, "The feed has every version of every reservation, in order"),
        (Self::Freshness, "Every display answer kept its freshness promise"),
        (Self::Recovery, "The service came back in time after each fault"),
        (Self::Convergence, "Everything converged with no operator"),
    ];
}

#[derive(Debug)]
pub struct Violation {
    pub what: String,
    /// The version whose surroundings in the ledger explain it.
    pub near: Option<(Item, u64)>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub checked: u64,
    pub broken: u64,
    pub examples: Vec<Violation>,
}

#[derive(Debug, Default)]
pub struct Verdict(pub BTreeMap<Promise, Tally>);

impl Verdict {
    /// Counts one check. `what` describes the violation if it does not hold.
    pub fn check(
        &mut self,
        promise: Promise,
        holds: bool,
        near: Option<(Item, u64)>,
        what: impl FnOnce() -> String,
    ) {
        let tally = self.0.entry(promise).or_default();
        tally.checked += 1;
        if !holds {
            tally.broken += 1;
            if tally.examples.len() < EXAMPLES {
                tally.examples.push(Violation { what: what(), near });
            }
        }
    }

    pub fn broken(&self) -> impl Iterator<Item = Promise> {
        self.0.iter().filter(|(_, tally)| tally.broken > 0).map(|(promise, _)| *promise)
    }
}
