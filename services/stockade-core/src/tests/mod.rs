//! Tests of the rules, on a store in memory that checks the invariants after every request.

mod batches;
mod commands;
mod eviction;
mod floor;
mod floor_invariants;
mod generator;
mod invariants;
mod order_invariants;
mod picking;
mod properties;
mod reservations;
mod sourcing;
mod split_orders;
mod store;
mod table;
mod waiting;
mod zones;
