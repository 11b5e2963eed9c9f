//! What an order asks for: its lines, its policy, and where it may ship from.

use std::collections::HashSet;

use stockade_api::v1 as pb;
use stockade_core::{
    Constraints, Quantity, ShortagePolicy, WarehouseId,
    rules::{RequestedLine, line_number},
    sourcing::Sourcing,
};

use super::{Field, Result, field, layout::point, place::scope};

/// Nothing if it is unspecified.
pub(super) fn policy(number: i32) -> Result<Option<ShortagePolicy>> {
    Ok(match field("policy").variant(number)? {
        pb::ShortagePolicy::Unspecified => None,
        pb::ShortagePolicy::AllOrNothing => Some(ShortagePolicy::AllOrNothing),
        pb::ShortagePolicy::WholeLines => Some(ShortagePolicy::WholeLines),
        pb::ShortagePolicy::AsAvailable => Some(ShortagePolicy::AsAvailable),
        pb::ShortagePolicy::Backorder => Some(ShortagePolicy::Backorder),
    })
}

/// A list in which no warehouse is repeated.
pub fn warehouse_ids(name: &'static str, ids: &[String]) -> Result<Vec<WarehouseId>> {
    let ids = field(name).each(ids, |at, id| at.parse(id))?;
    field(name).distinct(&ids, "", |id| id)?;
    Ok(ids)
}

/// A line may be pinned only to one of `allowed`, unless that is empty.
pub(super) fn lines(
    lines: &[pb::RequestedLine],
    quantity: fn(Field, &str) -> Result<Quantity>,
    allowed: &[WarehouseId],
    is_sourced: bool,
) -> Result<Vec<RequestedLine>> {
    let lines = field("lines").each(lines, |at, line| {
        let pin = at.dot("warehouse_id").optional(line.warehouse_id.as_ref())?;
        if pin.as_ref().is_some_and(|pin| !allowed.is_empty() && !allowed.contains(pin)) {
            let others = if is_sourced {
                "among sourcing.warehouse_ids"
            } else {
                "the request's warehouse_id: use sourcing"
            };
            return Err(at.dot("warehouse_id").invalid(format_args!("is not {others}")));
        }
        if is_sourced && pin.is_none() && line.expected_version.is_some() {
            return Err(at
                .dot("expected_version")
                .invalid("is of one item, so with sourcing it needs the line's warehouse_id"));
        }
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
            warehouse_id: pin,
            need_time: at.dot("need_time").time(line.need_time)?,
            expected_version: line.expected_version,
        })
    })?;
    field("lines").distinct(&lines, "line_id", |line| &line.line_id)?;
    Ok(lines)
}

pub(super) fn sourcing(
    sourcing: &pb::Sourcing,
    lines: &[pb::RequestedLine],
) -> Result<Box<Sourcing>> {
    let (most, at) =
        (sourcing.max_warehouses.map(|most| most as usize), field("sourcing.max_warehouses"));
    let pins: HashSet<_> = lines.iter().flat_map(|line| &line.warehouse_id).collect();
    match most {
        Some(0) => return Err(at.invalid("must be at least 1")),
        Some(most) if most < pins.len() => {
            return Err(at.invalid(format_args!(
                "is {most}, and the lines are pinned to {} warehouses",
                pins.len()
            )));
        }
        _ => {}
    }
    let degrees = [field("sourcing.destination.latitude"), field("sourcing.destination.longitude")];
    Ok(Box::new(Sourcing {
        warehouse_ids: warehouse_ids("sourcing.warehouse_ids", &sourcing.warehouse_ids)?,
        destination: sourcing.destination.map(|to| point(degrees, to)).transpose()?,
        max_warehouses: most,
        ..Sourcing::default()
    }))
}
