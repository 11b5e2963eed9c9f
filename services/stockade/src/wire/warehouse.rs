//! The writes of `WarehouseService` that move goods, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    Quantity, Reply, WarehouseId,
    rules::{
        Adjust, AdjustLine, At, CancelTransfer, Claim, Count, CountLine, DispatchLine,
        DispatchTransfer, Goods, LockStock, Move, MoveLine, Portion, Receive, ReceiveLine,
        ReceiveTransfer, ReceiveTransferLine, SetSafetyStock, Unlock,
    },
};

use super::{
    Field, Result, field,
    messages::{self, affected, count},
    place::{place, scope},
    write::write_call,
};

/// The position that a line names.
macro_rules! position {
    ($at:ident, $line:ident) => {
        At {
            sku_id: $at.dot("sku_id").parse(&$line.sku_id)?,
            place: place($at, &$line.location_id, &$line.batch_no)?,
        }
    };
}

/// A write whose reply names the reservations that it affected.
macro_rules! evicting_call {
    ($request:ident => $command:ident, $response:ident) => {
        write_call!($request [warehouse_id] => $command, |reply| $response {
            affected_reservation_ids: affected(reply),
            affected_reservation_count: count(reply.affected.len()),
        });
    };
}

fn warehouse(id: &str) -> Result<WarehouseId> {
    field("warehouse_id").parse(id)
}

fn quantity_or_all(quantity: &str, all: bool) -> Result<Portion<Quantity>> {
    field("quantity").or_all(!quantity.is_empty(), all, || field("quantity").positive(quantity))
}

fn transfer(reply: &Reply) -> Option<pb::Transfer> {
    let (key, record) = reply.subject.as_ref()?;
    Some(messages::transfer(key, record.transfer()?))
}

write_call!(ReceiveStockRequest [warehouse_id] => receive, |_| ReceiveStockResponse {});

fn receive(request: &pb::ReceiveStockRequest) -> Result<Receive> {
    let line = |at: Field, line: &pb::ReceiveLine| {
        Ok(ReceiveLine {
            at: position!(at, line),
            quantity: at.dot("quantity").positive(&line.quantity)?,
            expire_time: at.dot("expire_time").time(line.expire_time)?,
            lock_id: at.dot("lock_id").optional(line.lock_id.as_ref())?,
            expected_version: line.expected_version,
        })
    };
    Ok(Receive {
        warehouse_id: warehouse(&request.warehouse_id)?,
        lines: field("lines").some(&request.lines, line)?,
        inbound_id: field("inbound_id").optional(request.inbound_id.as_ref())?,
    })
}

evicting_call!(AdjustStockRequest => adjust, AdjustStockResponse);

fn adjust(request: &pb::AdjustStockRequest) -> Result<Adjust> {
    let line = |at: Field, line: &pb::AdjustLine| {
        let delta = Quantity::parse_signed(&line.delta)
            .map_err(|problem| at.dot("delta").invalid(problem))?;
        if delta.is_zero() {
            return Err(at.dot("delta").invalid("must not be 0"));
        }
        Ok(AdjustLine { at: position!(at, line), delta, expected_version: line.expected_version })
    };
    Ok(Adjust {
        warehouse_id: warehouse(&request.warehouse_id)?,
        reason: field("reason").words(&request.reason)?,
        lines: field("lines").some(&request.lines, line)?,
    })
}

evicting_call!(CountStockRequest => count_stock, CountStockResponse);

fn count_stock(request: &pb::CountStockRequest) -> Result<Count> {
    let warehouse_id = warehouse(&request.warehouse_id)?;
    let lines = field("lines").some(&request.lines, |at, line| {
        let expected = at.dot("expected_on_hand").unless_empty(&line.expected_on_hand)?;
        let count_time = at.dot("count_time").time(line.count_time)?;
        if expected.is_none() && count_time.is_none() && !request.force {
            return Err(at
                .dot("expected_on_hand")
                .invalid("is required unless count_time or force is set"));
        }
        Ok(CountLine {
            at: position!(at, line),
            counted: at.dot("counted_quantity").parse(&line.counted_quantity)?,
            expected_on_hand: expected.filter(|_| !request.force),
            count_time: count_time.filter(|_| !request.force),
            expire_time: at.dot("expire_time").time(line.expire_time)?,
        })
    })?;
    field("lines").distinct(&lines, "", |line| &line.at)?;
    Ok(Count { warehouse_id, lines })
}

evicting_call!(MoveStockRequest => move_stock, MoveStockResponse);

