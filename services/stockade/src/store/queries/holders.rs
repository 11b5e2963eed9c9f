//! Reads the reservations that hold stock at a position, in the order of eviction.

use stockade_core::{HoldClass, Holders, HoldersKey, Rank, ReservationId, Time};

use crate::store::{
    error::Result,
    pool::Connection,
    query::query,
    types::{At, column},
};

impl Connection<'_> {
    pub async fn holders(&mut self, keys: &[HoldersKey]) -> Result<Vec<Holders>> {
        let statement = query(
            "SELECT k.n, h.standing, h.create_time, h.reservation_ids
             FROM unnest($owners, $skus, $warehouses, $locations, $batches, $limits, $classes, $times)
                  WITH ORDINALITY k (owner, sku, warehouse, location, batch, most, class, since, n),
             LATERAL (SELECT * FROM stockade.holds
                      WHERE stockade.sku_key(owner_id, sku_id) = stockade.sku_key(k.owner, k.sku)
                        AND stockade.place_key(warehouse_id, location_id, batch_no)
                          = stockade.place_key(k.warehouse, k.location, k.batch)
                        AND (owner_id, sku_id, warehouse_id, location_id, batch_no)
                          = (k.owner, k.sku, k.warehouse, k.location, k.batch)
                        AND standing <> 0 AND (standing, create_time) < (k.class, k.since)
                      ORDER BY standing DESC, create_time DESC LIMIT k.most + 1) h
             ORDER BY k.n, h.standing DESC, h.create_time DESC",
        )
        .bind("owners", column(keys, |key| key.item.owner_id.as_str()))
        .bind("skus", column(keys, |key| key.item.sku_id.as_str()))
        .bind("warehouses", column(keys, |key| key.item.warehouse_id.as_str()))
        .bind("locations", column(keys, |key| key.place.location_id.as_str()))
        .bind("batches", column(keys, |key| key.place.batch_no.as_str()))
        .bind("limits", column(keys, |key| i64::from(key.limit)))
        .bind("classes", column(keys, |key| key.below.map_or(i16::MAX, |(class, _)| class as i16)))
        .bind("times", column(keys, |key| At(key.below.map_or(Time(0), |(_, time)| time))));
        let mut pages = vec![Holders::default(); keys.len()];
        let rows = self.all::<(i64, i16, At, Vec<String>)>(statement).await?;
        for (number, standing, At(time), ids) in rows {
            let index = usize::try_from(number - 1).unwrap_or_default();
            let page = &mut pages[index];
            let standing = match standing {
                ..0 => HoldClass::Picked,
                0 | 1 => HoldClass::Firm,
                2.. => HoldClass::Expiring,
            };
            page.first.get_or_insert((standing, time));
            if page.reservation_ids.len() < keys[index].limit as usize {
                page.reservation_ids.extend(ids.iter().map(|id| ReservationId::trusted(id)));
            } else {
                // The page has every holder that ranks above all of the first row left out.
                page.cut_at.get_or_insert(Rank::just_above(standing, time));
            }
        }
        Ok(pages)
    }
}
