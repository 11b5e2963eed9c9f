//! `ListPicks`: a wave's pick list, in the order in which a picker walks it.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{
    BatchNo, Grant, Key, Label, Layout, LineId, LocationId, Quantity, Record, Reservation,
    ReservationId, ReservationState, SkuId, Time, WarehouseId,
};

use super::call::Call;
use crate::{
    store::{Connection, Parsed, lists::ReservationFilter},
    wire::{
        Failure, Result, field, messages,
        paging::{Paging, paging},
    },
};

/// The most reservations of a wave that is named by its `biz_no`. Each page reads them all.
const MOST_RESERVATIONS: usize = 10_000;

/// A pick's place in the list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Stop {
    sequence: i64,
    location: Natural,
    sku_id: SkuId,
    batch_no: BatchNo,
    reservation_id: ReservationId,
    line_id: LineId,
}

/// A location that sorts as people read it, with `A-2` before `A-10`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Natural(LocationId);

impl Ord for Natural {
    fn cmp(&self, Self(other): &Self) -> Ordering {
        let Self(this) = self;
        alphanumeric_sort::compare_str(this.as_str(), other.as_str()).then_with(|| this.cmp(other))
    }
}

impl PartialOrd for Natural {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The totals of the reservations so far, and the first of their picks that follow the last page.
struct Wave<'a> {
    /// Only the reservations' parts there count.
    here: Grant<WarehouseId>,
    layout: &'a Layout,
    paging: &'a Paging<Stop>,
    now: Time,
    picks: BTreeMap<Stop, pb::Pick>,
    picked: Quantity,
    to_pick: Quantity,
    short: Quantity,
}

