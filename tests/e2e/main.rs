//! End-to-end tests: real `stockade` processes on real PostgreSQL and Redis.

mod harness;
