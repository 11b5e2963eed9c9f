//! Real `stockade`, PostgreSQL and Redis processes on loopback, and the means to break them.
//!
//! Every [`Stack`] has servers of its own, so tests share nothing. Nothing outlives its handle, or
//! the test binary. A helper that cannot do its job panics, and logs are printed on a panic.
//!
//! ```no_run
//! use stockade_tests::harness::*;
//!
//! # async fn story() {
//! let stack = Stack::builder().replicas(2).start().await;
//! let (a, b) = (stack.replica(0), stack.replica(1));
//!
//! a.send(receive("X", 10)).await.unwrap();
//! a.send(reserve("order-1", &[("X", 3)])).await.unwrap();
//! a.kill().await;
//!
//! assert_eq!(b.stock("X").await, (10, 3, 7));
//! assert_eq!(refusal(b.send(reserve("order-2", &[("X", 8)])).await), "INSUFFICIENT_STOCK");
//! eventually_eq((10, 3, 7), async || b.displayed("X").await).await;
//! stack.finish().await;
//! # }
//! ```

mod client;
mod fake_clock;
mod http;
mod port;
mod postgres;
mod programs;
mod proxy;
mod redis;
mod replica;
mod replication;
mod requests;
mod server;
mod stack;
mod wait;

pub use self::{
    client::{Call, Client, Transport, reason, refusal, totals},
    http::{Metrics, Sample, http_get},
    port::Port,
    postgres::Postgres,
    programs::{Ran, repository, run, stockade, stockade_bin, temp_folder, tool},
    proxy::Proxy,
    redis::Redis,
    replica::Replica,
    requests::*,
    server::{Server, descendants, is_alive},
    stack::{Stack, StackBuilder},
    wait::{PATIENCE, eventually, eventually_eq, eventually_some},
};
