//! Tests of the rules, on a store in memory that checks the invariants after every request.

mod commands;
mod eviction;
mod floor;
mod generator;
mod invariants;
mod properties;
mod reservations;
mod store;
mod table;
