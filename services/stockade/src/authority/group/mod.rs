//! A group: the jobs that are decided together and written by one commit.

mod decide;
mod outcome;
mod size;

pub use self::decide::{Assumptions, Group};
