//! The checker: holds a run's history against the ledger, by the API's promises alone.
//!
//! It shares no code with the service. It does its own arithmetic, and knows what each request
//! means only from the [`Term`](crate::history::Term)s that the clients wrote down.

mod claims;
mod dates;
mod effects;
mod inbounds;
mod ledger;
mod orders;
mod reads;
mod reservation_feed;
#[cfg(test)]
mod tests;
mod timeline;
mod writes;

pub use self::ledger::Ledger;
use self::timeline::Timeline;
use crate::{history::History, items::Item, verdict::Verdict};

/// `ledgers` has one ledger for each item. Those of products are filled in from the answers.
pub fn check(history: &History, ledgers: &mut [Ledger], verdict: &mut Verdict) {
    ledger::add_products(&history.writes, ledgers);
    writes::exactly_once(&history.writes, ledgers, verdict);
    effects::as_asked(&history.writes, ledgers, verdict);
    effects::documents_agree(&history.writes, ledgers, verdict);
    claims::are_backed(&history.writes, ledgers, verdict);
    claims::add_up(&history.writes, ledgers, verdict);
    claims::waiting_lines_come_first(&history.writes, ledgers, verdict);
    inbounds::add_up(&history.writes, ledgers, verdict);
    orders::are_whole(&history.writes, verdict);
    orders::steps_are_whole(&history.writes, verdict);

    let timelines: Vec<_> =
        Item::all().map(|item| Timeline::new(&ledgers[item.index()], &history.writes)).collect();
    writes::in_real_time_order(ledgers, &timelines, verdict);
    writes::refusals_are_true(&history.writes, ledgers, &timelines, verdict);
    orders::refusals_are_true(&history.writes, ledgers, &timelines, verdict);
    dates::nothing_expires_early(&history.writes, ledgers, verdict);
    for item in Item::stocks().map(Item::index) {
        dates::are_true(history, &ledgers[item], &timelines[item], verdict);
    }
    for read in &history.reads {
        let item = read.shown.item.index();
        reads::is_fresh(read, &history.losses, &ledgers[item], &timelines[item], verdict);
    }
    for sum in &history.sums {
        reads::sum_is_fresh(sum, &history.losses, ledgers, &timelines, verdict);
    }
    for watch in &history.watches {
        reservation_feed::is_whole(watch, history, verdict);
        reads::feed_is_whole(watch, &history.losses, ledgers, &timelines, verdict);
    }
}
