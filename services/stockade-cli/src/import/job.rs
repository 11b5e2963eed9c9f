//! What one run of the import is: where it writes, and which document.

use clap::ValueEnum;

use crate::api::Api;

/// Marks an import's changes in the ledger.
pub const BIZ_TYPE: &str = "import";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// The first stock of each position; one that has other stock is reported
    Opening,
    /// Goods that arrived, on top of what is there
    Add,
    /// What is there, in place of what the books say
    Count,
}

impl Mode {
    /// How the `biz_no` starts of an import that was given none.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Opening => "import-opening-",
            Self::Add => "import-add-",
            Self::Count => "import-count-",
        }
    }
}

/// What is being imported, as the ledger knows it.
pub struct Document {
    pub mode: Mode,
    pub biz_no: String,
    /// The user chose the `biz_no`, and so has said whether this is a new document.
    pub named: bool,
}

/// One run: where it writes, and what.
pub struct Job<'a> {
    pub api: &'a Api,
    pub owner: String,
    pub warehouse: String,
    pub operator: String,
    pub document: Document,
}
