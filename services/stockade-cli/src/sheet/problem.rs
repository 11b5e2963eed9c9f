//! How a fault in a file is reported.

use serde::{Deserialize, Serialize};

/// Why a line cannot be imported, and what settles it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub line: u64,
    pub message: String,
}

/// A cell for a message, cut short if it is long.
pub fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}…\"", &cell[..end]),
        None => format!("\"{cell}\""),
    }
}
