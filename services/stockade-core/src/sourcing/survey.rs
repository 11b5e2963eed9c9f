//! The stock that a plan is made from. It may be a little out of date, since it decides nothing.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use crate::{
    BehindKey, Command, Grant, Item, Key, Precedence, Product, Quantity, Record, Request,
    Reservation, Scope, SkuId, Time, Warehouse, WarehouseId, rules::RequestedLine,
};

/// One SKU's items and its product, or else an owner's warehouse records.
#[derive(Clone, Debug, Default)]
pub struct Spread {
    /// In the order of their warehouses. A product is in none, and so comes first.
    pub records: Vec<(WarehouseId, Record)>,
}

impl Spread {
    pub fn get(&self, warehouse: &WarehouseId) -> Option<&Record> {
        let found = self.records.binary_search_by(|(id, _)| id.cmp(warehouse));
        found.ok().map(|index| &self.records[index].1)
    }

    pub fn items(&self) -> impl Iterator<Item = (&WarehouseId, &Item)> {
        self.records.iter().filter_map(|(id, record)| Some((id, record.item()?)))
    }

    pub fn product(&self) -> Option<&Product> {
        self.records.first()?.1.product()
    }

    pub fn warehouse(&self, id: &WarehouseId) -> Option<&Warehouse> {
        self.get(id)?.warehouse()
    }

    /// Tells the warehouses that a request which names none would use, if these are their records.
    pub fn open_to<'a>(&'a self, granted: &'a Grant<WarehouseId>) -> impl Fn(&WarehouseId) -> bool {
        let is_paused =
            |record: &Record| record.warehouse().is_some_and(|found| found.fields.paused);
        let paused = self.records.iter().filter(|(_, record)| is_paused(record)).map(|(id, _)| id);
        let paused: Vec<_> = paused.collect();
        move |id| granted.allows(id) && paused.binary_search(&id).is_err()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub warehouses: Arc<Spread>,
    pub skus: HashMap<SkuId, Arc<Spread>>,
    /// The reservation that the request amends or draws on.
    pub reservation: Option<Arc<Reservation>>,
    /// For lines with a `need_time`, how much waits behind the order in each item.
    pub behind: HashMap<(WarehouseId, SkuId), Quantity>,
}

impl Survey {
    /// The SKUs that a plan for `request` has to see, once `reservation` has been read.
    pub fn skus_for(&self, request: &Request) -> Vec<SkuId> {
        let is_amendment = matches!(request.command, Command::Amend(_));
        let amended = self.reservation.iter().filter(|_| is_amendment);
        let open = amended.flat_map(|found| found.lines_in(&request.origin.warehouses));
        let open = open.filter(|line| line.is_outstanding()).map(|line| &line.sku_id);
        let requested = requested(&request.command).iter().map(|line| &line.sku_id);
        let mut skus: Vec<_> = requested.chain(open).cloned().collect();
        skus.sort_unstable();
        skus.dedup();
        skus
    }

    /// About how many offers a plan for `request` has to look at before it can search.
    pub fn size_for(&self, request: &Request) -> usize {
        let held = self.reservation.as_ref().map_or(0, |found| found.lines.len());
        let sites = self.skus.values().map(|spread| spread.records.len()).max().unwrap_or(0);
        (requested(&request.command).len() + held) * (1 + sites)
    }

    /// What it has to be told of the queues, once it has the SKUs.
    pub fn questions(&self, Request { origin, command }: &Request, now: Time) -> Vec<BehindKey> {
        let precedence = match (command, &self.reservation) {
            (Command::Authorize(new), _) => {
                Precedence::of_newcomer(new.ttl.is_some(), new.priority)
            }
            (Command::Amend(amend), Some(old)) => {
                let priority = Reverse(amend.priority.unwrap_or(old.priority));
                Precedence { priority, ..old.precedence(false) }
            }
            _ => return Vec::new(),
        };
        let mut questions = Vec::new();
        let dated = requested(command).iter().filter(|line| line.need_time.is_some());
        for sku_id in dated.map(|line| &line.sku_id).collect::<BTreeSet<_>>() {
            let items = self.skus.get(sku_id).into_iter().flat_map(|spread| spread.items());
            let supplied = items.filter(|(_, item)| item.next_supply_time(now).is_some());
            questions.extend(supplied.filter_map(|(id, item)| {
                item.behind_key(&Key::item(&origin.owner_id, id, sku_id), precedence)
            }));
        }
        questions
    }

    /// The stock once an amendment has lowered its lines, if others of its lines could use what that frees.
    pub(super) fn after_lowering(&self, request: &Request) -> Option<Self> {
        let (Command::Amend(amend), Some(old)) = (&request.command, &self.reservation) else {
            return None;
        };
        let (granted, indexes) = (&request.origin.warehouses, old.parts_by_line());
        let mut lines_of = HashMap::<_, usize>::default();
        for line in amend.wanted(old, granted) {
            *lines_of.entry(line.sku_id).or_default() += 1;
        }
        let mut after = None;
        for line in amend.lines.iter().filter(|line| lines_of[&line.sku_id] > 1) {
            let parts = indexes.get(&line.line_id).into_iter().flatten();
            let parts = parts.map(|index| (*index, &old.lines[*index]));
            let parts = parts.filter(|(_, part)| part.is_shown_to(granted));
            let has: Quantity = parts.clone().map(|(_, p)| p.committed() + p.reserved()).sum();
            let mut excess = has - line.quantity;
            for (index, part) in parts.rev() {
                let freed = part.unpicked().supply(&mut excess);
                if freed.is_positive() {
                    after.get_or_insert_with(|| self.clone()).free(index, freed);
                }
            }
        }
        after
    }

    /// Has the reservation's line at `index` let go of `quantity`. Nothing, if its item is not there.
    fn free(&mut self, index: usize, quantity: Quantity) -> Option<()> {
        let line = &mut Arc::make_mut(self.reservation.as_mut()?).lines[index];
        let records = &mut Arc::make_mut(self.skus.get_mut(&line.sku_id)?).records;
        let (_, record) = records.iter_mut().find(|(id, _)| *id == line.warehouse_id)?;
        let Record::Item(item) = record else { return None };
        line.let_go(Arc::make_mut(item), &Scope::default(), quantity);
        line.short -= quantity;
        Some(())
    }

    /// An amended reservation whose priority rises is not behind itself.
    pub fn supply_behind(
        &mut self,
        BehindKey { item, precedence, .. }: BehindKey,
        waiting: Quantity,
    ) {
        let overtaken = self.reservation.iter().filter(|old| {
            old.create_time == precedence.create_time && old.precedence(false) > precedence
        });
        let own: Quantity =
            overtaken.flat_map(|old| old.lines_on(&item)).map(crate::Line::waiting).sum();
        self.behind.insert((item.warehouse_id, item.sku_id), waiting - own);
    }
}

fn requested(command: &Command) -> &[RequestedLine] {
    match command {
        Command::Authorize(authorize) => &authorize.lines,
        Command::Amend(amend) => &amend.lines,
        _ => &[],
    }
}
