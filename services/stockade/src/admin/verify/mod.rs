//! Proves that the books add up: the ledger replays to the stock, and `reserved`, `waiting`, `locked`
//! and `incoming` equal the open reservations, locks and inbounds. Each page is checked in one snapshot, so writes may go on.

mod books;
mod surroundings;

use serde::{Deserialize, Serialize};
use stockade_api::v1 as pb;
use stockade_core::{Item, Key, Record, limits::LISTED};

use self::books::Books;
use crate::{
    store::{ItemFilter, ItemPageKey, Parsed, Result, Store, audit::Evidence},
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
    let (mut items, mut discrepancies) = (Vec::new(), Vec::new());
    let take = |key: &Key, found: Parsed<Option<Record>>| {
        match found {
            Ok(found) => {
                let item = found.as_ref().and_then(Record::item);
                items.extend(item.map(|item| (key.clone(), item.clone())));
            }
            Err(damage) => discrepancies.push(pb::Discrepancy {
                item: Some(item_ref(key)),
                description: damage.to_string(),
            }),
        }
        Ok(())
    };
    connection.read_all(&keys, take).await?;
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
    surroundings::check(&mut connection, &items, &mut books).await?;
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
