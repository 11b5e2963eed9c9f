//! A line of a reservation in one warehouse: what it wants, and where it holds stock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    BatchNo, Grant, Item, Key, LineId, OwnerId, Place, Position, Quantity, Scope, SkuId, Span,
    Time, WarehouseId, is_default, tally::total,
};

/// Which stock a line accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraints {
    pub scope: Scope,
    #[serde(skip_serializing_if = "is_default")]
    pub min_shelf_life: Option<Duration>,
}

impl Constraints {
    pub(crate) fn accepts(&self, position: &Position, now: Time) -> bool {
        position.keeps_past(now + self.min_shelf_life.unwrap_or_default())
            && self.scope.matches(&position.place)
    }

    /// These, with whatever they leave out taken from `earlier`, so that a change of quantity cannot
    /// drop a constraint unseen.
    pub(crate) fn over(&self, earlier: &Self) -> Self {
        let Self { scope: Scope { location_id, batch_no }, min_shelf_life } = self.clone();
        let scope = Scope {
            location_id: location_id.or_else(|| earlier.scope.location_id.clone()),
            batch_no: batch_no.or_else(|| earlier.scope.batch_no.clone()),
        };
        Self { scope, min_shelf_life: min_shelf_life.or(earlier.min_shelf_life) }
    }

    /// What it asks of the goods themselves. A picker may take those from any location.
    pub(crate) fn anywhere(&self) -> Self {
        Self { scope: Scope { location_id: None, ..self.scope.clone() }, ..*self }
    }
}

/// A quantity at one position.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub place: Place,
    pub quantity: Quantity,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expire_time: Option<Time>,
    /// A picker has taken these very goods for the reservation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub picked: bool,
}

/// The first of `holdings` that make up `wanted`, which is lowered by as much.
fn first(
    holdings: impl IntoIterator<Item = (Place, Quantity)>,
    wanted: &mut Quantity,
) -> Vec<(Place, Quantity)> {
    let parts = holdings.into_iter().map(|(place, held)| (place, held.supply(wanted)));
    parts.take_while(|(_, part)| part.is_positive()).collect()
}

