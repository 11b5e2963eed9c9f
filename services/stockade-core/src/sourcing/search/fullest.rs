//! The set of at most so many sites that grants the most, for when no such set meets every demand.

use std::cmp::Reverse;

use super::{
    Budget, Demand, Site,
    problem::{Cost, Open, Problem, after},
    ranking,
};
use crate::Quantity;

/// The indexes of the sites, in the order of preference. `granted` says how much a set grants, unless
/// it will not do at all. That is never more than the set offers towards the demands.
pub fn fullest(
    sites: &[Site],
    demands: &[Demand],
    most: usize,
    granted: &dyn Fn(&[usize]) -> Option<Quantity>,
    budget: &Budget,
) -> Option<Vec<usize>> {
    let problem = Problem::new(sites, demands);
    let used = problem.used();
    let left: Vec<_> = (0..sites.len()).filter(|site| !used.contains(site)).collect();
    let wanted = left_of(&problem.open_after(&[]));
    let open = problem.open_after(&used);
    let mut search =
        Search { problem: &problem, granted, budget, most, wanted, chosen: used, best: None };
    search.extend(&open, &left);
    if budget.is_spent() {
        for mut set in [ranking::once(&problem), ranking::repeatedly(&problem)] {
            set.truncate(most.max(problem.used().len()));
            search.chosen = set;
            search.offer();
        }
    }
    search.best.map(|(.., best)| problem.as_given(&best))
}

fn left_of(open: &[Open]) -> i128 {
    open.iter().map(|open| i128::from(open.left)).sum()
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    granted: &'a dyn Fn(&[usize]) -> Option<Quantity>,
    budget: &'a Budget,
    most: usize,
    /// The sum of all demands.
    wanted: i128,
    chosen: Vec<usize>,
    best: Option<(Reverse<i128>, Cost, Vec<usize>)>,
}

impl Search<'_> {
    /// Considers the chosen sites, and says how much they grant.
    fn offer(&mut self) -> Option<i128> {
        let granted =
            (self.granted)(&self.problem.as_given(&self.chosen))?.ten_thousandths().into();
        let found =
            (Reverse(granted), self.problem.cost(self.chosen.iter().copied()), self.chosen.clone());
        if self.chosen.len() <= self.most && self.best.as_ref().is_none_or(|best| found < *best) {
            self.best = Some(found);
        }
        Some(granted)
    }

    /// `left` are the sites that may still be added.
    fn extend(&mut self, open: &[Open], left: &[usize]) {
        let (granted, offered) = (self.offer(), self.wanted - left_of(open));
        let room = self.most.saturating_sub(self.chosen.len());
        if room == 0 {
            return;
        }
        let mut gains = vec![0; self.problem.site_count()];
        self.budget.spend(gains.len() + open.iter().map(|open| open.offers.len()).sum::<usize>());
        for Open { left, offers } in open {
            offers.iter().for_each(|(site, offer)| gains[*site] += i128::from(*offer.min(left)));
        }
        // Where lines compete for one item, or have to be promised, a site may help although it adds no offer.
        let mut sites: Vec<_> = left
            .iter()
            .copied()
            .filter(|site| gains[*site] > 0 || granted != Some(offered))
            .collect();
        sites.sort_by_key(|site| (Reverse(gains[*site]), *site));
        for (at, site) in sites.iter().enumerate() {
            let gain: i128 = sites[at..].iter().take(room).map(|site| gains[*site]).sum();
            let hope = (Reverse((offered + gain).min(self.wanted)), self.chosen.len() + 1);
            let is_hopeless =
                self.best.as_ref().is_some_and(|(best, cost, _)| hope > (*best, cost.count));
            if is_hopeless || self.budget.stops() {
                break;
            }
            self.chosen.push(*site);
            self.extend(&after(open, *site), &sites[at + 1..]);
            self.chosen.pop();
        }
    }
}
