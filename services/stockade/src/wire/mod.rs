//! Core types to and from protobuf. Everything that callers send is checked here.

mod answer;
mod batches;
mod catalog;
mod failure;
mod field;
mod inventory;
mod layout;
pub mod messages;
pub mod paging;
mod place;
mod request;
mod requested;
pub mod reservations;
mod supply;
mod warehouse;
mod write;

pub use self::{
    answer::Answer,
    failure::{Failure, Result},
    field::{Field, field},
    request::{decode, decode_write},
    requested::warehouse_ids,
    write::{Render, Write, changes_in, outcome, replayed},
};
