//! End-to-end tests: real `stockade` processes on real PostgreSQL and Redis.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod cli;
mod connect;
mod dev;
mod examples;
mod floor;
mod harness;
mod helm;
mod import;
mod install;
mod manual;
mod orders;
mod otlp;
mod overload;
mod shutdown;
mod stock;
mod sync;
mod tls;
mod upgrade;
