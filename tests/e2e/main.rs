//! End-to-end tests: real `stockade` processes on real PostgreSQL and Redis.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod cli;
mod dev;
mod examples;
mod harness;
mod helm;
mod import;
mod stock;
mod sync;
