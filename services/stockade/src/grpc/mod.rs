//! The gRPC handlers, the table that routes calls to them, and the stack in front of both.

mod admin;
mod availability;
mod call;
mod codec;
mod display;
mod gets;
mod lists;
mod picks;
mod reply;
mod router;
mod routes;
pub mod stack;
mod trace_batch;
mod trail;
mod watch;
mod write;

pub use self::routes::{ROUTES, Route};
