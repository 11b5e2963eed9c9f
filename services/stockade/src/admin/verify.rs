//! Proves that the books add up: the ledger replays to the stock, and `reserved` and `locked` equal
//! the open reservations and locks. Each page is checked in one snapshot, so writes may go on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stockade_api::v1 as pb;
use stockade_core::{
    ChangeDetail, Counts, EventId, Item, Key, Place, Quantity, Reservation, limits::LISTED,
};

use crate::{
    store::{ItemFilter, ItemPageKey, Result, Store, audit::Evidence},
    wire::messages::item_ref,
};

const ITEMS_A_PAGE: usize = 1000;
/// A page ends with the item that takes it past this many changes.
const CHANGES_A_PAGE: u64 = 100_000;

/// How many of the ledger's items a page looks for among the stock.
const LEDGER_ITEMS_A_PAGE: usize = 10_000;

/// Where a verification goes on from. It goes through the stock, and then through the ledger's item
/// numbers, for items whose rows are gone.
#[derive(Clone, Serialize, Deserialize)]
pub enum PageKey {
    Stock(ItemPageKey),
    Ledger(i64),
}

/// One item's books, as rebuilt from the evidence.
#[derive(Default)]
struct Books {
    last_event: EventId,
    positions: BTreeMap<Place, Counts>,
    sums: Counts,
    last_totals: stockade_core::Totals,
    held: BTreeMap<Place, Quantity>,
    /// Only the first fault is kept: the others usually follow from it.
    fault: Option<String>,
}

impl Books {
    fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds && self.fault.is_none() {
            self.fault = Some(fault());
        }
    }

    fn replay(&mut self, event: EventId, change: &ChangeDetail) {
        let (version, expected) = (event.version(), self.last_event.version() + 1);
        self.require(version == expected, || {
            format!("the ledger has version {version} where {expected} should be")
        });
        for movement in &change.movements {
            let before = self.positions.remove(&movement.place).unwrap_or_default();
            self.require(before == movement.before, || {
                format!(
                    "version {version} does not start where the one before ended, at {}",
                    movement.place
                )
            });
            let after = movement.after;
            self.require(after.free() >= Quantity::ZERO, || {
                format!("version {version} claims more than is on hand at {}", movement.place)
            });
            let undone = Counts {
                on_hand: -before.on_hand,
                reserved: -before.reserved,
                locked: -before.locked,
            };
            self.sums = [self.sums, undone, after].into_iter().sum();
            if after != Counts::default() {
                self.positions.insert(movement.place.clone(), after);
            }
        }
        self.require(self.sums == change.totals.counts, || {
            format!("the totals of version {version} are not the sums of its positions")
        });
        (self.last_event, self.last_totals) = (event, change.totals);
    }

    fn add_holder(&mut self, key: &Key, reservation: &Reservation) {
        self.require(reservation.is_active(), || {
            "a closed reservation is listed as a holder".into()
        });
        for allocation in reservation
            .lines
            .iter()
            .filter(|line| line.sku_id == key.sku_id)
            .flat_map(|line| &line.allocations)
        {
            *self.held.entry(allocation.place.clone()).or_default() += allocation.quantity;
        }
    }

    fn close(mut self, item: &Item) -> Option<String> {
        let (version, last) = (item.version(), self.last_event.version());
        self.require(self.last_event == item.last_event_id, || format!("the item is at version {version}, and its ledger ends with another change, of version {last}"));
        let stored: BTreeMap<_, _> = item
            .stocked_positions()
            .map(|position| (position.place.clone(), position.counts))
            .collect();
        self.require(stored == self.positions && item.totals() == self.last_totals, || {
            "the ledger does not replay to the stock".into()
        });

        let mut locked = BTreeMap::<_, Quantity>::new();
        for (place, quantity) in item.locks.iter().flat_map(|lock| &lock.holdings) {
            *locked.entry(place.clone()).or_default() += *quantity;
        }
        let booked = |part: fn(&Counts) -> Quantity| -> BTreeMap<_, _> {
            stored
                .iter()
                .map(|(place, counts)| (place.clone(), part(counts)))
                .filter(|(_, quantity)| !quantity.is_zero())
                .collect()
        };
        let mut claimed = booked(|counts| counts.reserved);
        for (place, quantity) in &item.displaced {
            *claimed.entry(place.clone()).or_default() += *quantity;
        }
        self.require(self.held == claimed, || {
            "reserved is not what the open reservations hold".into()
        });
        self.require(locked == booked(|counts| counts.locked), || {
            "locked is not what the locks hold".into()
        });
        self.fault
    }
}

