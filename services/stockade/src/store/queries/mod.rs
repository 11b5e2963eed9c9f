//! Every statement but a commit's, as methods of a connection, grouped by what they are about.

pub mod answers;
pub mod audit;
pub mod delivery;
pub mod feed;
pub mod health;
mod holders;
pub mod ledger;
pub mod lists;
pub mod records;
pub mod repairs;
pub mod upkeep;