impl Wave<'_> {
    fn add(&mut self, key: &Key, reservation: &Reservation) {
        for line in reservation.lines_in(&self.here).filter(|_| !reservation.is_overdue(self.now)) {
            self.picked += line.picked();
            self.short += line.short;
            for held in line.allocations.iter().filter(|held| !held.picked) {
                self.to_pick += held.quantity;
                let zone = self.layout.zone_of(&held.place.location_id);
                let stop = Stop {
                    sequence: zone.map_or(i64::MAX, |zone| zone.sequence.into()),
                    location: Natural(held.place.location_id.clone()),
                    sku_id: line.sku_id.clone(),
                    batch_no: held.place.batch_no.clone(),
                    reservation_id: key.reservation_id(),
                    line_id: line.line_id.clone(),
                };
                if self.paging.after.as_ref().is_some_and(|after| stop <= *after) {
                    continue;
                }
                let pick = pb::Pick {
                    zone_id: zone.map_or_default(|zone| (&zone.zone_id).into()),
                    location_id: (&held.place.location_id).into(),
                    sku_id: (&line.sku_id).into(),
                    batch_no: (&held.place.batch_no).into(),
                    quantity: held.quantity.into(),
                    expire_time: held.expire_time.map(messages::timestamp),
                    reservation_id: key.id.as_str().into(),
                    line_id: (&line.line_id).into(),
                    biz_no: (&reservation.biz_no).into(),
                };
                self.picks.insert(stop, pick);
                // One more than a page holds shows that there is another.
                if self.picks.len() > self.paging.size + 1 {
                    self.picks.pop_last();
                }
            }
        }
    }

    async fn add_named(
        &mut self,
        primary: &mut Connection<'_>,
        warehouse: &Key,
        keys: &[Key],
    ) -> Result<()> {
        let mut missing = None;
        let take = |key: &Key, record: Parsed<Option<Record>>| {
            match record? {
                Some(Record::Reservation(found)) if found.lines_in(&self.here).next().is_some() => {
                    self.add(key, &found);
                }
                _ => _ = missing.get_or_insert(key.reservation_id()),
            }
            Ok(())
        };
        primary.read_all(keys, take).await?;
        missing.map_or(Ok(()), |id| {
            let message =
                format!("there is no reservation {id} in warehouse {}", warehouse.warehouse_id);
            Err(Failure::new(ErrorReason::ReservationNotFound, message))
        })
    }

    async fn add_document(
        &mut self,
        primary: &mut Connection<'_>,
        warehouse: &Key,
        biz_no: Label,
    ) -> Result<()> {
        let filter = ReservationFilter {
            owner_id: warehouse.owner_id.clone(),
            warehouses: Grant::All,
            warehouse_id: Some(warehouse.warehouse_id.clone()),
            biz_no: Some(biz_no),
            sku_id: None,
            state: Some(ReservationState::Active),
            waiting_only: false,
        };
        let (mut after, mut count) = (None, 0);
        loop {
            let page = primary.reservations(&filter, after.as_ref(), 1000).await?;
            page.rows.iter().for_each(|((key, reservation), _)| self.add(key, reservation));
            (after, count) = (page.next, count + page.rows.len());
            if count > MOST_RESERVATIONS {
                let message = format!(
                    "biz_no has more than {MOST_RESERVATIONS} active reservations: name fewer in reservation_ids"
                );
                return Err(Failure::new(ErrorReason::LimitExceeded, message));
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }
}

pub async fn list(call: &Call, mut request: pb::ListPicksRequest) -> Result<pb::ListPicksResponse> {
    let warehouse = call.warehouse_key(&request.owner_id, &request.warehouse_id)?;
    let key = |at: crate::wire::Field, id: &String| {
        Ok(Key::reservation(&warehouse.owner_id, &at.parse(id)?))
    };
    let mut keys = field("reservation_ids").each(&request.reservation_ids, key)?;
    keys.sort_unstable();
    keys.dedup();
    let biz_no = field("biz_no").unless_empty(&request.biz_no)?;
    if keys.is_empty() == biz_no.is_none() {
        return Err(field("reservation_ids").invalid("or biz_no: give exactly one"));
    }
    let paging = paging!(request)?;

    let (record, no_zones) = (call.app.getter.get(&warehouse).await?, Layout::default());
    let layout =
        record.as_ref().and_then(Record::warehouse).map_or(&no_zones, |found| &found.fields.layout);
    let (now, (picks, picked, to_pick, short)) =
        (call.app.context.store.clock.now(), Default::default());
    let here = call.warehouses(Some(&request.warehouse_id))?;
    let mut wave = Wave { here, layout, paging: &paging, now, picks, picked, to_pick, short };
    match biz_no {
        Some(biz_no) => wave.add_document(&mut call.primary().await?, &warehouse, biz_no).await?,
        None => wave.add_named(&mut call.primary().await?, &warehouse, &keys).await?,
    }
    let [picked, to_pick, short] = [wave.picked, wave.to_pick, wave.short].map(String::from);
    let (picks, next_page_token) =
        paging.fill(wave.picks.into_iter().map(|(stop, pick)| (pick, stop)), None);
    Ok(pb::ListPicksResponse { picks, next_page_token, picked, to_pick, short })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn natural(text: &str) -> Natural {
        Natural(LocationId::trusted(text))
    }

    #[test]
    fn numbers_in_locations_count_by_value() {
        assert!(["", "A", "A-2", "A-2-9", "A-2-10", "A-10", "B-1"].map(natural).is_sorted());
    }

    /// Pages would otherwise skip or repeat picks.
    #[test]
    fn the_order_of_locations_is_total() {
        let mut texts = vec![String::new()];
        for _ in 0..4 {
            let longer =
                texts.iter().flat_map(|text| "019-A仓".chars().map(move |c| format!("{text}{c}")));
            texts = longer.chain([String::new()]).collect();
        }
        let mut sorted: Vec<_> = texts.iter().map(|text| natural(text)).collect();
        sorted.sort();
        for (index, first) in sorted.iter().enumerate() {
            let wrong = sorted[index + 1..].iter().find(|later| first >= later || *later <= first);
            assert_eq!(wrong.map(|Natural(later)| later), None, "after {:?}", first.0);
        }
    }
}
