//! What each warehouse can give each line of an order, and what a set of them would give together. It
//! allocates as the rule will, so that a plan fails only if the stock has moved.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{
    Survey,
    search::{Budget, Demand},
};
use crate::{
    Item, Key, Line, OwnerId, Place, Product, Quantity, Reservation, ShortagePolicy, SkuId, Time,
    WarehouseId,
    allocation::Allocator,
    rules::RequestedLine,
    tally::{add_at, total},
};

/// The work of looking at one warehouse for one line, in the search's steps.
const STEPS_AN_OFFER: usize = 8;

/// One line, with the quantity that sourcing is to place.
pub(super) struct Want<'a> {
    pub line: RequestedLine,
    pub number: usize,
    /// What it has already, in an amendment.
    pub parts: Vec<&'a Line>,
}

impl Want<'_> {
    pub fn part_in(&self, warehouse: &WarehouseId) -> Option<&Line> {
        self.parts.iter().find(|part| part.warehouse_id == *warehouse).copied()
    }
}

/// What one site has for one line, were there no other lines.
#[derive(Clone, Copy)]
struct Offer {
    site: usize,
    /// What the line holds there and may keep.
    held: Quantity,
    free: Quantity,
    /// What it waits for there, and how much more it could.
    waiting: Quantity,
    room: Quantity,
}

/// One SKU, and the lines that want it.
struct Good<'a> {
    allocator: Allocator,
    /// In the order of their sites.
    items: Vec<(usize, Cow<'a, Item>)>,
    wants: Vec<usize>,
}

/// What earlier lines have taken of one item.
#[derive(Default)]
struct Taken {
    places: Vec<(Place, Quantity)>,
    shelved: Quantity,
    promised: Quantity,
}

/// What one line gets.
#[derive(Default)]
pub(super) struct Filling {
    pub parts: Vec<Part>,
    /// What it could have had, even if its policy takes none of that.
    pub found: Quantity,
}

pub(super) struct Part {
    pub site: usize,
    pub shelved: Quantity,
    pub promised: Quantity,
}

impl Filling {
    pub fn shelved(&self) -> Quantity {
        self.parts.iter().map(|part| part.shelved).sum()
    }

    pub fn covered(&self) -> Quantity {
        self.parts.iter().map(|part| part.shelved + part.promised).sum()
    }
}

pub(super) struct Shelves<'a> {
    wants: &'a [Want<'a>],
    policy: ShortagePolicy,
    goods: Vec<Good<'a>>,
    /// By want, the index of its good, and its offers in the order of their sites.
    offers: Vec<(usize, Vec<Offer>)>,
}

