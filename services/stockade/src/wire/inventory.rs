//! The writes of `InventoryService`, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    Reply, ShortagePolicy,
    rules::{
        Amend, Authorize, Commit, CommitLine, Confirm, Extend, Release, ReleaseLine, ReturnAs,
        ReverseCommit, ReverseLine, ShortPick, Source, Target,
    },
};

use super::{
    Field, Result, field,
    messages::{affected, count},
    place::{place, scope},
    requested, reservations,
    write::write_call,
};

fn reservation(reply: &Reply) -> Option<pb::Reservation> {
    let (key, record) = reply.subject.as_ref()?;
    Some(reservations::reservation(
        key,
        record.reservation()?,
        &reply.warehouses,
        &reply.expect_times,
    ))
}

fn target(id: &str, warehouse: Option<&String>, expected_version: Option<u64>) -> Result<Target> {
    Ok(Target {
        reservation_id: field("reservation_id").parse(id)?,
        warehouse_id: field("warehouse_id").optional(warehouse)?,
        expected_version,
    })
}

write_call!(AuthorizeReservationRequest [warehouse_id, sourcing, lines] => authorize, |reply| AuthorizeReservationResponse {
    reservation: reservation(reply),
    sourcing_is_exact: reply.sourcing_is_exact,
});

fn authorize(request: &pb::AuthorizeReservationRequest) -> Result<Authorize> {
    let source = match (&request.sourcing, request.warehouse_id.as_str()) {
        (None, "") => {
            return Err(field("warehouse_id").invalid("is required unless sourcing is given"));
        }
        (None, id) => Source::Warehouse(field("warehouse_id").parse(id)?),
        (Some(sourcing), "") => Source::Chosen(requested::sourcing(sourcing, &request.lines)?),
        (Some(_), _) => {
            return Err(field("sourcing").invalid("must be left out when warehouse_id is given"));
        }
    };
    let reservation_id = field("reservation_id")
        .parse(request.reservation_id.as_ref().unwrap_or(&request.request_id))?;
    let (policy, from) =
        (requested::policy(request.policy)?.unwrap_or_default(), field("from_reservation_id"));
    let from_reservation_id = from.optional(request.from_reservation_id.as_ref())?;
    if from_reservation_id.as_ref() == Some(&reservation_id) {
        return Err(from.invalid("is the same as reservation_id"));
    }
    if from_reservation_id.is_some() && policy == ShortagePolicy::Backorder {
        return Err(from.invalid("must be left out with SHORTAGE_POLICY_BACKORDER, since a hold has no supply to wait for"));
    }
    if request.lines.is_empty() {
        return Err(field("lines").invalid("is required"));
    }
    let allowed = match &source {
        Source::Warehouse(id) => std::slice::from_ref(id),
        Source::Chosen(sourcing) => &sourcing.warehouse_ids,
    };
    Ok(Authorize {
        ttl: field("ttl").positive_duration(request.ttl)?,
        lines: requested::lines(
            &request.lines,
            Field::positive,
            allowed,
            request.sourcing.is_some(),
        )?,
        priority: request.priority,
        source,
        reservation_id,
        policy,
        from_reservation_id,
    })
}

write_call!(CommitReservationRequest [warehouse_id] => commit, |reply| CommitReservationResponse {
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
        target: target(
            &request.reservation_id,
            request.warehouse_id.as_ref(),
            request.expected_version,
        )?,
        lines: field("lines").or_all(!request.lines.is_empty(), request.all, || {
            field("lines").each(&request.lines, line)
        })?,
        release_remainder: request.release_remainder,
    })
}

write_call!(ReleaseReservationRequest [warehouse_id] => release, |reply| ReleaseReservationResponse {
    reservation: reservation(reply),
    freed: reply.freed.iter().map(reservations::freed).collect(),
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
        target: target(
            &request.reservation_id,
            request.warehouse_id.as_ref(),
            request.expected_version,
        )?,
        lines: field("lines").or_all(!request.lines.is_empty(), request.all, || {
            field("lines").each(&request.lines, line)
        })?,
        allow_missing: request.allow_missing,
    })
}

