//! Checks items against the records that they have to follow: their warehouses, batches, products and inbounds.

use std::collections::BTreeMap;

use stockade_core::{BatchIndex, Item, Key, Kind, Position, Record, Warehouse};

use super::books::Books;
use crate::store::{Connection, Parsed, Result};

/// `books` has one for each of `items`.
pub async fn check(
    connection: &mut Connection<'_>,
    items: &[(Key, Item)],
    books: &mut [Books],
) -> Result<()> {
    let mut followers = BTreeMap::<_, Vec<_>>::new();
    for (index, (key, item)) in items.iter().enumerate() {
        let batches = item
            .positions
            .iter()
            .map(|position| &position.place.batch_no)
            .filter(|batch| !batch.is_empty());
        let batches = batches.map(|batch| Key::batch_index(&key.owner_id, &key.sku_id, batch));
        let product = (!item.queues.is_empty()).then(|| Key::product(&key.owner_id, &key.sku_id));
        for followed in
            batches.chain(product).chain([Key::warehouse(&key.owner_id, &key.warehouse_id)])
        {
            let listed = followers.entry(followed).or_default();
            listed.extend((listed.last() != Some(&index)).then_some(index));
        }
    }
    let keys: Vec<_> = followers.keys().cloned().collect();
    let take = |followed: &Key, found: Parsed<Option<Record>>| {
        for &index in &followers[followed] {
            let (key, item) = &items[index];
            let fault = match &found {
                Err(damage) => Some(damage.to_string()),
                Ok(found) if followed.kind == Kind::Warehouse => found
                    .as_ref()
                    .and_then(Record::warehouse)
                    .and_then(|found| layout_fault(item, found)),
                Ok(found) if followed.kind == Kind::Product => item
                    .neglects_queues(found.as_ref().and_then(Record::product))
                    .then(|| "stock is on sale that a waiting line could use".into()),
                Ok(found) => batch_fault(
                    key,
                    item,
                    &followed.id,
                    found.as_ref().and_then(Record::batch_index),
                ),
            };
            books[index].require(fault.is_none(), || fault.unwrap_or_default());
        }
        Ok(())
    };
    connection.read_all(&keys, take).await?;
    for index in connection.misstated_incoming(items).await? {
        books[index]
            .require(false, || "incoming is not what the open inbounds are to bring".into());
    }
    Ok(())
}

/// An item that is still to follow a new layout says so by its version of it.
fn layout_fault(item: &Item, warehouse: &Warehouse) -> Option<String> {
    let layout = &warehouse.fields.layout;
    let misplaced =
        item.positions.iter().find(|p| p.zone_use != layout.use_of(&p.place.location_id));
    let misplaced = misplaced.filter(|_| item.layout_version == warehouse.layout_version)?;
    Some(format!("{} is not in the zone that the layout gives it", misplaced.place))
}

fn batch_fault(key: &Key, item: &Item, batch: &str, index: Option<&BatchIndex>) -> Option<String> {
    let Some(index) = index.filter(|index| index.warehouse_ids.contains(&key.warehouse_id)) else {
        return Some(format!(
            "batch \"{batch}\" is not listed as being here, so a recall would miss it"
        ));
    };
    let mut positions =
        item.positions.iter().filter(|position| position.place.batch_no.as_str() == batch);
    positions.find_map(|Position { place, counts, expire_time, .. }| {
        if !index.recalls.is_empty() && counts.locked != counts.on_hand {
            return Some(format!("{place} is recalled, and not all locked"));
        }
        let is_outdated = index.correction.is_some_and(|fixed| fixed.expire_time != *expire_time);
        is_outdated.then(|| format!("{place} lacks its corrected expiry"))
    })
}
