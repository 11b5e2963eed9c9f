//! The feed: every commit, in one order without gaps. The relay that makes it is a database function.

mod follower;
mod watcher;

pub use self::{
    follower::{Follower, News, Progress},
    watcher::{Interest, Watcher},
};