/// Adds a signed quantity to a list that has one entry for each place, picked or not.
fn add_to(list: &mut Vec<Allocation>, position: &Position, picked: bool, quantity: Quantity) {
    match list.iter().position(|entry| entry.place == position.place && entry.picked == picked) {
        Some(index) if (list[index].quantity + quantity).is_zero() => drop(list.remove(index)),
        Some(index) => list[index].quantity += quantity,
        None if quantity.is_zero() => {}
        None => {
            let (place, expire_time) = (position.place.clone(), position.expire_time);
            list.push(Allocation { place, quantity, expire_time, picked });
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub line_id: LineId,
    pub sku_id: SkuId,
    /// Its reservation writes this, where it has to.
    #[serde(skip_serializing)]
    pub warehouse_id: WarehouseId,
    /// The caller chose this warehouse for the line, so sourcing leaves it here.
    #[serde(skip_serializing_if = "is_default")]
    pub is_pinned: bool,
    /// All of it has moved to other warehouses. It stays for its trail, and is shown to nobody.
    #[serde(skip_serializing_if = "is_default")]
    pub is_vacated: bool,
    #[serde(rename = "wish", skip_serializing_if = "is_default")]
    pub constraints: Constraints,
    #[serde(skip_serializing_if = "is_default")]
    pub released: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub short: Quantity,
    /// The part of `short` that it held and lost, and waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: Quantity,
    /// The part of `short` that it was promised, and waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub backordered: Quantity,
    /// Goods that were picked and then locked or lost, and have not been picked again. Until they
    /// are, the books cannot tell what a shipment holds.
    #[serde(skip_serializing_if = "is_default")]
    pub pick_lost: Quantity,
    /// In the order in which they were made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allocations: Vec<Allocation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub committed_from: Vec<Allocation>,
    /// The part of what is committed that has come back, as a tally.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub returns: Vec<(BatchNo, Quantity)>,
    /// What came back and stayed the order's, and so no longer counts as committed.
    #[serde(skip_serializing_if = "is_default")]
    pub unshipped: Quantity,
    /// Of several lines on one item, the first has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<Span>,
}

impl Line {
    pub fn item(&self, owner: &OwnerId) -> Key {
        Key::item(owner, &self.warehouse_id, &self.sku_id)
    }

    pub fn is_on(&self, item: &Key) -> bool {
        self.sku_id == item.sku_id && self.warehouse_id == item.warehouse_id
    }

    pub fn is_shown_to(&self, granted: &Grant<WarehouseId>) -> bool {
        !self.is_vacated && granted.allows(&self.warehouse_id)
    }

    pub fn returned(&self) -> Quantity {
        total(&self.returns) + self.unshipped
    }

    pub(crate) fn is_outstanding(&self) -> bool {
        !self.allocations.is_empty() || self.short.is_positive()
    }

    /// Reserved or short, and not picked: what can move to another warehouse.
    pub(crate) fn movable(&self) -> Quantity {
        self.unpicked() + self.short
    }

    pub fn reserved(&self) -> Quantity {
        self.allocations.iter().map(|allocation| allocation.quantity).sum()
    }

    pub fn committed(&self) -> Quantity {
        self.committed_from.iter().map(|allocation| allocation.quantity).sum()
    }

    pub fn requested(&self) -> Quantity {
        self.outstanding() + self.committed() + self.released
    }

    /// Reserved or short.
    pub(crate) fn outstanding(&self) -> Quantity {
        self.reserved() + self.short
    }

    pub fn picked(&self) -> Quantity {
        self.allocations.iter().filter(|entry| entry.picked).map(|entry| entry.quantity).sum()
    }

    pub(crate) fn unpicked(&self) -> Quantity {
        self.reserved() - self.picked()
    }

    pub(crate) fn held_in(&self, scope: &Scope) -> Quantity {
        let within = self.allocations.iter().filter(|entry| scope.matches(&entry.place));
        within.map(|entry| entry.quantity).sum()
    }

    pub(crate) fn held_at(&self, place: &Place, picked: bool) -> Quantity {
        let is_it = |entry: &&Allocation| entry.place == *place && entry.picked == picked;
        self.allocations.iter().find(is_it).map_or(Quantity::ZERO, |entry| entry.quantity)
    }

    /// Its allocations in `scope` that are picked, or else those that are not, in their order.
    pub(crate) fn holdings(&self, scope: &Scope, picked: bool) -> Vec<(Place, Quantity)> {
        let is_wanted = |entry: &&Allocation| entry.picked == picked && scope.matches(&entry.place);
        let wanted = self.allocations.iter().filter(is_wanted);
        wanted.map(|entry| (entry.place.clone(), entry.quantity)).collect()
    }

    /// Turns short into reserved at `place`, or back if `quantity` is negative.
    pub(crate) fn hold(
        &mut self,
        item: &mut Item,
        place: &Place,
        picked: bool,
        quantity: Quantity,
    ) {
        let position = item.at(place);
        position.counts.reserved += quantity;
        if picked {
            position.picked += quantity;
        }
        add_to(&mut self.allocations, position, picked, quantity);
        self.short -= quantity;
    }

    /// Turns reserved into short at `place`. Picked goods stay off sale until they are put back.
    pub(crate) fn give_up(
        &mut self,
        item: &mut Item,
        place: &Place,
        picked: bool,
        quantity: Quantity,
    ) {
        self.hold(item, place, picked, -quantity);
        if picked {
            item.at(place).to_put_back += quantity;
        }
    }

    /// Turns reserved into short within `scope`: the latest allocation first, and picked goods last.
    pub(crate) fn let_go(&mut self, item: &mut Item, scope: &Scope, mut quantity: Quantity) {
        for picked in [false, true] {
            for (place, part) in
                first(self.holdings(scope, picked).into_iter().rev(), &mut quantity)
            {
                self.give_up(item, &place, picked, part);
            }
        }
    }

    /// Follows goods that have moved with all of their claims. An allocation keeps its own copy of the
    /// expiry, since that may be waiting for a review.
    pub(crate) fn carry(&mut self, item: &mut Item, from: &Place, to: &Place) {
        for moved in self.allocations.clone().iter().filter(|entry| entry.place == *from) {
            self.hold(item, from, moved.picked, -moved.quantity);
            self.hold(item, to, moved.picked, moved.quantity);
            if moved.expire_time != item.at(to).expire_time {
                let there = self.allocations.iter_mut().filter(|entry| entry.place == *to);
                there.for_each(|entry| entry.expire_time = moved.expire_time);
            }
        }
    }

    /// Holds free stock as picked.
    pub(crate) fn pick_free(&mut self, item: &mut Item, place: &Place, quantity: Quantity) {
        self.hold(item, place, true, quantity);
        self.make_good(quantity);
    }

    /// Counts a pick or a release towards lost picks. More than was lost must be of the rest of the line.
    pub(crate) fn make_good(&mut self, quantity: Quantity) {
        if quantity <= self.pick_lost {
            self.pick_lost -= quantity;
        }
    }

    /// Sees that up to `wanted` of what it holds in `scope` is picked, and says how much is.
    pub(crate) fn pick(&mut self, item: &mut Item, scope: &Scope, wanted: Quantity) -> Quantity {
        let mut left = wanted;
        for (_, held) in self.holdings(scope, true) {
            left -= held.min(left);
        }
        for (place, part) in first(self.holdings(scope, false), &mut left) {
            self.hold(item, &place, false, -part);
            self.pick_free(item, &place, part);
        }
        wanted - left
    }

    /// Takes goods that it holds in `scope` out of the warehouse, picked ones first.
    pub(crate) fn ship(&mut self, item: &mut Item, scope: &Scope, mut quantity: Quantity) {
        for picked in [true, false] {
            for (place, part) in first(self.holdings(scope, picked), &mut quantity) {
                self.hold(item, &place, picked, -part);
                self.short -= part;
                let position = item.at(&place);
                position.counts.on_hand -= part;
                add_to(&mut self.committed_from, position, false, part);
                for shipped in self.committed_from.iter_mut().filter(|entry| entry.place == place) {
                    shipped.expire_time = position.expire_time;
                }
            }
        }
    }
}
