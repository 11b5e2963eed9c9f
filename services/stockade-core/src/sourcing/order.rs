//! Puts an order to the search as numbers, and turns the warehouses that it finds into a plan.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{
    Plan, Share, Sourcing, Survey,
    search::{self, Budget, Site},
    shelves::{Filling, Shelves, Want},
};
use crate::{
    Command, Grant, Line, OwnerId, Point, Quantity, Reason, Refusal, Request, Reservation,
    Shortage, ShortagePolicy, Time, Version, WarehouseId,
    rules::{RequestedLine, Source},
};

/// Farther than any two places on Earth are, in metres.
const UNKNOWN_DISTANCE: u64 = 1 << 40;

/// What a request asks of sourcing.
pub(super) struct Order<'a> {
    owner: &'a OwnerId,
    granted: &'a Grant<WarehouseId>,
    sourcing: &'a Sourcing,
    policy: ShortagePolicy,
    /// In the order in which they get their stock, each with its number in the request.
    wants: Vec<Want<'a>>,
    /// The warehouses that ship whatever is chosen, because goods are picked there.
    picked_in: Vec<&'a WarehouseId>,
    source: Option<&'a Reservation>,
    version: Version,
}

impl<'a> Order<'a> {
    /// Nothing, if the rule will refuse the request whatever the stock.
    pub fn of(request: &'a Request, survey: &'a Survey) -> Option<Self> {
        let (owner, granted) = (&request.origin.owner_id, &request.origin.warehouses);
        let reservation = survey.reservation.as_deref();
        let new = |sourcing, policy| {
            let (wants, picked_in) = Default::default();
            Self { owner, granted, sourcing, policy, wants, picked_in, source: None, version: 0 }
        };
        let mut order = match &request.command {
            Command::Authorize(authorize) => {
                let Source::Chosen(sourcing) = &authorize.source else { return None };
                let source = authorize.from_reservation_id.as_ref().map(|_| reservation);
                let wants = authorize.lines.iter().cloned().zip(0..);
                Self {
                    wants: wants
                        .map(|(line, number)| Want { line, number, parts: Vec::new() })
                        .collect(),
                    source: source.map_or(Some(None), |found| found.map(Some))?,
                    ..new(sourcing, authorize.policy)
                }
            }
            Command::Amend(amend) => {
                let (reservation, sourcing) = (reservation?, amend.sourcing.as_deref()?);
                let (indexes, seen) = (reservation.parts_by_line(), reservation.lines_in(granted));
                let want = |(mut line, number): (RequestedLine, usize)| {
                    let parts = indexes
                        .get(&line.line_id)
                        .into_iter()
                        .flatten()
                        .map(|i| &reservation.lines[*i]);
                    let parts: Vec<_> = parts.filter(|part| part.is_shown_to(granted)).collect();
                    let fixed: Quantity =
                        parts.iter().map(|part| part.committed() + part.picked()).sum();
                    line.quantity = (line.quantity - fixed).max(Quantity::ZERO);
                    Want { line, number, parts }
                };
                let picked = seen.filter(|line| line.picked().is_positive());
                Self {
                    wants: amend
                        .wanted(reservation, granted)
                        .into_iter()
                        .zip(0..)
                        .map(want)
                        .collect(),
                    picked_in: picked.map(|line: &Line| &line.warehouse_id).collect(),
                    version: reservation.version,
                    ..new(sourcing, amend.policy.unwrap_or(reservation.policy))
                }
            }
            _ => return None,
        };
        order.wants.retain(|want| want.line.quantity.is_positive());
        order.wants.sort_by_key(|Want { line, .. }| {
            let constraints = &line.constraints;
            (
                line.warehouse_id.is_none(),
                constraints.scope.breadth(),
                Reverse(constraints.min_shelf_life),
            )
        });
        Some(order)
    }

