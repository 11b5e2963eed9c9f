//! The operations. Each checks first and then edits; a refusal drops its edits.

mod batches;
mod catalog;
mod floor;
mod orders;
mod picking;
mod rule;
mod shortage;

pub(crate) use self::rule::Rule;
pub use self::{
    batches::*,
    catalog::*,
    floor::*,
    orders::*,
    rule::{At, Portion, line_number},
};
