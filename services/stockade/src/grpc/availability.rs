//! `DisplayAvailability`: what can be had of some SKUs, across warehouses.

use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{Item, Key, Quantity, SkuId, Time, WarehouseId, limits::MESSAGE_BYTES};

use super::call::Call;
use crate::wire::{self, Failure, Result, field, messages::timestamp};

/// More than a result or a warehouse's share takes in a reply, beside its id.
const ENTRY_BYTES: usize = 80;

pub async fn display(
    call: &Call,
    request: pb::DisplayAvailabilityRequest,
) -> Result<pb::DisplayAvailabilityResponse> {
    let owner = call.owner(&request.owner_id)?;
    let mut keys = field("sku_ids")
        .each(&request.sku_ids, |at, sku| Ok(Key::product(&owner, &at.parse(sku)?)))?;
    let named = wire::warehouse_ids("warehouse_ids", &request.warehouse_ids)?;
    named.iter().try_for_each(|id| call.caller.check_warehouse(id))?;
    // The warehouses' records say which are paused.
    keys.extend(named.is_empty().then(|| Key::product(&owner, &SkuId::default())));
    let max_staleness = field("max_staleness").duration(request.max_staleness)?;
    let (mut spreads, freshness) = call.app.display.spreads(&keys, max_staleness).await?;
    let warehouses = spreads.pop_if(|_| named.is_empty()).unwrap_or_default();
    let (is_open, now) =
        (warehouses.open_to(&call.caller.warehouses), call.app.context.store.clock.now());
    let (mut results, mut bytes) = (Vec::with_capacity(spreads.len()), 0);
    for (sku_id, spread) in request.sku_ids.into_iter().zip(&spreads) {
        let open = spread.items().filter(|(id, _)| named.is_empty() && is_open(id));
        let items = named.iter().filter_map(|id| Some((id, spread.get(id)?.item()?))).chain(open);
        let result = availability(sku_id, items, request.per_warehouse, now);
        bytes += ENTRY_BYTES + result.sku_id.len();
        bytes += result.warehouses.iter().map(prost::Message::encoded_len).sum::<usize>()
            + 3 * result.warehouses.len();
        if bytes > MESSAGE_BYTES - 1024 {
            let message = "the reply would be larger than the limit of 4 MiB: ask for fewer SKUs or warehouses";
            return Err(Failure::new(ErrorReason::LimitExceeded, message));
        }
        results.push(result);
    }
    call.span.record("owner_id", owner.as_str());
    Ok(pb::DisplayAvailabilityResponse { results, freshness: Some(freshness) })
}

fn availability<'a>(
    sku_id: String,
    items: impl Iterator<Item = (&'a WarehouseId, &'a Item)>,
    per_warehouse: bool,
    now: Time,
) -> pb::Availability {
    let (mut available, mut promisable, mut warehouses) =
        (Quantity::ZERO, Quantity::ZERO, Vec::new());
    let mut first_supply: Option<Time> = None;
    for (id, item) in items {
        let (totals, next_supply) = (item.totals(), item.next_supply_time(now));
        available += totals.available();
        promisable += totals.promisable();
        first_supply = first_supply.into_iter().chain(next_supply).min();
        if per_warehouse {
            warehouses.push(pb::WarehouseAvailability {
                warehouse_id: id.into(),
                available: totals.available().into(),
                promisable: totals.promisable().into(),
                next_supply_time: next_supply.map(timestamp),
                version: item.version(),
            });
        }
    }
    let [available, promisable] = [available, promisable].map(|sum| sum.min(Quantity::MAX).into());
    pb::Availability {
        sku_id,
        available,
        promisable,
        next_supply_time: first_supply.map(timestamp),
        warehouses,
    }
}
