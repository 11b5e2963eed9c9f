//! The writes to a batch in all warehouses, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    Locked,
    rules::{LiftRecall, RecallBatch, UpdateBatch},
};

use super::{
    Result, field,
    messages::{affected, count},
    write::write_call,
};

write_call!(UpdateBatchRequest [] => update, |reply| UpdateBatchResponse {
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
});

fn update(request: &pb::UpdateBatchRequest) -> Result<UpdateBatch> {
    Ok(UpdateBatch {
        sku_id: field("sku_id").parse(&request.sku_id)?,
        batch_no: field("batch_no").required(&request.batch_no)?,
        expire_time: field("expire_time").time(request.expire_time)?,
        reason: field("reason").words(&request.reason)?,
    })
}

write_call!(RecallBatchRequest [] => recall, |reply| RecallBatchResponse {
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
    warehouses: reply.locked.iter().map(recalled).collect(),
});

fn recalled(&Locked { ref warehouse_id, quantity, in_transit }: &Locked) -> pb::RecalledStock {
    pb::RecalledStock {
        warehouse_id: warehouse_id.into(),
        quantity: quantity.into(),
        in_transit: in_transit.into(),
    }
}

fn recall(request: &pb::RecallBatchRequest) -> Result<RecallBatch> {
    Ok(RecallBatch {
        lock_id: field("lock_id").parse(&request.lock_id)?,
        sku_id: field("sku_id").parse(&request.sku_id)?,
        batch_no: field("batch_no").required(&request.batch_no)?,
        reason: field("reason").words(&request.reason)?,
        allow_missing: request.allow_missing,
    })
}

write_call!(LiftRecallRequest [] => lift, |_| LiftRecallResponse {});

fn lift(request: &pb::LiftRecallRequest) -> Result<LiftRecall> {
    Ok(LiftRecall {
        lock_id: field("lock_id").parse(&request.lock_id)?,
        sku_id: field("sku_id").optional(request.sku_id.as_ref())?,
        batch_no: field("batch_no").optional(request.batch_no.as_ref())?,
        reason: field("reason").parse(&request.reason)?,
    })
}
