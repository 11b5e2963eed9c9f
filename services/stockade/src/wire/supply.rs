//! The writes that say what may be promised, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    Reply,
    rules::{CloseInbound, PutInbound, SetBackorderLimit},
};

use super::{Result, field, messages, write::write_call};

fn inbound(reply: &Reply) -> Option<pb::Inbound> {
    let (key, record) = reply.subject.as_ref()?;
    Some(messages::inbound(key, record.inbound()?))
}

write_call!(PutInboundRequest [warehouse_id] => put, |reply| PutInboundResponse { inbound: inbound(reply) });

fn put(request: &pb::PutInboundRequest) -> Result<PutInbound> {
    let expect_time = field("expect_time");
    Ok(PutInbound {
        warehouse_id: field("warehouse_id").parse(&request.warehouse_id)?,
        inbound_id: field("inbound_id").parse(&request.inbound_id)?,
        expect_time: expect_time
            .time(request.expect_time)?
            .ok_or_else(|| expect_time.invalid("is required"))?,
        lines: field("lines").some(&request.lines, |at, line| {
            Ok((at.dot("sku_id").parse(&line.sku_id)?, at.dot("quantity").parse(&line.quantity)?))
        })?,
        expected_version: request.expected_version,
    })
}

write_call!(CloseInboundRequest [warehouse_id] => close, |reply| CloseInboundResponse { inbound: inbound(reply) });

fn close(request: &pb::CloseInboundRequest) -> Result<CloseInbound> {
    Ok(CloseInbound {
        warehouse_id: field("warehouse_id").parse(&request.warehouse_id)?,
        inbound_id: field("inbound_id").parse(&request.inbound_id)?,
    })
}

write_call!(SetBackorderLimitRequest [warehouse_id] => set_limit, |_| SetBackorderLimitResponse {});

fn set_limit(request: &pb::SetBackorderLimitRequest) -> Result<SetBackorderLimit> {
    Ok(SetBackorderLimit {
        warehouse_id: field("warehouse_id").parse(&request.warehouse_id)?,
        sku_id: field("sku_id").parse(&request.sku_id)?,
        quantity: field("quantity").parse(&request.quantity)?,
    })
}
