//! Core types to and from protobuf. Everything that callers send is checked here.

mod catalog;
mod failure;
mod field;
mod inventory;
pub mod messages;
pub mod paging;
mod warehouse;
mod write;

pub use self::{
    failure::Failure,
    field::{Field, decode, field},
    write::{Render, Write, changes_in, outcome, replayed},
};

pub type Result<T, E = Failure> = std::result::Result<T, E>;
