//! `TraceBatch`: where a batch came from, where it is, and who got it.

use stockade_api::v1 as pb;
use stockade_core::{
    BatchIndex, BatchNo, ChangeKind, Counts, Item, Key, Position, Quantity, Record, limits::LISTED,
    rules::batch_not_found,
};

use super::call::Call;
use crate::{
    store::{Connection, Parsed, batches::BatchMovement},
    wire::{Failure, Result, field, messages, paging::paging},
};

pub async fn trace(
    call: &Call,
    mut request: pb::TraceBatchRequest,
) -> Result<pb::TraceBatchResponse> {
    let (owner, sku) = (call.owner(&request.owner_id)?, field("sku_id").parse(&request.sku_id)?);
    let batch = field("batch_no").required(&request.batch_no)?;
    call.caller.check_every_warehouse()?;
    let (key, paging) = (Key::batch_index(&owner, &sku, &batch), paging!(request)?);

    // Goods that arrive between two reads would otherwise show both in transit and on hand.
    let mut primary = call.primary().await?;
    primary.begin_snapshot().await?;
    let index = primary.read_one(&key).await?;
    let mut reply = pb::TraceBatchResponse::default();
    if let Some(index) =
        index.as_ref().and_then(Record::batch_index).filter(|_| paging.after.is_none())
    {
        reply.stocks = stocks(&mut primary, &key, index, &batch).await?;
        reply.recall_lock_ids = index.recalls.iter().map(|(id, _)| id.into()).collect();
    }
    let page = primary.batch_movements(&key, paging.after, paging.size).await?;
    primary.commit().await?;
    if index.is_none() {
        return Err(Failure::from(&batch_not_found(&sku, &batch)));
    }

    for (row, _) in page.rows {
        let (list, quantity) = match row.kind {
            ChangeKind::Receive => (&mut reply.receipts, row.quantity),
            ChangeKind::Commit => (&mut reply.shipments, -row.quantity),
            ChangeKind::ReverseCommit => (&mut reply.returns, row.quantity),
            _ => (&mut reply.other_movements, row.quantity),
        };
        let BatchMovement { warehouse_id, reservation_id, biz_no, transfer_id, request_id, .. } =
            row;
        list.push(pb::BatchMovement {
            event_id: row.event_id.into(),
            warehouse_id,
            kind: messages::change_kind(row.kind).into(),
            quantity: quantity.into(),
            reservation_id,
            biz_no,
            transfer_id,
            request_id,
            create_time: Some(messages::timestamp(row.create_time)),
        });
    }
    Ok(pb::TraceBatchResponse { next_page_token: paging.token(page.next), ..reply })
}

/// The warehouses that have some of the batch, or await some.
async fn stocks(
    primary: &mut Connection<'_>,
    key: &Key,
    index: &BatchIndex,
    batch: &BatchNo,
) -> Result<Vec<pb::BatchStock>> {
    let found = index.whereabouts(key);
    let mut awaited = vec![Quantity::ZERO; found.items.len()];
    let add_transfer = |_: &Key, record: Parsed<Option<Record>>| {
        if let Some(Record::Transfer(transfer)) = record? {
            for (item, awaited) in found.items.iter().zip(&mut awaited) {
                *awaited += transfer.in_transit_to(item, batch);
            }
        }
        Ok(())
    };
    primary.read_all(&found.transfers, add_transfer).await?;

    let (mut stocks, mut room, mut awaited) = (Vec::new(), LISTED, awaited.into_iter());
    let add_item = |key: &Key, record: Parsed<Option<Record>>| {
        let (record, in_transit) = (record?, awaited.next().unwrap_or_default());
        let positions = record.iter().filter_map(Record::item).flat_map(Item::stocked_positions);
        let positions: Vec<_> =
            positions.filter(|position| position.place.batch_no == *batch).collect();
        let Counts { on_hand, reserved, locked } =
            positions.iter().copied().map(Position::shown).sum();
        if (on_hand + in_transit).is_positive() {
            stocks.push(pb::BatchStock {
                warehouse_id: (&key.warehouse_id).into(),
                on_hand: on_hand.into(),
                reserved: reserved.into(),
                locked: locked.into(),
                in_transit: in_transit.into(),
                positions: positions.iter().copied().take(room).map(messages::position).collect(),
            });
            room = room.saturating_sub(positions.len());
        }
        Ok(())
    };
    primary.read_all(&found.items, add_item).await?;
    Ok(stocks)
}
