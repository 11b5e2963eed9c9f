//! Stockade, an inventory authority for warehouses.
//!
//! Imports point down this list: `cli`, `server`, `app`, `grpc`, then `authority` beside `sync` and
//! `display`, then `cache`, `feed`, `store` and `wire`. Nothing flows from a cache into a decision:
//! `authority` imports none of `display`, `sync`, `cache` and `feed`.

mod access;
mod app;
mod authority;
pub mod cache;
pub mod cli;
mod crypto;
pub mod dev;
mod display;
mod feed;
mod grpc;
#[cfg(test)]
mod layering;
mod metrics;
mod periodic;
mod server;
mod settings;
mod store;
mod sync;
mod telemetry;
mod trouble;
mod wire;