write_call!(ConfirmReservationRequest [] => confirm, |reply| ConfirmReservationResponse { reservation: reservation(reply) });

fn confirm(request: &pb::ConfirmReservationRequest) -> Result<Confirm> {
    Ok(Confirm {
        target: target(&request.reservation_id, None, request.expected_version)?,
        allow_short: request.allow_short,
    })
}

write_call!(ExtendReservationRequest [] => extend, |reply| ExtendReservationResponse { reservation: reservation(reply) });

fn extend(request: &pb::ExtendReservationRequest) -> Result<Extend> {
    Ok(Extend {
        target: target(&request.reservation_id, None, request.expected_version)?,
        ttl: field("ttl")
            .positive_duration(request.ttl)?
            .ok_or_else(|| field("ttl").invalid("is required"))?,
    })
}

write_call!(AmendReservationRequest [sourcing, lines] => amend, |reply| AmendReservationResponse {
    reservation: reservation(reply),
    sourcing_is_exact: reply.sourcing_is_exact,
});

fn amend(request: &pb::AmendReservationRequest) -> Result<Amend> {
    let target = target(&request.reservation_id, None, request.expected_version)?;
    let sourcing = request
        .sourcing
        .as_ref()
        .map(|sourcing| requested::sourcing(sourcing, &request.lines))
        .transpose()?;
    let (policy, priority) =
        (requested::policy(request.policy.unwrap_or_default())?, request.priority);
    if request.lines.is_empty() && sourcing.is_none() && policy.is_none() && priority.is_none() {
        return Err(
            field("lines").invalid("is required unless sourcing, policy or priority is given")
        );
    }
    let allowed = sourcing.as_ref().map_or(&[][..], |sourcing| &sourcing.warehouse_ids);
    let lines = requested::lines(&request.lines, Field::parse, allowed, sourcing.is_some())?;
    Ok(Amend { target, lines, sourcing, policy, priority })
}

write_call!(ReverseCommitRequest [warehouse_id] => reverse, |reply| ReverseCommitResponse { reservation: reservation(reply) });

fn reverse(request: &pb::ReverseCommitRequest) -> Result<ReverseCommit> {
    let line = |at: Field, line: &pb::ReverseLine| {
        Ok(ReverseLine {
            line_id: at.dot("line_id").parse(&line.line_id)?,
            quantity: at.dot("quantity").positive(&line.quantity)?,
            location_id: at.dot("location_id").parse(&line.location_id)?,
            batch_no: at.dot("batch_no").optional(line.batch_no.as_ref())?,
        })
    };
    Ok(ReverseCommit {
        target: target(
            &request.reservation_id,
            request.warehouse_id.as_ref(),
            request.expected_version,
        )?,
        lines: field("lines").some(&request.lines, line)?,
        return_as: match (
            request.keep_reserved,
            field("lock_id").optional(request.lock_id.as_ref())?,
        ) {
            (false, None) => ReturnAs::ForSale,
            (true, None) => ReturnAs::Reserved,
            (false, Some(lock)) => ReturnAs::Locked(lock),
            (true, Some(_)) => {
                return Err(field("lock_id").invalid("must be left out when keep_reserved is set"));
            }
        },
    })
}

write_call!(ReportShortPickRequest [warehouse_id] => short_pick, |reply| ReportShortPickResponse {
    reservation: reservation(reply),
    lock_id: (&reply.lock_id).into(),
    affected_reservation_ids: affected(reply),
    affected_reservation_count: count(reply.affected.len()),
});

fn short_pick(request: &pb::ReportShortPickRequest) -> Result<ShortPick> {
    Ok(ShortPick {
        target: target(
            &request.reservation_id,
            request.warehouse_id.as_ref(),
            request.expected_version,
        )?,
        line_id: field("line_id").parse(&request.line_id)?,
        place: place(field(""), &request.location_id, &request.batch_no)?,
    })
}