    /// The warehouses that are of any use, in the order given, each with whether any line may use it.
    fn warehouses(&self, survey: &'a Survey) -> Vec<(WarehouseId, bool)> {
        let pins = self.wants.iter().filter_map(|want| want.line.warehouse_id.as_ref());
        let mut fixed: BTreeSet<_> = pins.chain(self.picked_in.iter().copied()).collect();
        let items = survey.skus.values().flat_map(|spread| spread.items());
        let mut stocked: Vec<_> = items.map(|(id, _)| id).chain(fixed.iter().copied()).collect();
        stocked.sort();
        stocked.dedup();
        let mut warehouses: Vec<_> = if self.sourcing.warehouse_ids.is_empty() {
            let is_open = survey.warehouses.open_to(self.granted);
            stocked.into_iter().filter(|id| is_open(id)).map(|id| (id.clone(), true)).collect()
        } else {
            let named = self.sourcing.warehouse_ids.iter();
            named
                .filter(|id| stocked.binary_search(id).is_ok())
                .map(|id| (id.clone(), true))
                .collect()
        };
        if !fixed.is_empty() {
            for (id, _) in &warehouses {
                fixed.remove(id);
            }
        }
        warehouses.extend(fixed.into_iter().map(|id| (id.clone(), false)));
        warehouses
    }

    fn site(&self, id: &WarehouseId, survey: &Survey, fixed: &BTreeSet<&WarehouseId>) -> Site {
        let fields = survey.warehouses.warehouse(id).map(|warehouse| &warehouse.fields);
        let distance = self.sourcing.destination.map_or(0, |to| {
            fields
                .and_then(|fields| fields.point)
                .map_or(UNKNOWN_DISTANCE, |from| from.metres_to(to))
        });
        Site {
            distance,
            priority: fields.map_or(0, |fields| fields.priority),
            is_used: fixed.contains(id),
        }
    }

    pub fn plan(&self, survey: &'a Survey, now: Time, budget: &Budget) -> Plan {
        let warehouses = self.warehouses(survey);
        let pins = self.wants.iter().filter_map(|want| want.line.warehouse_id.as_ref());
        let fixed = pins.chain(self.picked_in.iter().copied()).collect();
        let sites: Vec<_> =
            warehouses.iter().map(|(id, _)| self.site(id, survey, &fixed)).collect();
        let source = self.source.map(|source| (self.owner, source));
        let shelves = Shelves::new(&self.wants, &warehouses, survey, source, self.policy, now);
        let everywhere = shelves.fill(&search::by_preference(&sites), |_| true, budget);
        let chosen = self
            .check_enough(&everywhere)
            .and_then(|()| self.choose(&sites, &shelves, &everywhere, budget));
        let mut plan =
            Plan { is_exact: !budget.is_spent(), version: self.version, ..Plan::default() };
        match chosen {
            Ok(chosen) => {
                let fillings = shelves.fill(&chosen, |_| true, budget);
                let mut filled = self.wants.iter().zip(&fillings);
                plan.is_complete =
                    filled.all(|(want, filling)| filling.shelved() == want.line.quantity);
                for (want, filling) in self.wants.iter().zip(&fillings) {
                    plan.shares.extend(shares(want, filling, &chosen, &warehouses, self.sourcing));
                }
            }
            Err(refusal) => {
                plan.refusal = Some(refusal);
                plan.revealed = warehouses.into_iter().map(|(id, _)| id).collect();
            }
        }
        plan
    }

    fn is_acceptable(&self, fillings: &[Filling]) -> bool {
        let mut filled = self.wants.iter().zip(fillings);
        if self.policy.allows_shortage() {
            self.wants.is_empty() || filled.any(|(_, filling)| filling.covered().is_positive())
        } else {
            filled.all(|(want, filling)| filling.covered() == want.line.quantity)
        }
    }

    /// Refuses an order that not even all warehouses together could fill.
    fn check_enough(&self, everywhere: &[Filling]) -> Result<(), Refusal> {
        if self.is_acceptable(everywhere) {
            return Ok(());
        }
        let mut short: Vec<_> = self.wants.iter().zip(everywhere).collect();
        short.retain(|(want, filling)| filling.covered() < want.line.quantity);
        short.sort_by_key(|(want, _)| want.number);
        let shortage = |(Want { line, .. }, filling): (&Want, &Filling)| {
            let detail = match &line.warehouse_id {
                _ if self.source.is_some() => "in the reservation that it draws on".into(),
                Some(pin) => format!("in warehouse {pin}"),
                None => "in all the warehouses that it may use".into(),
            };
            let (line_id, sku_id) = (line.line_id.clone(), line.sku_id.clone());
            let (requested, available) = (line.quantity, filling.found);
            Shortage { line_id, sku_id, requested, available, item: None, detail }
                .under(self.policy, line.need_time)
        };
        Err(Refusal::insufficient(short.into_iter().map(shortage).collect()))
    }