fn move_stock(request: &pb::MoveStockRequest) -> Result<Move> {
    let line = |at: Field, line: &pb::MoveLine| {
        let claim = match (
            at.dot("reservation_id").optional(line.reservation_id.as_ref())?,
            at.dot("line_id").optional(line.line_id.as_ref())?,
            at.dot("lock_id").optional(line.lock_id.as_ref())?,
        ) {
            (None, None, None) => Claim::Free,
            (Some(reservation), line, None) => Claim::Reservation(reservation, line),
            (None, None, Some(lock)) => Claim::Lock(lock),
            (None, Some(_), _) => {
                return Err(at.dot("reservation_id").invalid("is required with line_id"));
            }
            (Some(_), _, Some(_)) => {
                return Err(at.dot("lock_id").invalid("must be left out with reservation_id"));
            }
        };
        if line.to_location_id == line.location_id {
            return Err(at.dot("to_location_id").invalid("is the same as location_id"));
        }
        let quantity = || at.dot("quantity").positive(&line.quantity);
        let goods = match claim {
            claim if !line.with_claims => Goods::Part(quantity()?, claim),
            Claim::Free => Goods::Position((!line.quantity.is_empty()).then(quantity).transpose()?),
            _ => {
                return Err(at
                    .dot("with_claims")
                    .invalid("must be left out with reservation_id or lock_id"));
            }
        };
        Ok(MoveLine {
            at: position!(at, line),
            to_location_id: at.dot("to_location_id").parse(&line.to_location_id)?,
            goods,
        })
    };
    Ok(Move {
        warehouse_id: warehouse(&request.warehouse_id)?,
        lines: field("lines").some(&request.lines, line)?,
    })
}

write_call!(LockStockRequest [warehouse_id] => lock, |reply| LockStockResponse {
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
    quantity: reply.locked.iter().map(|locked| locked.quantity).sum::<Quantity>().into(),
});

fn lock(request: &pb::LockStockRequest) -> Result<LockStock> {
    Ok(LockStock {
        warehouse_id: warehouse(&request.warehouse_id)?,
        lock_id: field("lock_id").parse(&request.lock_id)?,
        reason: field("reason").words(&request.reason)?,
        sku_id: field("sku_id").parse(&request.sku_id)?,
        scope: scope(field(""), request.location_id.as_ref(), request.batch_no.as_ref())?,
        quantity: quantity_or_all(&request.quantity, request.all)?,
        free_only: request.free_only,
    })
}

write_call!(UnlockStockRequest [warehouse_id] => unlock, |_| UnlockStockResponse {});

fn unlock(request: &pb::UnlockStockRequest) -> Result<Unlock> {
    Ok(Unlock {
        warehouse_id: warehouse(&request.warehouse_id)?,
        lock_id: field("lock_id").parse(&request.lock_id)?,
        sku_id: field("sku_id").optional(request.sku_id.as_ref())?,
        quantity: quantity_or_all(&request.quantity, request.all)?,
        scope: scope(field(""), request.location_id.as_ref(), request.batch_no.as_ref())?,
        write_off: request.write_off,
    })
}

write_call!(DispatchTransferRequest [warehouse_id, to_warehouse_id] => dispatch,
    |reply| DispatchTransferResponse { transfer: transfer(reply) });

fn dispatch(request: &pb::DispatchTransferRequest) -> Result<DispatchTransfer> {
    let warehouse_id = warehouse(&request.warehouse_id)?;
    if request.to_warehouse_id == request.warehouse_id {
        return Err(field("to_warehouse_id")
            .invalid("is the same as warehouse_id: use MoveStock within a warehouse"));
    }
    Ok(DispatchTransfer {
        warehouse_id,
        transfer_id: field("transfer_id").parse(&request.transfer_id)?,
        to_warehouse_id: field("to_warehouse_id").parse(&request.to_warehouse_id)?,
        expect_time: field("expect_time").time(request.expect_time)?,
        lines: field("lines").some(&request.lines, |at, line| {
            Ok(DispatchLine {
                at: position!(at, line),
                quantity: at.dot("quantity").positive(&line.quantity)?,
                lock_id: at.dot("lock_id").optional(line.lock_id.as_ref())?,
            })
        })?,
    })
}

write_call!(ReceiveTransferRequest [warehouse_id] => receive_transfer,
    |reply| ReceiveTransferResponse { transfer: transfer(reply) });

fn receive_transfer(request: &pb::ReceiveTransferRequest) -> Result<ReceiveTransfer> {
    if request.lines.is_empty() && !request.close {
        return Err(field("lines").invalid("is required unless close is set"));
    }
    Ok(ReceiveTransfer {
        warehouse_id: warehouse(&request.warehouse_id)?,
        transfer_id: field("transfer_id").parse(&request.transfer_id)?,
        lines: field("lines").each(&request.lines, |at, line| {
            Ok(ReceiveTransferLine {
                at: position!(at, line),
                quantity: at.dot("quantity").positive(&line.quantity)?,
                lock_id: at.dot("lock_id").optional(line.lock_id.as_ref())?,
            })
        })?,
        close: request.close,
    })
}

write_call!(CancelTransferRequest [warehouse_id] => cancel_transfer, |reply| CancelTransferResponse { transfer: transfer(reply) });

fn cancel_transfer(request: &pb::CancelTransferRequest) -> Result<CancelTransfer> {
    Ok(CancelTransfer {
        warehouse_id: field("warehouse_id").unless_empty(&request.warehouse_id)?,
        transfer_id: field("transfer_id").parse(&request.transfer_id)?,
        location_id: field("location_id").optional(request.location_id.as_ref())?,
    })
}

write_call!(SetSafetyStockRequest [warehouse_id] => set_safety_stock, |_| SetSafetyStockResponse {});

fn set_safety_stock(request: &pb::SetSafetyStockRequest) -> Result<SetSafetyStock> {
    Ok(SetSafetyStock {
        warehouse_id: warehouse(&request.warehouse_id)?,
        sku_id: field("sku_id").parse(&request.sku_id)?,
        quantity: field("quantity").parse(&request.quantity)?,
    })
}
