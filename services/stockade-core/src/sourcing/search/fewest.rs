//! The best set of sites that meets every demand.
//!
//! Some site must serve the demand that has the fewest offers left, so the search tries each of those
//! in turn, and leaves it out of the later tries. It gives up a branch once even the most useful
//! sites that remain could not beat the best set so far.

use super::{
    Budget, Demand, Site,
    problem::{Cost, Open, Problem, after},
    ranking,
};

/// Far more than rounding can lose in a sum of shares. It only ever lets the search look further.
const SLACK: f64 = 1e-6;

/// The indexes of at most `most` sites, in the order of preference. `is_enough` is asked about each set
/// that meets the demands, for what those cannot express. If the budget runs out, the answer is still
/// no worse than ranking the sites by the demands that they meet.
pub fn fewest(
    sites: &[Site],
    demands: &[Demand],
    most: usize,
    is_enough: &dyn Fn(&[usize]) -> bool,
    budget: &Budget,
) -> Option<Vec<usize>> {
    let problem = Problem::new(sites, demands);
    let (chosen, mut is_out) = (problem.used(), vec![false; sites.len()]);
    for site in &chosen {
        is_out[*site] = true;
    }
    let open = problem.open_after(&chosen);
    let mut search =
        Search { problem: &problem, is_enough, budget, most, chosen, is_out, best: None };
    search.extend(&open);
    if budget.is_spent() {
        let everything = (0..sites.len()).collect();
        for set in [ranking::once(&problem), ranking::repeatedly(&problem), everything] {
            if problem.open_after(&set).is_empty() {
                search.chosen = set;
                search.offer();
            }
        }
    }
    search.best.map(|(_, best)| problem.as_given(&best))
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    is_enough: &'a dyn Fn(&[usize]) -> bool,
    budget: &'a Budget,
    /// The size of the largest set that could still be the answer.
    most: usize,
    chosen: Vec<usize>,
    /// By site, whether it is chosen already or has been ruled out.
    is_out: Vec<bool>,
    best: Option<(Cost, Vec<usize>)>,
}

/// What the sites that are left could do for the open demands.
struct Outlook {
    /// By site, the shares of the open demands that it would meet. They must add up to their number.
    gains: Vec<f64>,
    /// The sums of the largest gains, from that of none.
    best_gains: Vec<f64>,
    /// No fewer sites will do.
    needed: usize,
    /// The demand with the fewest offers left.
    scarcest: usize,
}

impl Search<'_> {
    fn beats(&self, cost: &Cost) -> bool {
        cost.count <= self.most && self.best.as_ref().is_none_or(|(best, _)| cost < best)
    }

    /// Considers the chosen sites, which meet the demands. Says whether adding to them is pointless.
    fn offer(&mut self) -> bool {
        let cost = self.problem.cost(self.chosen.iter().copied());
        if !self.beats(&cost) {
            return true;
        }
        let is_enough = (self.is_enough)(&self.problem.as_given(&self.chosen));
        if is_enough {
            self.most = cost.count;
            self.best = Some((cost, self.chosen.clone()));
        }
        is_enough
    }

    #[expect(clippy::cast_precision_loss, reason = "`SLACK` allows for it")]
    fn outlook(&self, open: &[Open]) -> Option<Outlook> {
        let (mut gains, mut needed, mut scarcest) =
            (vec![0.0; self.is_out.len()], 1, (usize::MAX, 0));
        self.budget
            .spend(gains.len() + open.iter().map(|open| open.offers.len() + 4).sum::<usize>());
        for (index, &Open { left, offers }) in open.iter().enumerate() {
            let (mut count, mut sum, mut largest, unit) = (0, 0_i64, 0, 1.0 / left as f64);
            for &(site, offer) in offers.iter().filter(|(site, _)| !self.is_out[*site]) {
                let part = offer.min(left);
                gains[site] += part as f64 * unit;
                (count, sum, largest) = (count + 1, sum.saturating_add(part), largest.max(part));
            }
            if sum < left {
                return None;
            }
            if largest < left {
                needed = needed.max(usize::try_from((left - 1) / largest + 1).ok()?);
            }
            scarcest = scarcest.min((count, index));
        }
        let mut best_gains = Vec::with_capacity(gains.len() + 1);
        best_gains
            .extend([f64::MAX].into_iter().chain(gains.iter().copied().filter(|gain| *gain > 0.0)));
        best_gains.sort_unstable_by(|a, b| b.total_cmp(a));
        best_gains[0] = 0.0;
        (1..best_gains.len()).for_each(|count| best_gains[count] += best_gains[count - 1]);
        needed = needed.max(best_gains.partition_point(|sum| sum + SLACK < open.len() as f64));
        Some(Outlook { gains, best_gains, needed, scarcest: scarcest.1 })
    }

    #[expect(clippy::cast_precision_loss, reason = "there are thousands of demands at most")]
    fn extend(&mut self, open: &[Open]) {
        if open.is_empty() {
            if !self.offer() {
                let left: Vec<_> =
                    (0..self.is_out.len()).filter(|site| !self.is_out[*site]).collect();
                self.branch(open, &left, |_, _| true);
            }
            return;
        }
        let Some(Outlook { gains, best_gains, needed, scarcest }) = self.outlook(open) else {
            return;
        };
        let offering = open[scarcest].offers.iter().map(|(site, _)| *site);
        let mut sites: Vec<_> = offering.filter(|site| !self.is_out[*site]).collect();
        sites.sort_by(|a, b| gains[*b].total_cmp(&gains[*a]));
        self.branch(open, &sites, |search, site| {
            let (room, useful) = (search.most - search.chosen.len(), best_gains.len() - 1);
            let cheapest =
                (0..gains.len()).filter(|site| gains[*site] > 0.0 && !search.is_out[*site]);
            let cheapest =
                || search.problem.cost(search.chosen.iter().copied().chain(cheapest.take(needed)));
            needed <= room
                && gains[site] + best_gains[useful.min(room - 1)] + SLACK >= open.len() as f64
                && (needed < room || search.beats(&cheapest()))
        });
    }

    /// Tries each of `sites` as the first of them to be chosen, for as long as there `is_hope` for one.
    fn branch(&mut self, open: &[Open], sites: &[usize], is_hope: impl Fn(&Self, usize) -> bool) {
        for &site in sites {
            if self.chosen.len() >= self.most || !is_hope(self, site) || self.budget.stops() {
                break;
            }
            self.is_out[site] = true;
            self.budget.spend(8 + 4 * open.len() + self.chosen.len());
            self.chosen.push(site);
            self.extend(&after(open, site));
            self.chosen.pop();
        }
        for site in sites {
            self.is_out[*site] = false;
        }
    }
}
