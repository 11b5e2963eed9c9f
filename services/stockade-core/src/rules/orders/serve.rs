//! Gives the lines of a request their stock: from the shelves or another reservation's hold, and then
//! as a backorder.

use foldhash::HashMap;

use crate::{
    Item, Key, Line, Place, Product, Quantity, Reason, Refusal, Reservation, Shortage,
    ShortagePolicy, Time,
    allocation::Allocator,
    limits,
    refusal::refuse,
    rules::shortage::Wanted,
    tally::total,
    tx::{INCONSISTENT, Stop, Tx},
};

/// Asks for what one line of the reservation is short of and does not wait for.
#[derive(Clone, Copy)]
pub(super) struct Take {
    pub line: usize,
    pub need_time: Option<Time>,
    /// What sourcing has planned for the line here, if it chose the warehouse.
    pub planned: Option<Planned>,
}

#[derive(Clone, Copy)]
pub(super) struct Planned {
    /// How much the line is to hold afterwards, apart from picked goods.
    pub from_shelf: Quantity,
    /// Whether the warehouse may be used although it is paused.
    pub is_named: bool,
}

impl Take {
    /// The order in which lines of one item get its stock: the most particular first.
    pub fn sort(takes: &mut [Self], reservation: &Reservation) {
        takes.sort_by_key(|take| {
            (reservation.lines[take.line].constraints.scope.breadth(), take.line)
        });
    }
}

/// How an attempt to allocate went.
pub(super) struct Served {
    granted_any: bool,
    /// In the order of their lines.
    shortages: Vec<Shortage>,
}

impl Served {
    pub fn refuse_under(self, policy: ShortagePolicy) -> Result<(), Stop> {
        let is_enough = self.shortages.is_empty() || self.granted_any && policy.allows_shortage();
        if is_enough { Ok(()) } else { Err(Refusal::insufficient(self.shortages).into()) }
    }
}

pub(super) fn outdated() -> Stop {
    let cause = "the stock moved while the order's warehouses were being chosen".into();
    Refusal::new(Reason::PlanOutdated, cause).into()
}

/// Serves `takes` in their order. `source` is a reservation to draw on, in place of free stock.
pub(super) fn serve(
    tx: &mut Tx,
    (key, reservation): (&Key, &mut Reservation),
    takes: &[Take],
    source: Option<&Key>,
) -> Result<Served, Stop> {
    let policy = reservation.policy;
    let dated =
        takes.iter().filter(|take| take.need_time.is_some() && policy == ShortagePolicy::Backorder);
    let dated = dated.map(|take| reservation.lines[take.line].item(&key.owner_id));
    let behind = tx.behind(key, reservation.precedence(false), dated)?;
    let (mut granted_any, mut shortages) = (false, Vec::new());
    for take in takes {
        let line = &mut reservation.lines[take.line];
        let (waiting, short) = (line.waiting(), line.short);
        if let Some(shortage) = take.serve(tx, line, policy, source, &behind)? {
            shortages.push((take.line, shortage));
        }
        granted_any |= line.short < short || line.waiting() > waiting;
    }
    shortages.sort_by_key(|(index, _)| *index);
    Ok(Served { granted_any, shortages: shortages.into_iter().map(|(_, found)| found).collect() })
}

impl Take {
    fn serve(
        self,
        tx: &mut Tx,
        line: &mut Line,
        policy: ShortagePolicy,
        source: Option<&Key>,
        behind: &HashMap<Key, Quantity>,
    ) -> Result<Option<Shortage>, Stop> {
        let (key, now) = (&line.item(&tx.origin.owner_id), tx.moment.now);
        let product = tx.product(&line.sku_id)?;
        let wanted = line.short - line.waiting();
        let mut from_shelf = self.planned.map_or(wanted, |plan| plan.from_shelf - line.unpicked());
        if !product.is_none_or(Product::is_on_sale) {
            from_shelf = Quantity::ZERO;
        }
        let is_backorder =
            policy == ShortagePolicy::Backorder && product.is_none_or(Product::is_on_sale);
        let allocator =
            Allocator { now, whole_units: product.is_some_and(Product::has_whole_units) };
        let (mut chosen, mut room) = (Vec::new(), Quantity::ZERO);
        if let Some(item) = tx.get::<Item>(key)? {
            let holder = source.map(|source| tx.get::<Reservation>(source)?.ok_or(INCONSISTENT));
            let allotted = holder.transpose()?.map(|holder| item.held_by(key, holder));
            let offered = allotted.as_ref().unwrap_or(item);
            let most = from_shelf.min(offered.totals().available());
            chosen = allocator.find(offered, &line.constraints, most, |_| true);
            if is_backorder {
                room = item.backorder_room(
                    self.need_time,
                    behind.get(key).copied().unwrap_or_default(),
                    now,
                );
            }
        }
        let found = total(&chosen);
        let is_covered = found + room >= wanted;
        if let Some(Planned { is_named, .. }) = self.planned {
            let is_paused =
                || Ok::<_, Stop>(tx.warehouse_of(key)?.is_some_and(|found| found.fields.paused));
            let takes_any = found.is_positive() || is_backorder && wanted.is_positive();
            if found < from_shelf
                || is_backorder && !is_covered
                || takes_any && !is_named && is_paused()?
            {
                return Err(outdated());
            }
        }
        let is_short = !is_covered && self.planned.is_none();
        let shortage =
            is_short.then(|| self.shortage(tx, line, found + room, policy, source)).transpose()?;
        if found.is_positive() && (!is_short || policy == ShortagePolicy::AsAvailable) {
            if let Some(source) = source {
                draw(tx, key, source, &chosen)?;
            }
            line.hold_all(tx.edit(key)?, &chosen);
        }
        if is_backorder && is_covered && found < wanted {
            let item = tx.edit::<Item>(key)?;
            let queues = item.queues.len();
            line.wait(item, true, wanted - found);
            if item.queues.len() > queues.max(limits::PROMISES) {
                refuse!(
                    LimitExceeded,
                    "SKU {} would have backorders for more than {} different locations, batches and shelf lives",
                    key.sku_id,
                    limits::PROMISES
                );
            }
        }
        Ok(shortage)
    }

    fn shortage(
        self,
        tx: &Tx,
        line: &Line,
        available: Quantity,
        policy: ShortagePolicy,
        source: Option<&Key>,
    ) -> Result<Shortage, Stop> {
        let (item, quantity) = (&line.item(&tx.origin.owner_id), line.short - line.waiting());
        let wanted = Wanted {
            line_id: line.line_id.clone(),
            item,
            constraints: &line.constraints,
            quantity,
        };
        let shortage = tx.shortage(wanted, available)?;
        Ok(match source {
            Some(source) => {
                Shortage { detail: format!("in reservation {}", source.id), ..shortage }
            }
            None => shortage.under(policy, self.need_time),
        })
    }
}

/// Has `source` release the very stock that was chosen from it.
fn draw(tx: &mut Tx, key: &Key, source: &Key, chosen: &[(Place, Quantity)]) -> Result<(), Stop> {
    tx.edit_claims(key, source, |item, source| {
        for (place, mut left) in chosen.iter().map(|(place, quantity)| (place, *quantity)) {
            for line in source.lines.iter_mut().filter(|line| line.is_on(key)) {
                let part = line.held_at(place, false).supply(&mut left);
                line.hold(item, place, false, -part);
                line.short -= part;
                line.released += part;
            }
        }
    })
}
