//! Tests of the rules, on a store in memory that checks the invariants after every request.

mod batches;
mod commands;
mod eviction;
mod floor;
mod floor_invariants;
mod generator;
mod invariants;
mod picking;
mod properties;
mod reservations;
mod store;
mod table;
mod zones;
