//! What the ledger says about the positions of one item's rows: chiefly, what imports did there.

use std::time::Duration;

use futures_util::TryStreamExt;
use stockade_api::v1::{Change, ChangeKind, ListChangesRequest, PositionQuantities};
use stockade_core::{Quantity, QuantityError, Time, limits};

use super::{
    books::{Books, Point, place},
    job::{BIZ_TYPE, Document, Job, Mode, PART_LINES},
};
use crate::{
    api::{FULL_PAGE, Inventory},
    sheet::{Row, date},
};

/// For how long a file is suspected of being an edited copy of one that was imported.
const EDIT_WINDOW: Duration = Duration::from_hours(7 * 24);

/// The past of one row's position.
#[derive(Clone, Default)]
pub struct Trail {
    /// It has held stock.
    pub moved: bool,
    /// How much this document has added.
    pub added: Quantity,
    /// This row is in the books: an import left just its quantity there. For a count, only this
    /// document's does.
    pub settled: bool,
    /// The `biz_no` of a recent unnamed import of the same mode that had the same row.
    pub twin: Option<String>,
    /// What is on hand after the changes read so far, if they show it.
    level: Option<Quantity>,
    /// Imports that changed the item while `level` was unknown. A count that agrees with the books
    /// moves nothing, so what it left there shows only at the next movement, or now.
    witnesses: Vec<Witness>,
}

#[derive(Clone)]
enum Witness {
    Settles,
    Twin(String),
}

/// Reads trails for one document.
pub struct Historian<'a> {
    job: &'a Job<'a>,
    /// The ledger has changes of this document.
    begun: bool,
    edit_window_start: Time,
}

