//! Greedy answers, for a search that has run out of work. Each lists its sites from the most useful.

use std::cmp::Reverse;

use super::problem::{Open, Problem, after};

/// Ranking again after each site costs a pass over all offers, so it looks at no more than this many.
const MOST_OFFERS: usize = 20_000_000;

/// The sites that are not `chosen`, by the demands that they meet, and then by those that they add to.
fn ranked(problem: &Problem, open: &[Open], chosen: &[usize]) -> Vec<usize> {
    let mut scores = vec![(0, 0); problem.site_count()];
    for Open { left, offers } in open {
        for (site, offer) in *offers {
            let (met, helped) = &mut scores[*site];
            (*met, *helped) = (*met + usize::from(offer >= left), *helped + 1);
        }
    }
    for site in chosen {
        scores[*site] = (0, 0);
    }
    let mut sites: Vec<_> = (0..scores.len()).filter(|site| scores[*site] != (0, 0)).collect();
    sites.sort_by_key(|site| Reverse(scores[*site]));
    sites
}

/// Adds sites in the order of one ranking, passing over those that add nothing.
fn complete(problem: &Problem, mut open: Vec<Open>, mut chosen: Vec<usize>) -> Vec<usize> {
    for site in ranked(problem, &open, &chosen) {
        if open.iter().any(|open| open.offer_of(site) > 0) {
            open = after(&open, site);
            chosen.push(site);
        }
    }
    chosen
}

pub(super) fn once(problem: &Problem) -> Vec<usize> {
    let used = problem.used();
    complete(problem, problem.open_after(&used), used)
}

/// Ranks the sites afresh for what each choice leaves open.
pub(super) fn repeatedly(problem: &Problem) -> Vec<usize> {
    let (mut chosen, mut looked_at) = (problem.used(), 0);
    let mut open = problem.open_after(&chosen);
    while looked_at < MOST_OFFERS
        && let Some(&site) = ranked(problem, &open, &chosen).first()
    {
        looked_at +=
            problem.site_count() + open.iter().map(|open| open.offers.len()).sum::<usize>();
        open = after(&open, site);
        chosen.push(site);
    }
    complete(problem, open, chosen)
}