impl<'a> Shelves<'a> {
    /// The sites are `warehouses`, each with whether lines that are not pinned there may use it.
    pub fn new(
        wants: &'a [Want<'a>],
        warehouses: &[(WarehouseId, bool)],
        survey: &'a Survey,
        source: Option<(&OwnerId, &Reservation)>,
        policy: ShortagePolicy,
        now: Time,
    ) -> Self {
        let sites: HashMap<_, _> = warehouses.iter().map(|(id, _)| id).zip(0_usize..).collect();
        let good = |sku: &SkuId| {
            let spread = survey.skus.get(sku);
            let mut items = Vec::new();
            for (id, item) in spread.into_iter().flat_map(|spread| spread.items()) {
                let Some(site) = sites.get(id) else { continue };
                let mut item = Cow::Borrowed(item);
                if let Some(warehouse) =
                    survey.warehouses.warehouse(id).filter(|found| item.lags(found))
                {
                    item.to_mut().follow(warehouse);
                }
                if let Some((owner, source)) = source {
                    item = Cow::Owned(item.held_by(&Key::item(owner, id, sku), source));
                }
                items.push((*site, item));
            }
            items.sort_by_key(|(site, _)| *site);
            let whole_units =
                spread.and_then(|spread| spread.product()).is_some_and(Product::has_whole_units);
            Good { allocator: Allocator { now, whole_units }, items, wants: Vec::new() }
        };
        let mut shelves = Self { wants, policy, goods: Vec::new(), offers: Vec::new() };
        let mut by_sku = HashMap::default();
        for (index, want) in wants.iter().enumerate() {
            let sku = &want.line.sku_id;
            let at = *by_sku.entry(sku).or_insert_with(|| {
                shelves.goods.push(good(sku));
                shelves.goods.len() - 1
            });
            let good = &mut shelves.goods[at];
            good.wants.push(index);
            let offers = good.items.iter().filter_map(|(site, item)| {
                let (id, is_open) = &warehouses[*site];
                let is_usable = want.line.warehouse_id.as_ref().map_or(*is_open, |pin| pin == id);
                is_usable.then(|| good.offer(want, (*site, item), id, survey, policy))?
            });
            shelves.offers.push((at, offers.collect()));
        }
        shelves
    }

    /// Whether the line gets the plain sum of its offers. It may not if another line wants the same SKU,
    /// or if it has a fraction from before its product was sold in whole units.
    pub fn is_plain(&self, want: usize) -> bool {
        let (at, offers) = &self.offers[want];
        let (good, quantity) = (&self.goods[*at], self.wants[want].line.quantity);
        let is_whole = || quantity.is_whole() && offers.iter().all(|offer| offer.held.is_whole());
        good.wants.len() == 1 && (!good.allocator.whole_units || is_whole())
    }

    /// What any set of sites must offer if it is to do as well as `goal`, or else to fill every line.
    pub fn demands(&self, goal: Option<&[Filling]>) -> Vec<Demand> {
        let mut demands = Vec::new();
        let wanted =
            |want: usize| goal.map_or(self.wants[want].line.quantity, |goal| goal[want].shelved());
        for (want, (_, offers)) in self.offers.iter().enumerate() {
            let demand = |quantity, of: fn(&Offer) -> Quantity| {
                Demand::new(quantity, offers.iter().map(|offer| (offer.site, of(offer))))
            };
            demands.push(demand(wanted(want), |offer| offer.held + offer.free));
            if let Some(covered) =
                goal.map(|goal| goal[want].covered()).filter(|covered| *covered > wanted(want))
            {
                demands.push(demand(covered, |offer| {
                    offer.held + offer.free + offer.waiting + offer.room
                }));
            }
        }
        for good in self.goods.iter().filter(|good| goal.is_some() && good.wants.len() > 1) {
            let mut sums = vec![[Quantity::ZERO; 2]; good.items.len()];
            for offer in good.wants.iter().flat_map(|want| &self.offers[*want].1) {
                let [held, free] = &mut sums[good.index_of(offer.site)];
                (*held, *free) = (*held + offer.held, *free + offer.free);
            }
            let offers = sums.into_iter().zip(&good.items).map(|([held, free], (site, item))| {
                (*site, held + free.min(item.totals().available()))
            });
            demands.push(Demand::new(good.wants.iter().map(|want| wanted(*want)).sum(), offers));
        }
        demands
    }

    /// What each line that `is_wanted` gets from the `chosen` sites, the first of which it prefers.
    pub fn fill(
        &self,
        chosen: &[usize],
        is_wanted: impl Fn(usize) -> bool,
        budget: &Budget,
    ) -> Vec<Filling> {
        let mut taken = HashMap::default();
        let fill = |want| {
            if is_wanted(want) {
                self.fill_one(want, chosen, &mut taken, budget)
            } else {
                Filling::default()
            }
        };
        (0..self.wants.len()).map(fill).collect()
    }

    fn fill_one(
        &self,
        want: usize,
        chosen: &[usize],
        taken: &mut HashMap<(usize, usize), Taken>,
        budget: &Budget,
    ) -> Filling {
        let (line, (at, offers)) = (&self.wants[want].line, &self.offers[want]);
        let good = &self.goods[*at];
        let item = |site: usize| &*good.items[good.index_of(site)].1;
        let offer_of = |site: &usize| {
            let mut offer = offers[offers.binary_search_by_key(site, |offer| offer.site).ok()?];
            if let Some(taken) = taken.get(&(*at, *site)) {
                let most = offer.free.min(item(*site).totals().available() - taken.shelved);
                offer.free =
                    good.allocator.measure(item(*site), &line.constraints, most, &taken.places);
                offer.room = (offer.room - taken.promised).max(Quantity::ZERO);
                budget.spend(STEPS_AN_OFFER * item(*site).positions.len());
            }
            Some(offer)
        };
        let mut offers: Vec<_> = chosen.iter().filter_map(offer_of).collect();
        budget.spend(STEPS_AN_OFFER * (1 + chosen.len()));
        // A line is split only if no one site has all of it, and keeps what it holds if it can.
        offers.sort_by_key(|offer| (offer.held + offer.free < line.quantity, offer.held.is_zero()));
        let sum = |of: fn(&Offer) -> Quantity| offers.iter().map(of).sum::<Quantity>();
        let (held, whole_units) = (sum(|offer| offer.held), good.allocator.whole_units);
        let lacking = (line.quantity - held).max(Quantity::ZERO);
        let found = held
            + sum(|offer| offer.free).min(lacking).in_units(whole_units)
            + sum(|offer| offer.waiting + offer.room);
        let takes_free = found >= line.quantity || self.policy == ShortagePolicy::AsAvailable;
        let (mut left, mut parts) = (line.quantity, Vec::with_capacity(offers.len()));
        for offer in &offers {
            let mut shelved = offer.held.supply(&mut left);
            if takes_free {
                shelved += offer.free.min(left).in_units(whole_units).supply(&mut left);
            }
            parts.push((Part { site: offer.site, shelved, promised: Quantity::ZERO }, offer));
        }
        let rest = left;
        parts
            .sort_by_key(|(_, offer)| (offer.waiting + offer.room < rest, offer.waiting.is_zero()));
        for (part, offer) in parts.iter_mut().filter(|_| takes_free) {
            part.promised = (offer.waiting + offer.room).supply(&mut left);
        }
        parts.retain(|(part, _)| (part.shelved + part.promised).is_positive());
        for (part, offer) in parts.iter().filter(|_| good.wants.len() > 1) {
            let item = item(part.site);
            let new = || Taken { places: item.owed.clone(), ..Taken::default() };
            let taken = taken.entry((*at, part.site)).or_insert_with(new);
            let places = good.allocator.find_beside(
                item,
                &line.constraints,
                part.shelved - offer.held,
                &taken.places,
            );
            for (place, quantity) in &places {
                add_at(&mut taken.places, place, *quantity);
            }
            taken.shelved += total(&places);
            taken.promised += (part.promised - offer.waiting).max(Quantity::ZERO);
        }
        Filling {
            parts: parts.into_iter().map(|(part, _)| part).collect(),
            found: found.min(line.quantity),
        }
    }
}