/// Checks the next page, and says where the one after starts.
pub async fn verify(
    store: &Store,
    filter: &ItemFilter,
    after: Option<&PageKey>,
) -> Result<(pb::VerifyLedgerResponse, Option<PageKey>)> {
    let ((mut response, next), after_number) = match after {
        None => (check_stock(store, filter, None).await?, i64::MIN),
        Some(PageKey::Stock(after)) => (check_stock(store, filter, Some(after)).await?, i64::MIN),
        Some(PageKey::Ledger(number)) => (Default::default(), *number),
    };
    // The ledger has no index by SKU, and a check of one SKU should be quick.
    if next.is_some() || filter.sku_id.is_some() {
        return Ok((response, next.map(PageKey::Stock)));
    }
    let items = store.admin.get().await?.ledger_items(after_number, LEDGER_ITEMS_A_PAGE).await?;
    let gone = items.iter().filter(|(_, key, has_row)| !has_row && filter.covers(key));
    response.discrepancies.extend(gone.map(|(_, key, _)| pb::Discrepancy {
        item: Some(item_ref(key)),
        description: "the ledger has changes of an item that is gone".into(),
    }));
    response.discrepancies.truncate(LISTED);
    let last = items.get(LEDGER_ITEMS_A_PAGE - 1);
    Ok((response, last.map(|(number, ..)| PageKey::Ledger(*number))))
}

async fn check_stock(
    store: &Store,
    filter: &ItemFilter,
    after: Option<&ItemPageKey>,
) -> Result<(pb::VerifyLedgerResponse, Option<ItemPageKey>)> {
    // A list that overflows its page loses its connection, so it comes before the snapshot.
    let page = store.admin.get().await?.items(filter, after, ITEMS_A_PAGE).await?;
    let (mut keys, mut next, mut listed_changes) = (Vec::new(), page.next, 0);
    for ((key, item), page_key) in page.rows {
        keys.push(key);
        listed_changes += item.map_or(0, |item| item.version());
        if listed_changes > CHANGES_A_PAGE {
            next = Some(page_key);
            break;
        }
    }
    let mut connection = store.admin.get().await?;
    connection.begin_snapshot().await?;
    let (mut items, mut discrepancies, mut unread) = (Vec::new(), Vec::new(), &keys[..]);
    while !unread.is_empty() {
        let read = connection.read(unread).await?;
        for (key, found) in unread.iter().zip(&read) {
            match found {
                Ok(found) => {
                    let item = found.as_ref().and_then(|found| found.record.item());
                    items.extend(item.map(|item| (key.clone(), item.clone())));
                }
                Err(damage) => discrepancies.push(pb::Discrepancy {
                    item: Some(item_ref(key)),
                    description: damage.to_string(),
                }),
            }
        }
        unread = &unread[read.len()..];
    }
    let item_count = (items.len() + discrepancies.len()) as u64;
    let change_count = items.iter().map(|(_, item)| item.version()).sum();

    let mut books: Vec<_> = items.iter().map(|_| Books::default()).collect();
    let take = &mut |index: usize, evidence| {
        let ((key, item), books): (&(Key, Item), &mut Books) = (&items[index], &mut books[index]);
        match evidence {
            Evidence::Change(event, change) => books.replay(event, &change),
            Evidence::Holder(reservation) => books.add_holder(key, &reservation),
            Evidence::Unreadable(fault) => books.require(false, || fault),
            Evidence::Columns(version, counts) => {
                let agree = (version, counts) == (item.version(), item.totals().counts);
                books.require(agree, || {
                    "the columns of the item's row disagree with its state".into()
                });
            }
        }
    };
    connection.evidence(&items, take).await?;
    connection.commit().await?;

    let faults = items.iter().zip(books).filter_map(|((key, item), books)| {
        Some(pb::Discrepancy { item: Some(item_ref(key)), description: books.close(item)? })
    });
    discrepancies.extend(faults);
    Ok((
        pb::VerifyLedgerResponse { discrepancies, item_count, change_count, ..Default::default() },
        next,
    ))
}
