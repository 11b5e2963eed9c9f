//! Reads the reservations that hold or wait for stock, in the order of precedence.

use std::cmp::Reverse;

use stockade_core::{
    Among, BehindKey, HoldClass, Holders, HoldersKey, Key, Precedence, Quantity, ReservationId,
    Time,
};

use crate::store::{
    error::{Error, Result},
    format::SpotColumns,
    pool::Connection,
    query::{Query, query},
    types::{At, column},
};

/// One position or queue that a question is about.
struct Asked<'a> {
    /// The question's index.
    number: i64,
    item: &'a Key,
    spot: SpotColumns<'a>,
    limit: u32,
    precedence: Option<Precedence>,
}

/// A `FROM` item with one row for each [`Asked`], and the holds there.
macro_rules! asked {
    ($rest:literal) => {
        concat!(
            " FROM unnest($numbers, $owners, $skus, $warehouses, $locations, $batches, $limits, $classes, $priorities, $times)
                   k (n, owner, sku, warehouse, location, batch, most, class, minus_priority, since),
              LATERAL (SELECT * FROM stockade.holds_at(k.owner, k.sku, k.warehouse, k.location, k.batch) ",
            $rest,
            ") h "
        )
    };
}

fn bind(sql: &'static str, asked: &[Asked]) -> Query {
    query(sql)
        .bind("numbers", column(asked, |at| at.number))
        .bind("owners", column(asked, |at| at.item.owner_id.as_str()))
        .bind("skus", column(asked, |at| at.item.sku_id.as_str()))
        .bind("warehouses", column(asked, |at| at.item.warehouse_id.as_str()))
        .bind("locations", column(asked, |at| &*at.spot.location))
        .bind("batches", column(asked, |at| &*at.spot.batch))
        .bind("limits", column(asked, |at| i64::from(at.limit)))
        .bind("classes", column(asked, |at| at.precedence.map_or(i16::MAX, |p| p.class as i16)))
        .bind(
            "priorities",
            column(asked, |at| at.precedence.map_or(0, |p| -i64::from(p.priority.0))),
        )
        .bind("times", column(asked, |at| At(at.precedence.map_or(Time(0), |p| p.create_time))))
}

impl Connection<'_> {
    pub async fn holders(&mut self, keys: &[HoldersKey]) -> Result<Vec<Holders>> {
        macro_rules! first_rows {
            ($order:literal, $rest:literal) => {
                concat!(
                    "SELECT n, standing, priority::int, create_time, reservation_ids
                     FROM (SELECT k.n, k.most, h.*, row_number() OVER (PARTITION BY k.n ORDER BY ",
                    $order, ") AS place", asked!($rest), ") ranked WHERE place <= most + 1 ORDER BY n, place"
                )
            };
        }
        const HOLDING: &str = first_rows!(
            "standing DESC, priority, create_time DESC",
            "WHERE standing <> 0 AND (standing, -priority, create_time) <= (k.class, k.minus_priority, k.since)
             ORDER BY standing DESC, -priority DESC, create_time DESC LIMIT k.most + 1"
        );
        const WAITING: &str = first_rows!(
            "standing, priority DESC, create_time",
            "ORDER BY standing, -priority, create_time LIMIT k.most + 1"
        );
        let (mut holding, mut waiting) = (Vec::new(), Vec::new());
        for (number, HoldersKey { item, among, limit, from }) in (0..).zip(keys) {
            let asked = |spot| Asked { number, item, spot, limit: *limit, precedence: *from };
            match among {
                Among::Positions(places) => {
                    holding.extend(places.iter().map(Into::into).map(asked));
                }
                Among::Queues(queues) => waiting.extend(queues.iter().map(Into::into).map(asked)),
            }
        }
        let mut pages = vec![Holders::default(); keys.len()];
        for (sql, asked) in [(HOLDING, holding), (WAITING, waiting)] {
            if asked.is_empty() {
                continue;
            }
            self.allow_for(asked.len());
            let rows = self.all::<(i64, i16, i32, At, Vec<String>)>(bind(sql, &asked)).await?;
            for (number, standing, priority, At(create_time), ids) in rows {
                let index = usize::try_from(number).unwrap_or_default();
                let class = match standing {
                    ..0 => HoldClass::Picked,
                    0 | 1 => HoldClass::Firm,
                    2.. => HoldClass::Expiring,
                };
                let (page, precedence) = (
                    &mut pages[index],
                    Precedence { class, priority: Reverse(priority), create_time },
                );
                page.first.get_or_insert(precedence);
                if page.reservation_ids.len() < keys[index].limit as usize {
                    page.reservation_ids.extend(ids.iter().map(|id| ReservationId::trusted(id)));
                } else {
                    // The page has every holder that comes before all of the first row left out.
                    page.cut_at.get_or_insert(precedence);
                }
            }
        }
        Ok(pages)
    }

    /// The answer to each of `keys`, in their order.
    pub async fn waiting_behind(&mut self, keys: &[BehindKey]) -> Result<Vec<Quantity>> {
        let asked = (0..).zip(keys).flat_map(|(number, BehindKey { item, queues, precedence })| {
            let precedence = Some(*precedence);
            queues.iter().map(move |queue| Asked {
                number,
                item,
                spot: queue.into(),
                limit: 0,
                precedence,
            })
        });
        let asked: Vec<_> = asked.collect();
        let mut sums = vec![Quantity::ZERO; keys.len()];
        if asked.is_empty() {
            return Ok(sums);
        }
        let sql = concat!(
            "SELECT k.n, (sum(h.waiting) * 0.0001)::text",
            asked!(
                "WHERE (standing, -priority, create_time) > (k.class, k.minus_priority, k.since) OFFSET 0"
            ),
            "GROUP BY k.n"
        );
        self.allow_for(asked.len());
        for (number, sum) in self.all::<(i64, String)>(bind(sql, &asked)).await? {
            sums[usize::try_from(number).unwrap_or_default()] = sum
                .parse()
                .map_err(|error| Error::Unreadable(format!("what is waiting {error}")))?;
        }
        Ok(sums)
    }
}
