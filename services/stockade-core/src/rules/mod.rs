//! The operations, one a file. Each checks first and then edits; a refusal drops its edits.

mod catalog;
mod floor;
mod orders;
mod rule;

pub(crate) use self::rule::Rule;
pub use self::{
    catalog::*,
    floor::*,
    orders::*,
    rule::{At, Portion, line_number},
};
