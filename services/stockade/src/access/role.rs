//! The roles that a token can have.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A set of calls that a token may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads, lists and watches, as every other role does too
    Reader,
    /// Reserves, confirms, amends, commits, releases and takes returns
    Orders,
    /// Commits, takes returns, moves stock and reports short picks
    Picking,
    /// Expects, receives, counts, adjusts, moves, locks and transfers stock, and edits products
    Warehouse,
    /// Inspects and repairs the caches, verifies the ledger, and edits products
    Admin,
}

impl Role {
    pub fn join(roles: &[Self], separator: &str) -> String {
        let names: Vec<_> = roles.iter().map(|role| format!("{role:?}").to_lowercase()).collect();
        names.join(separator)
    }
}
