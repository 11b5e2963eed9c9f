//! Orders, the warehouse floor and products, as their callers see them.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

mod bad_input;
pub mod calls;
mod catalog;
mod contention;
mod database;
mod floor;
mod groups;
mod large;
mod limits;
mod lists;
mod plans;
mod reservations;
mod retries;
mod upkeep;
