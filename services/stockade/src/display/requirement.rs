//! The one rule for whether a reader may have a cached copy, from whichever tier.

use stockade_core::Version;

use crate::{cache::Cached, store::Uptime};

/// What a copy must be for one reader.
#[derive(Clone, Copy, Default)]
pub struct Requirement {
    pub min_version: Version,
    /// A copy is fresh if it includes every write that was acknowledged before this.
    pub fresh_since: Uptime,
    /// A copy that is older than this is not shown at all.
    pub usable_since: Uptime,
    /// Why only the primary may answer, if that is so.
    pub primary_only: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Fresh,
    /// It may be shown, marked as stale: at once from memory, and otherwise only if the primary fails.
    Stale,
    /// It may not be shown, for this `fallback_reason`.
    Unfit(&'static str),
}

impl Requirement {
    pub fn fit(&self, copy: &Cached) -> Fit {
        match self.primary_only {
            Some(reason) => Fit::Unfit(reason),
            None if copy.entry().version < self.min_version => Fit::Unfit("min_version"),
            None if copy.as_of < self.usable_since => Fit::Unfit("too_stale"),
            None if copy.as_of < self.fresh_since => Fit::Stale,
            None => Fit::Fresh,
        }
    }
}