    /// The fewest sites that do as well as all of them, or else the best that `max_warehouses` allows.
    fn choose(
        &self,
        sites: &[Site],
        shelves: &Shelves,
        everywhere: &[Filling],
        budget: &Budget,
    ) -> Result<Vec<usize>, Refusal> {
        let most = self.sourcing.max_warehouses.unwrap_or(usize::MAX);
        // The demands describe plain lines exactly.
        let is_involved = |want: usize| !shelves.is_plain(want);
        let sums = |fillings: &[Filling]| {
            let involved = || fillings.iter().enumerate().filter(|(want, _)| is_involved(*want));
            [Filling::shelved, Filling::covered]
                .map(|of| involved().map(|(_, filling)| of(filling)).sum::<Quantity>())
        };
        let goal = sums(everywhere);
        let is_enough = |chosen: &[usize]| {
            goal[1].is_zero() || {
                let reached = sums(&shelves.fill(chosen, is_involved, budget));
                reached[0] >= goal[0] && reached[1] >= goal[1]
            }
        };
        let demands = shelves.demands(Some(everywhere));
        let mut chosen = search::fewest(sites, &demands, most, &is_enough, budget);
        if chosen.is_none() && self.policy != ShortagePolicy::AllOrNothing {
            let granted = |chosen: &[usize]| {
                let fillings = shelves.fill(chosen, |_| true, budget);
                self.is_acceptable(&fillings).then(|| fillings.iter().map(Filling::shelved).sum())
            };
            chosen = search::fullest(sites, &shelves.demands(None), most, &granted, budget);
        }
        chosen.ok_or_else(|| {
            let cause = if budget.is_spent() {
                format!("the search reached its bound without finding a way to fill the order within max_warehouses, {most}")
            } else {
                format!("the order needs more warehouses than max_warehouses, {most}")
            };
            Refusal::new(Reason::InsufficientStock, cause)
        })
    }
}

/// What is left short stays where the line waits already, or else goes with the rest of the order.
fn shares(
    want: &Want,
    filling: &Filling,
    chosen: &[usize],
    warehouses: &[(WarehouseId, bool)],
    sourcing: &Sourcing,
) -> Vec<Share> {
    let line = &want.line;
    let share = |warehouse_id: &WarehouseId, quantity, from_shelf| Share {
        line_id: line.line_id.clone(),
        sku_id: line.sku_id.clone(),
        warehouse_id: warehouse_id.clone(),
        quantity,
        from_shelf,
    };
    let parts = filling.parts.iter();
    let mut shares: Vec<_> = parts
        .map(|part| share(&warehouses[part.site].0, part.shelved + part.promised, part.shelved))
        .collect();
    let short = line.quantity - filling.covered();
    if short.is_positive() {
        let mut usable = chosen
            .iter()
            .map(|site| &warehouses[*site])
            .filter(|(_, is_open)| *is_open)
            .map(|(id, _)| id);
        let may_stay_in = |id: &WarehouseId| match sourcing.max_warehouses {
            Some(_) => usable.clone().any(|chosen| chosen == id),
            None => warehouses.iter().any(|(open, is_open)| *is_open && open == id),
        };
        let waiting = want.parts.iter().filter(|part| part.waiting().is_positive());
        let waits_in = waiting.map(|part| &part.warehouse_id).find(|id| may_stay_in(id));
        let first = filling.parts.first().map(|part| &warehouses[part.site].0);
        let anywhere = || chosen.first().map(|site| &warehouses[*site].0);
        if let Some(home) = line
            .warehouse_id
            .as_ref()
            .or(waits_in)
            .or(first)
            .or_else(|| usable.next())
            .or_else(anywhere)
        {
            match shares.iter_mut().find(|share| share.warehouse_id == *home) {
                Some(share) => share.quantity += short,
                None => shares.push(share(home, short, Quantity::ZERO)),
            }
        }
    }
    shares
}

impl Point {
    /// Along a great circle of a spherical Earth.
    #[expect(
        clippy::cast_precision_loss,
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "all are far below 2^53"
    )]
    pub(crate) fn metres_to(self, other: Self) -> u64 {
        const RADIUS: f64 = 6_371_008.8;
        let radians = |billionths: i64| (billionths as f64 / 1e9).to_radians();
        let haversine = |billionths| (radians(billionths) / 2.0).sin().powi(2);
        let narrowing = radians(self.latitude).cos() * radians(other.latitude).cos();
        let sum = haversine(other.latitude - self.latitude)
            + narrowing * haversine(other.longitude - self.longitude);
        (2.0 * RADIUS * sum.sqrt().min(1.0).asin()).round() as u64
    }
}
