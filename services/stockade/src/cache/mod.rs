//! The two cache tiers. They hold [`Entry`] values, which are the same for stock and for products.

mod controls;
mod entry;
mod link;
mod local;
mod redis;
mod spreads;
mod window;

pub use self::entry::{Content, Entry, redis_key};
pub(crate) use self::{
    controls::Controls,
    local::{Cached, Local},
    redis::{Fetched, Redis, Stored},
    spreads::SpreadCopy,
};
