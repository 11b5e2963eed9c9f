//! What both searches work on: the sites renumbered by preference, and the demands as plain integers.

use std::cmp::Reverse;

use super::{Demand, Site, by_preference};

/// A demand that is not met yet.
#[derive(Clone, Copy)]
pub(super) struct Open<'p> {
    pub left: i64,
    /// In the order of their sites.
    pub offers: &'p [(usize, i64)],
}

impl Open<'_> {
    pub fn offer_of(&self, site: usize) -> i64 {
        self.offers.binary_search_by_key(&site, |(site, _)| *site).map_or(0, |at| self.offers[at].1)
    }
}

/// The demands that are still open once `site` is chosen too.
pub(super) fn after<'p>(open: &[Open<'p>], site: usize) -> Vec<Open<'p>> {
    let lowered = open.iter().map(|open| Open { left: open.left - open.offer_of(site), ..*open });
    lowered.filter(|open| open.left > 0).collect()
}

/// Of two sets, the one with the lesser cost is the better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    pub count: usize,
    distance: u64,
    priority: Reverse<i64>,
    given: Vec<usize>,
}

pub(super) struct Problem<'s> {
    sites: &'s [Site],
    /// The caller's index of each site. Any k that come first here cost less than any other k.
    given: Vec<usize>,
    demands: Vec<(i64, Vec<(usize, i64)>)>,
}

impl<'s> Problem<'s> {
    pub fn new(sites: &'s [Site], demands: &[Demand]) -> Self {
        let (given, mut numbers) = (by_preference(sites), vec![0; sites.len()]);
        given.iter().enumerate().for_each(|(number, index)| numbers[*index] = number);
        let demand = |Demand { quantity, offers }: &Demand| {
            let offers =
                offers.iter().map(|(site, offer)| (numbers[*site], offer.ten_thousandths()));
            let mut offers: Vec<_> = offers.collect();
            offers.sort_unstable();
            (quantity.ten_thousandths(), offers)
        };
        Self { sites, given, demands: demands.iter().map(demand).collect() }
    }

    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    /// The sites that every set has.
    pub fn used(&self) -> Vec<usize> {
        (0..self.sites.len()).filter(|site| self.sites[self.given[*site]].is_used).collect()
    }

    pub fn open_after(&self, chosen: &[usize]) -> Vec<Open<'_>> {
        let all = self.demands.iter().filter(|(quantity, _)| *quantity > 0);
        let all = all.map(|(left, offers)| Open { left: *left, offers }).collect();
        chosen.iter().fold(all, |open: Vec<_>, site| after(&open, *site))
    }

    pub fn cost(&self, chosen: impl Iterator<Item = usize>) -> Cost {
        let mut given: Vec<_> = chosen.map(|site| self.given[site]).collect();
        given.sort_unstable();
        let sites = given.iter().map(|index| &self.sites[*index]);
        Cost {
            count: given.len(),
            distance: sites.clone().map(|site| site.distance).sum(),
            priority: Reverse(sites.map(|site| i64::from(site.priority)).sum()),
            given,
        }
    }

    /// The caller's indexes of these sites, in the order of preference.
    pub fn as_given(&self, chosen: &[usize]) -> Vec<usize> {
        let mut chosen = chosen.to_vec();
        chosen.sort_unstable();
        chosen.into_iter().map(|site| self.given[site]).collect()
    }
}
