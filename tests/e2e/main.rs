//! End-to-end tests: real `stockade` processes on real PostgreSQL and Redis.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod dev;
mod harness;
mod stock;
