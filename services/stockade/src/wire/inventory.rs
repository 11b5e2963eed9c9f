//! The writes of `InventoryService`, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    Constraints, Place, Quantity, Reply, Scope, ShortagePolicy,
    rules::{
        Amend, Authorize, Commit, CommitLine, Confirm, Extend, Release, ReleaseLine, RequestedLine,
        ShortPick, Target, line_number,
    },
};

use super::{
    Field, Result, field,
    messages::{self, affected, count},
    write::write_call,
};

fn reservation(reply: &Reply) -> Option<pb::Reservation> {
    let (key, record) = reply.subject.as_ref()?;
    Some(messages::reservation(key, record.reservation()?))
}

fn target(id: &str, expected_version: Option<u64>) -> Result<Target> {
    Ok(Target { reservation_id: field("reservation_id").parse(id)?, expected_version })
}

pub(super) fn scope(at: Field, location: Option<&String>, batch: Option<&String>) -> Result<Scope> {
    Ok(Scope {
        location_id: at.dot("location_id").optional(location)?,
        batch_no: at.dot("batch_no").optional(batch)?,
    })
}

pub(super) fn place(at: Field, location: &str, batch: &str) -> Result<Place> {
    Ok(Place::new(at.dot("location_id").parse(location)?, at.dot("batch_no").parse(batch)?))
}

fn requested_lines(
    lines: &[pb::RequestedLine],
    quantity: fn(Field, &str) -> Result<Quantity>,
) -> Result<Vec<RequestedLine>> {
    let lines = field("lines").some(lines, |at, line| {
        Ok(RequestedLine {
            line_id: at
                .dot("line_id")
                .optional(line.line_id.as_ref())?
                .unwrap_or_else(|| line_number(at.index())),
            sku_id: at.dot("sku_id").parse(&line.sku_id)?,
            quantity: quantity(at.dot("quantity"), &line.quantity)?,
            constraints: Constraints {
                scope: scope(at, line.location_id.as_ref(), line.batch_no.as_ref())?,
                min_shelf_life: at.dot("min_shelf_life").duration(line.min_shelf_life)?,
            },
            expected_version: line.expected_version,
        })
    })?;
    field("lines").distinct(&lines, "line_id", |line| &line.line_id)?;
    Ok(lines)
}

write_call!(AuthorizeReservationRequest [warehouse_id] => authorize,
    |reply| AuthorizeReservationResponse { reservation: reservation(reply) });

fn authorize(request: &pb::AuthorizeReservationRequest) -> Result<Authorize> {
    Ok(Authorize {
        warehouse_id: field("warehouse_id").parse(&request.warehouse_id)?,
        reservation_id: field("reservation_id")
            .parse(request.reservation_id.as_ref().unwrap_or(&request.request_id))?,
        ttl: field("ttl").positive_duration(request.ttl)?,
        policy: match field("policy").variant(request.policy)? {
            pb::ShortagePolicy::Unspecified | pb::ShortagePolicy::AllOrNothing => {
                ShortagePolicy::AllOrNothing
            }
            pb::ShortagePolicy::WholeLines => ShortagePolicy::WholeLines,
            pb::ShortagePolicy::AsAvailable => ShortagePolicy::AsAvailable,
        },
        lines: requested_lines(&request.lines, Field::positive)?,
    })
}

write_call!(CommitReservationRequest [] => commit, |reply| CommitReservationResponse {
    reservation: reservation(reply),
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
});

fn commit(request: &pb::CommitReservationRequest) -> Result<Commit> {
    let line = |at: Field, line: &pb::CommitLine| {
        Ok(CommitLine {
            line_id: at.dot("line_id").parse(&line.line_id)?,
            quantity: at.dot("quantity").positive(&line.quantity)?,
            scope: scope(at, line.location_id.as_ref(), line.batch_no.as_ref())?,
        })
    };
    Ok(Commit {
        target: target(&request.reservation_id, request.expected_version)?,
        lines: field("lines").or_all(!request.lines.is_empty(), request.all, || {
            field("lines").each(&request.lines, line)
        })?,
        release_remainder: request.release_remainder,
    })
}

write_call!(ReleaseReservationRequest [] => release, |reply| ReleaseReservationResponse {
    reservation: reservation(reply),
    freed: reply.freed.iter().map(messages::freed).collect(),
});

fn release(request: &pb::ReleaseReservationRequest) -> Result<Release> {
    let line = |at: Field, line: &pb::ReleaseLine| {
        Ok(ReleaseLine {
            line_id: at.dot("line_id").parse(&line.line_id)?,
            quantity: at.dot("quantity").positive(&line.quantity)?,
            scope: scope(at, line.location_id.as_ref(), line.batch_no.as_ref())?,
        })
    };
    Ok(Release {
        target: target(&request.reservation_id, request.expected_version)?,
        lines: field("lines").or_all(!request.lines.is_empty(), request.all, || {
            field("lines").each(&request.lines, line)
        })?,
        allow_missing: request.allow_missing,
    })
}

write_call!(ConfirmReservationRequest [] => confirm, |reply| ConfirmReservationResponse { reservation: reservation(reply) });

fn confirm(request: &pb::ConfirmReservationRequest) -> Result<Confirm> {
    Ok(Confirm { target: target(&request.reservation_id, request.expected_version)? })
}

write_call!(ExtendReservationRequest [] => extend, |reply| ExtendReservationResponse { reservation: reservation(reply) });

fn extend(request: &pb::ExtendReservationRequest) -> Result<Extend> {
    Ok(Extend {
        target: target(&request.reservation_id, request.expected_version)?,
        ttl: field("ttl")
            .positive_duration(request.ttl)?
            .ok_or_else(|| field("ttl").invalid("is required"))?,
    })
}

write_call!(AmendReservationRequest [] => amend, |reply| AmendReservationResponse { reservation: reservation(reply) });

fn amend(request: &pb::AmendReservationRequest) -> Result<Amend> {
    Ok(Amend {
        target: target(&request.reservation_id, request.expected_version)?,
        lines: requested_lines(&request.lines, Field::parse)?,
    })
}

write_call!(ReportShortPickRequest [] => short_pick, |reply| ReportShortPickResponse {
    reservation: reservation(reply),
    lock_id: (&reply.lock_id).into(),
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
});

fn short_pick(request: &pb::ReportShortPickRequest) -> Result<ShortPick> {
    Ok(ShortPick {
        target: target(&request.reservation_id, request.expected_version)?,
        line_id: field("line_id").parse(&request.line_id)?,
        place: place(field(""), &request.location_id, &request.batch_no)?,
    })
}
