//! The display reads. Replies are put together from the bytes that the caches hold.

use bytes::Bytes;
use prost::{
    Message,
    encoding::{self, WireType},
};
use stockade_api::v1 as pb;
use stockade_core::{Counts, Key, Kind, LocationId, Quantity};

use super::{call::Call, reply::Raw};
use crate::{
    cache::Content,
    display::{Shown, Want},
    wire::{
        Failure, Result, field,
        messages::{quantities, timestamp},
    },
};

/// The fields that `DisplayStockResponse`, `DisplayResult`, `DisplayProductResponse` and
/// `DisplayWarehouseResponse` share.
const FOUND: u32 = 1;
const SUBJECT: u32 = 2;
const FRESHNESS: u32 = 3;
/// Of `DisplayResult`, and of `BatchDisplayStockResponse`.
const SKU_ID: u32 = 4;
const RESULTS: u32 = 1;

fn want(min_version: Option<u64>, max_staleness: Option<prost_types::Duration>) -> Result<Want> {
    Ok(Want {
        min_version: min_version.unwrap_or(0),
        max_staleness: field("max_staleness").duration(max_staleness)?,
    })
}

/// Writes a field that holds a message, given as encoded parts.
fn put_message(tag: u32, parts: &[&[u8]], reply: &mut Vec<u8>) {
    encoding::encode_key(tag, WireType::LengthDelimited, reply);
    encoding::encode_varint(parts.iter().map(|part| part.len() as u64).sum(), reply);
    for part in parts {
        reply.extend_from_slice(part);
    }
}

/// Writes the shared fields. `freshness` is passed in so that a batch can reuse its strings.
fn put_answer(
    shown: &Shown,
    subject: &[&[u8]],
    freshness: &mut pb::Freshness,
    reply: &mut Vec<u8>,
) {
    let Content { found, message, .. } = &shown.copy.entry().content;
    if *found {
        encoding::bool::encode(FOUND, found, reply);
    }
    if !message.is_empty() {
        put_message(SUBJECT, subject, reply);
    }
    freshness.source = shown.source.into();
    freshness.as_of_time = Some(timestamp(shown.as_of_time));
    freshness.logical_expire_time = Some(timestamp(shown.logical_expire_time));
    freshness.stale = shown.is_stale;
    shown.fallback_reason.clone_into(&mut freshness.fallback_reason);
    encoding::message::encode(FRESHNESS, freshness, reply);
}

fn freshness(call: &Call) -> pb::Freshness {
    pb::Freshness { served_by: String::from(&*call.app.context.replica), ..Default::default() }
}

fn reply(call: &Call, shown: &Shown, subject: &[&[u8]]) -> Raw {
    let mut reply = Vec::with_capacity(subject.iter().map(|part| part.len()).sum::<usize>() + 128);
    put_answer(shown, subject, &mut freshness(call), &mut reply);
    Raw(reply.into())
}

async fn show(call: &Call, key: &Key, want: Want) -> Result<Shown> {
    let display = &call.app.display;
    let shown = display.finish(key, want, display.look_up(key, want)?).await?;
    if !call.span.is_disabled() {
        trace(call, key, &shown);
    }
    Ok(shown)
}

fn trace(Call { span, .. }: &Call, key: &Key, shown: &Shown) {
    let entry = shown.copy.entry();
    span.record("owner_id", key.owner_id.as_str())
        .record("warehouse_id", key.warehouse_id.as_str());
    span.record("sku_id", key.sku_id.as_str())
        .record("source", shown.source.as_str_name())
        .record("stale", shown.is_stale);
    span.record("cache_version", entry.version.cast_signed())
        .record("fallback_reason", shown.fallback_reason);
    let message = &entry.content.message[..];
    let event_id = match key.kind {
        Kind::Product => pb::Product::decode(message).unwrap_or_default().last_event_id,
        Kind::Warehouse => pb::Warehouse::decode(message).unwrap_or_default().last_event_id,
        _ => {
            let stock = pb::Stock::decode(message).unwrap_or_default();
            span.record("request_id", stock.last_request_id);
            stock.last_event_id
        }
    };
    span.record("event_id", event_id);
}