impl Good<'_> {
    /// That of the item of a site which has made an offer.
    fn index_of(&self, site: usize) -> usize {
        self.items.partition_point(|(earlier, _)| *earlier < site)
    }

    fn offer(
        &self,
        want: &Want,
        (site, item): (usize, &Item),
        id: &WarehouseId,
        survey: &Survey,
        policy: ShortagePolicy,
    ) -> Option<Offer> {
        let (line, allocator) = (&want.line, self.allocator);
        let most = line.quantity.min(item.totals().available());
        let free = allocator.measure(item, &line.constraints, most, &item.owed);
        let (mut held, mut waiting, mut room) = Default::default();
        if let Some(part) = want.part_in(id) {
            let is_kept = |place: &Place| {
                let accepts = |position| line.constraints.accepts(position, allocator.now);
                part.constraints == line.constraints || item.position(place).is_some_and(accepts)
            };
            let kept = part.allocations.iter().filter(|held| !held.picked && is_kept(&held.place));
            held = kept.map(|held| held.quantity).sum();
        }
        if policy == ShortagePolicy::Backorder {
            let behind =
                survey.behind.get(&(id.clone(), line.sku_id.clone())).copied().unwrap_or_default();
            waiting = want.part_in(id).map_or_default(Line::waiting);
            room = item
                .backorder_room(line.need_time, behind, allocator.now)
                .in_units(allocator.whole_units);
        }
        let offer = Offer { site, held, free, waiting, room };
        (offer.held + offer.free + offer.waiting + offer.room).is_positive().then_some(offer)
    }
}
