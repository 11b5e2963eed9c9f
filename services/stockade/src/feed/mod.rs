//! The feed: every commit, in one order without gaps. The relay that makes it is a database function.

mod batch;
mod cursor;
mod follower;
mod interest;
mod reader;
mod tail;
mod watcher;

pub use self::{
    cursor::Cursor,
    follower::{FeedEvent, Follower, Progress},
    interest::Interest,
    tail::Tail,
    watcher::{Changes, LargeChange, Watcher},
};