pub async fn stock(call: &Call, request: pb::DisplayStockRequest) -> Result<Raw> {
    let key = call.item(&request.owner_id, &request.warehouse_id, &request.sku_id)?;
    let location: Option<LocationId> =
        field("location_id").optional(request.location_id.as_ref())?;
    let shown = show(call, &key, want(request.min_version, request.max_staleness)?).await?;
    let Content { message, positions, .. } = &shown.copy.entry().content;
    Ok(match location {
        Some(location) => reply(
            call,
            &shown,
            &[&at_location(message, positions, &location, request.include_positions)?],
        ),
        None if request.include_positions => reply(call, &shown, &[message, positions]),
        None => reply(call, &shown, &[message]),
    })
}

/// The item with one location's quantities. Safety stock, supply and waiting lines lie at no location, but
/// no more can be reserved there than the item has available. The rest shows as `buffered`.
fn at_location(
    message: &Bytes,
    positions: &Bytes,
    location: &LocationId,
    include_positions: bool,
) -> Result<Vec<u8>> {
    let mut stock = pb::Stock::decode(bytes::Buf::chain(&message[..], &positions[..]))
        .map_err(|error| Failure::internal(&error))?;
    stock.positions.retain(|position| position.location_id == location.as_str());
    let parse = |text: &String| text.parse::<Quantity>().map_err(|error| Failure::internal(&error));
    let counts = stock.positions.iter().map(|position| {
        Ok([parse(&position.on_hand)?, parse(&position.reserved)?, parse(&position.locked)?].into())
    });
    let counts = counts.sum::<Result<Counts>>()?;
    let available = if message.is_empty() {
        Quantity::ZERO
    } else {
        counts.free().min(parse(&stock.available)?)
    };
    let pb::PositionQuantities { on_hand, reserved, locked, .. } = quantities(counts);
    if !include_positions {
        stock.positions.clear();
    }
    let [available, promisable, buffered] =
        [available, available, counts.free() - available].map(String::from);
    let [in_transit, safety_stock, incoming, waiting, backorder_limit] =
        [Quantity::ZERO; 5].map(String::from);
    Ok(pb::Stock {
        on_hand,
        available,
        reserved,
        locked,
        buffered,
        in_transit,
        safety_stock,
        incoming,
        waiting,
        promisable,
        backorder_limit,
        ..stock
    }
    .encode_to_vec())
}

pub async fn batch(call: &Call, request: pb::BatchDisplayStockRequest) -> Result<Raw> {
    let (owner, warehouse) =
        (call.owner(&request.owner_id)?, call.warehouse(&request.warehouse_id)?);
    let common = want(None, request.max_staleness)?;
    let asked = field("items").each(&request.items, |at, item| {
        let key = Key::item(&owner, &warehouse, &at.dot("sku_id").parse(&item.sku_id)?);
        Ok((key, Want { min_version: item.min_version.unwrap_or(0), ..common }))
    })?;
    // Every miss is queued before any is waited for, so that they share a round trip.
    let display = &call.app.display;
    let lookups =
        asked.iter().map(|(key, want)| display.look_up(key, *want)).collect::<Result<Vec<_>>>()?;
    let (mut reply, mut result, mut freshness) =
        (Vec::with_capacity(asked.len() * 256), Vec::new(), freshness(call));
    for (((key, want), lookup), item) in asked.iter().zip(lookups).zip(&request.items) {
        let shown = display.finish(key, *want, lookup).await?;
        result.clear();
        put_answer(&shown, &[&shown.copy.entry().content.message], &mut freshness, &mut result);
        encoding::string::encode(SKU_ID, &item.sku_id, &mut result);
        put_message(RESULTS, &[&result], &mut reply);
    }
    call.span.record("owner_id", owner.as_str()).record("warehouse_id", warehouse.as_str());
    Ok(Raw(reply.into()))
}

pub async fn product(call: &Call, request: pb::DisplayProductRequest) -> Result<Raw> {
    let key = call.product(&request.owner_id, &request.sku_id)?;
    let shown = show(call, &key, want(request.min_version, request.max_staleness)?).await?;
    Ok(reply(call, &shown, &[&shown.copy.entry().content.message]))
}

pub async fn warehouse(call: &Call, request: pb::DisplayWarehouseRequest) -> Result<Raw> {
    let key = call.warehouse_key(&request.owner_id, &request.warehouse_id)?;
    let shown = show(call, &key, want(request.min_version, request.max_staleness)?).await?;
    Ok(reply(call, &shown, &[&shown.copy.entry().content.message]))
}
