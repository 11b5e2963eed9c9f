//! Where the ledger has the changes that name a reservation. The reservation keeps that itself, so a
//! step of an order adds no row to any index.

use serde::{Deserialize, Serialize};

use crate::Version;

/// An allotment may be drawn on without end, and its record must not grow with that.
const MOST_SPANS: usize = 32;

/// Versions of one item, among which are some that name the reservation. Stored as `[step, first, last]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[Version; 3]", into = "[Version; 3]")]
pub struct Span {
    /// The version that the reservation got from the first of them.
    pub step: Version,
    pub first: Version,
    pub last: Version,
}

impl From<[Version; 3]> for Span {
    fn from([step, first, last]: [Version; 3]) -> Self {
        Self { step, first, last }
    }
}

impl From<Span> for [Version; 3] {
    fn from(Span { step, first, last }: Span) -> Self {
        [step, first, last]
    }
}

/// Adds one change to a trail. One that is too long joins the two spans that are nearest each other.
pub(crate) fn extend(trail: &mut Vec<Span>, step: Version, version: Version) {
    trail.push(Span { step, first: version, last: version });
    let gap = |index: &usize| trail[*index].first.saturating_sub(trail[index - 1].last);
    if trail.len() > MOST_SPANS
        && let Some(index) = (1..trail.len()).min_by_key(gap)
    {
        trail[index - 1].last = trail.remove(index).last;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trail_stays_short_and_covers_every_change_once() {
        let (mut trail, versions) = (Vec::new(), (1..500_u64).map(|step| (step, step * step)));
        versions.clone().for_each(|(step, version)| extend(&mut trail, step, version));
        assert_eq!(trail.len(), MOST_SPANS);
        for (_, version) in versions {
            let covering = trail.iter().filter(|span| (span.first..=span.last).contains(&version));
            assert_eq!(covering.count(), 1, "version {version}");
        }
    }
}
