//! The gRPC handlers, and the table that routes calls to them.

mod admin;
mod call;
mod codec;
mod display;
mod gets;
mod lists;
mod router;
mod routes;
mod watch;
mod write;

pub use self::{
    router::Router,
    routes::{Class, ROUTES, Route},
};