impl<'a> Historian<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self {
            job,
            begun: false,
            edit_window_start: Time(jiff::Timestamp::now().as_microsecond()) - EDIT_WINDOW,
        }
    }

    /// Call it after reading the books and before [`trails`](Self::trails): another run may have
    /// begun the document at any moment up to then.
    pub async fn look_for_document(&mut self) -> anyhow::Result<()> {
        let Job { api, owner, document, .. } = self.job;
        let request = ListChangesRequest {
            owner_id: owner.clone(),
            biz_no: document.biz_no.clone(),
            page_size: 1,
            ..Default::default()
        };
        let pages = api.inventory.pages(Inventory::list_changes, request);
        self.begun = self.begun || pages.try_any(async |page| !page.is_empty()).await?;
        Ok(())
    }

    /// A trail for each row, which must be in the order of their positions. The ledger is read only
    /// where the books leave a doubt.
    pub async fn trails(&self, rows: &[Row], books: &Books) -> anyhow::Result<Vec<Trail>> {
        let Document { mode, biz_no, named } = &self.job.document;
        let Point(version, update_time) = books.point;
        let agrees = rows.iter().all(|row| books.at(&row.place) == row.quantity);
        let was_last = books.last_biz_no == *biz_no;
        let may_have_twin = !named
            && update_time >= self.edit_window_start
            && (version > 1 || books.last_biz_no.starts_with(mode.prefix()));
        let since = match mode {
            _ if version == 0 => None,
            Mode::Opening => (!agrees).then_some(Time(0)),
            // An item's rows go in one request if they fit, and a digest says that they are the same rows.
            Mode::Add if was_last && !named && rows.len() <= PART_LINES => {
                return Ok(applied(rows));
            }
            Mode::Count if was_last && agrees => return Ok(applied(rows)),
            _ if self.begun => Some(Time(0)),
            Mode::Count if agrees => None,
            _ => may_have_twin.then_some(self.edit_window_start),
        };
        match since {
            Some(time) => self.trails_after(Point(0, time), rows, books).await,
            None => Ok(vec![Trail::default(); rows.len()]),
        }
    }

    /// The trails that the changes after `start` leave, up to the version of `books`.
    pub async fn trails_after(
        &self,
        start: Point,
        rows: &[Row],
        books: &Books,
    ) -> anyhow::Result<Vec<Trail>> {
        let level = (start == Point::default()).then_some(Quantity::ZERO);
        let mut trails = vec![Trail { level, ..Trail::default() }; rows.len()];
        let Some(first) = rows.first().filter(|_| books.point.0 > start.0) else {
            return Ok(trails);
        };
        let request = ListChangesRequest {
            owner_id: self.job.owner.clone(),
            warehouse_id: self.job.warehouse.clone(),
            sku_id: first.sku.to_string(),
            start_time: Some(date::to_wire(start.1)),
            page_size: FULL_PAGE,
            ..Default::default()
        };
        let mut pages = self.job.api.inventory.pages(Inventory::list_changes, request);
        while let Some(page) = pages.try_next().await? {
            for change in page
                .iter()
                .filter(|change| change.version > start.0 && change.version <= books.point.0)
            {
                self.follow(change, rows, &mut trails)?;
            }
            // Opening stock is at the start of a history that may be long.
            let is_plain = |(row, trail): (&Row, &Trail)| {
                trail.settled || books.at(&row.place) == row.quantity
            };
            let all_plain =
                self.job.document.mode == Mode::Opening && rows.iter().zip(&trails).all(is_plain);
            if all_plain || page.last().is_some_and(|last| last.version >= books.point.0) {
                break;
            }
        }
        for (row, trail) in rows.iter().zip(&mut trails) {
            trail.hear_witnesses(books.at(&row.place) == row.quantity);
        }
        Ok(trails)
    }

    fn follow(
        &self,
        change: &Change,
        rows: &[Row],
        trails: &mut [Trail],
    ) -> Result<(), QuantityError> {
        let (witness, mode) = (self.witness(change), self.job.document.mode);
        for movement in &change.movements {
            let place = place(&movement.location_id, &movement.batch_no);
            let Ok(index) = rows.binary_search_by(|row| row.place.cmp(&place)) else { continue };
            let (quantity, trail) = (rows[index].quantity, &mut trails[index]);
            let (before, after) =
                (on_hand(movement.before.as_ref())?, on_hand(movement.after.as_ref())?);
            trail.hear_witnesses(before == quantity);
            (trail.moved, trail.level) = (true, Some(after));
            match (mode, &witness) {
                (Mode::Add, Some(Witness::Settles)) if change.kind() == ChangeKind::Receive => {
                    trail.added += after - before;
                }
                (Mode::Add, Some(Witness::Twin(biz_no))) if after - before == quantity => {
                    trail.twin = Some(biz_no.clone());
                }
                // A corrected count replaces the document's earlier one.
                (Mode::Count, Some(Witness::Settles)) => trail.settled = false,
                _ => {}
            }
        }
        if let Some(last) = change
            .movements
            .get(limits::LISTED - 1)
            .filter(|_| change.movement_count as usize > limits::LISTED)
        {
            let last = place(&last.location_id, &last.batch_no);
            for trail in &mut trails[rows.partition_point(|row| row.place <= last)..] {
                // Its movement may be among those left out. In doubt, overwrite nothing.
                trail.hear_witnesses(true);
                trail.level = None;
            }
        }
        if let Some(witness) = witness.filter(|_| mode != Mode::Add) {
            for (row, trail) in rows.iter().zip(trails) {
                trail.witnesses.push(witness.clone());
                if let Some(level) = trail.level {
                    trail.hear_witnesses(level == row.quantity);
                }
            }
        }
        Ok(())
    }

    fn witness(&self, change: &Change) -> Option<Witness> {
        let Document { mode, biz_no, named } = &self.job.document;
        if change.biz_type != BIZ_TYPE {
            return None;
        }
        if *mode == Mode::Opening || change.biz_no == *biz_no {
            return Some(Witness::Settles);
        }
        let is_recent = change.create_time.map(date::from_wire) >= Some(self.edit_window_start);
        (!named && is_recent && change.biz_no.starts_with(mode.prefix()))
            .then(|| Witness::Twin(change.biz_no.clone()))
    }
}

impl Trail {
    fn hear_witnesses(&mut self, left_the_quantity: bool) {
        for witness in self.witnesses.drain(..).filter(|_| left_the_quantity) {
            match witness {
                Witness::Settles => self.settled = true,
                Witness::Twin(biz_no) => self.twin = Some(biz_no),
            }
        }
    }
}

fn applied(rows: &[Row]) -> Vec<Trail> {
    rows.iter()
        .map(|row| Trail { added: row.quantity, settled: true, ..Trail::default() })
        .collect()
}

fn on_hand(quantities: Option<&PositionQuantities>) -> Result<Quantity, QuantityError> {
    quantities.map_or(Ok(Quantity::ZERO), |quantities| quantities.on_hand.parse())
}
