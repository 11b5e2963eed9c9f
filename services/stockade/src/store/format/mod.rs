//! The forms in which records, changes and feed entries are stored.
//!
//! A replica would drop a field that it does not know from any record that it rewrites. So a release
//! that adds one, or a kind of change or record, raises [`FORMAT`] in a migration, and the database then
//! refuses every replica that knows another.

mod feed_entry;
#[cfg(test)]
mod golden;
mod ledger_line;
mod record;
mod reservation_entry;
mod spot;

pub use self::{
    feed_entry::{Action, FeedEntry, Traced},
    ledger_line::{LedgerLine, MOST_A_RUN},
    record::{Parsed, parse_item, parse_record},
    reservation_entry::{OutboxLine, is_reservation_entry, parse_reservation_entry},
    spot::SpotColumns,
};

/// The one format that this build reads and writes. The table `stockade.format` has the database's.
pub const FORMAT: i32 = 2;
