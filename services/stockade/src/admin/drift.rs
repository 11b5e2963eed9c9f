//! How a cache's entry can differ from the primary's.

use std::cmp::Ordering;

use crate::cache::Entry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    Behind,
    Ahead,
    /// The same version with other content, or no entry at all.
    Content,
}

impl Drift {
    /// `cached` must have been read before `truth`, or it could be ahead with good reason.
    pub fn between(cached: &Entry, truth: &Entry) -> Option<Self> {
        match cached.version.cmp(&truth.version) {
            _ if cached.generation != truth.generation => None,
            Ordering::Less => Some(Self::Behind),
            Ordering::Greater => Some(Self::Ahead),
            Ordering::Equal => (!cached.shows_the_same(truth)).then_some(Self::Content),
        }
    }
}
