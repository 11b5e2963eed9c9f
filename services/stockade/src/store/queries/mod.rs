//! Every statement but a commit's, as methods of a connection, grouped by what they are about.

pub mod answers;
pub mod audit;
pub mod batches;
pub mod delivery;
pub mod feed;
pub mod health;
mod holders;
mod inbounds;
pub mod ledger;
pub mod lists;
mod probes;
pub mod records;
pub mod repairs;
pub mod spreads;
mod transfers;
pub mod upkeep;
pub mod warehouses;
