//! The reservations' versions in the feed, against the replies and against what was left open.

use std::collections::{HashMap, HashSet};

use stockade_api::v1::ReservationState;

use crate::{
    history::{History, Standing, Time, Watch, WriteId},
    verdict::{Promise, Verdict},
};

pub fn is_whole(watch: &Watch, history: &History, verdict: &mut Verdict) {
    let mut seen = HashMap::<WriteId, Vec<(Standing, Time)>>::new();
    for &(standing, promised) in &watch.reservations {
        let versions = seen.entry(standing.id).or_default();
        let last = versions.last().map_or(0, |(last, _)| last.version);
        // A watcher of one warehouse misses the versions in which an order had no part there.
        let follows =
            standing.version == last + 1 || watch.warehouse.is_some() && standing.version > last;
        verdict.check(Promise::ReservationFeed, follows, None, || {
            format!("a watcher got {standing:?} after version {last}")
        });
        versions.push((standing, promised));
    }

    for write in &history.writes {
        let Some(document) = write.document() else { continue };
        let Some(told) = document.standing else { continue };
        let is_watched = watch.warehouse.is_none_or(|only| {
            (document.lines.iter())
                .any(|line| line.item.warehouse() == only && document.claim(line.item) > 0)
        });
        if is_watched {
            let got = seen
                .get(&told.id)
                .into_iter()
                .flatten()
                .find(|(got, _)| got.version == told.version);
            let agrees =
                got.is_some_and(|&(got, promised)| got == told && promised <= write.answered);
            verdict.check(Promise::ReservationFeed, agrees, None, || {
                format!("a reply at {} had {told:?}; a watcher got {got:?}, with the as_of_time before it", write.answered)
            });
        }
    }

    // No reply shows a loss, a fill or an expiry, so the last version is held to the end of the run.
    if watch.warehouse.is_none() {
        let last = |id| seen.get(&id).and_then(|versions| versions.last()).map(|(last, _)| *last);
        for &open in &history.left_open {
            verdict.check(Promise::ReservationFeed, last(open.id) == Some(open), None, || {
                format!("a watcher ended at {:?}, and not at {open:?}", last(open.id))
            });
        }
        let open: HashSet<_> = history.left_open.iter().map(|open| open.id).collect();
        for last in seen.keys().filter(|id| !open.contains(id)).filter_map(|&id| last(id)) {
            verdict.check(
                Promise::ReservationFeed,
                last.state != ReservationState::Active,
                None,
                || format!("a watcher ended at {last:?}, which has closed since"),
            );
        }
    }
}
