//! Stockade, an inventory authority for warehouses.
//!
//! `layering.rs` lists these modules from the top down, and tests that imports point only that way.

mod access;
mod admin;
mod app;
mod authority;
pub mod cache;
pub mod commands;
mod context;
mod crypto;
mod delivery;
pub mod dev;
mod display;
mod feed;
mod grpc;
mod housekeeping;
#[cfg(test)]
mod layering;
mod metrics;
mod periodic;
mod planner;
mod server;
mod settings;
mod store;
mod telemetry;
mod trouble;
mod wire;
