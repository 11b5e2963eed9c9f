//! Checks every row against the others and against the books, and writes down what to apply.

use std::iter::Peekable;

use futures_util::{StreamExt, TryStreamExt, stream};
use stockade_api::v1::{ErrorReason, ListStockRequest, ReceiveLine};
use stockade_core::{Place, Quantity, invisible, limits};

use super::{
    apply::{is_row_at_fault, receive_line},
    books::{Books, LOOKUPS, Walk},
    history::Historian,
    job::{Job, Mode, PART_LINES},
    plan::{self, Plan, Step, Verdict},
    progress::progress,
    report::Report,
    sorter::{Sorter, Tape},
};
use crate::{
    api::{FULL_PAGE, Inventory},
    sheet::Row,
};

/// A count can empty all of an item's positions and fill as many others.
const ROWS_PER_ITEM: usize = 2 * limits::POSITIONS;
/// No item gets this far.
const UNREACHABLE_VERSION: u64 = 1 << 62;

pub async fn run(
    job: &Job<'_>,
    rows: Sorter<Row>,
    sum_duplicates: bool,
    report: &mut Report,
) -> anyhow::Result<Tape<Plan>> {
    let progress = progress("Checking", rows.count());
    let mut historian = Historian::new(job);
    let request = ListStockRequest {
        owner_id: Some(job.owner.clone()),
        warehouse_id: Some(job.warehouse.clone()),
        page_size: FULL_PAGE,
        ..Default::default()
    };
    let mut walk = Walk::new(job.api.inventory.pages(Inventory::list_stock, request), rows.count());
    let mut rows = rows.sorted()?.inspect(|_| progress.inc(1)).peekable();
    let mut plans = Tape::new()?;
    while rows.peek().is_some() {
        let (mut items, mut size) = (Vec::new(), 0);
        while size < PART_LINES
            && let Some(mut item) = next_item(&mut rows, sum_duplicates, report)?
        {
            let books = walk.seek(&item[0].sku).await?;
            size += item.len() + books.as_ref().map_or(0, |books| books.on_hand.len());
            report.note(plan::share_expiries(&mut item))?;
            items.push((item, books));
        }
        stream::iter(items.iter_mut().filter(|(_, books)| books.is_none()).map(anyhow::Ok))
            .try_for_each_concurrent(LOOKUPS, |(rows, books)| async {
                *books = Some(Books::fetch(job, &rows[0].sku).await?);
                Ok(())
            })
            .await?;
        if items.iter().flat_map(|(_, books)| books).any(|books| books.point.0 > 0) {
            historian.look_for_document().await?;
        }
        let mut verdicts = stream::iter(items)
            .map(|(rows, books)| judge(job, &historian, rows, books.unwrap_or_default()))
            .buffered(LOOKUPS);
        let mut doubtful = Vec::new();
        while let Some((Verdict { plan, unchanged, problems }, doubts)) =
            verdicts.try_next().await?
        {
            report.to_apply += plan.steps.len() as u64;
            report.unchanged += unchanged;
            report.note(problems)?;
            doubtful.extend(doubts);
            if !plan.steps.is_empty() {
                plans.push(&plan)?;
            }
        }
        probe(job, &doubtful, report).await?;
    }
    Ok(plans)
}

/// The next SKU's rows, one for each position.
fn next_item(
    rows: &mut Peekable<impl Iterator<Item = anyhow::Result<Row>>>,
    sum_duplicates: bool,
    report: &mut Report,
) -> anyhow::Result<Option<Vec<Row>>> {
    let Some(first) = rows.next().transpose()? else { return Ok(None) };
    let (sku, mut item) = (first.sku.clone(), vec![first]);
    while let Some(row) =
        rows.next_if(|row| row.as_ref().is_ok_and(|row| row.sku == sku)).transpose()?
    {
        let is_full = item.len() == ROWS_PER_ITEM;
        match item.last_mut().filter(|last| last.place == row.place) {
            None if is_full => report.problems.push(plan::too_many_positions(&row))?,
            None => item.push(row),
            Some(same) => {
                let fault = if same.expiry.zip(row.expiry).is_some_and(|(one, other)| one != other)
                {
                    ", with another expiry; give each expiry its own batch_no"
                } else if !sum_duplicates {
                    "; remove one, or pass --sum-duplicates to add them up"
                } else if same.quantity + row.quantity > Quantity::MAX {
                    ", and their sum is past the largest total"
                } else {
                    same.quantity += row.quantity;
                    same.expiry = same.expiry.or(row.expiry);
                    continue;
                };
                report.problems.push(
                    row.problem(format_args!("is the same position as line {}{fault}", same.line)),
                )?;
            }
        }
    }
    Ok(Some(item))
}

/// Also returns the rows that the service might refuse, for a cause that the books do not show.
async fn judge(
    job: &Job<'_>,
    historian: &Historian<'_>,
    rows: Vec<Row>,
    books: Books,
) -> anyhow::Result<(Verdict, Vec<Row>)> {
    let trails = historian.trails(&rows, &books).await?;
    let verdict = plan::decide(job.document.mode, rows, &books, &trails);
    let is_doubtful = |Step(row, on_hand): &&Step| {
        let Place { location_id: location, batch_no: batch } = &row.place;
        let may_conflict = books.point.0 > 0
            && row.expiry.is_some()
            && !batch.is_empty()
            && !books.expiries.contains_key(batch);
        let ids = [row.sku.as_str(), location.as_str(), batch.as_str()];
        let is_unzoned = !job.layout.zones().is_empty() && job.layout.zone_of(location).is_none();
        let is_odd = is_unzoned
            || !row.quantity.is_whole()
            || ids.into_iter().any(|id| invisible::first_in(id).is_some());
        // A count of what is there already is allowed more than a receipt.
        let is_recount = job.document.mode == Mode::Count && on_hand.is_positive();
        row.quantity.is_positive() && (may_conflict || is_odd && !is_recount)
    };
    let doubtful =
        verdict.plan.steps.iter().filter(is_doubtful).map(|Step(row, _)| row.clone()).collect();
    Ok((verdict, doubtful))
}

/// The service remembers the expiry of a batch that has sold out, but no read shows it, and it has the
/// last word on locations, units and ids. So offer it the rows in a receipt whose last line cannot
/// succeed, and see which refusal comes. It is stored under an id that is never used again, so it
/// binds no later run.
async fn probe(job: &Job<'_>, rows: &[Row], report: &mut Report) -> anyhow::Result<()> {
    let mut suspects: Vec<_> = rows.chunks(PART_LINES - 1).collect();
    while let Some(rows) = suspects.pop() {
        let stopper = ReceiveLine {
            sku_id: rows[0].sku.to_string(),
            quantity: "1".to_owned(),
            expected_version: Some(UNREACHABLE_VERSION),
            ..Default::default()
        };
        let lines = rows.iter().map(|row| receive_line(row, None)).chain([stopper]);
        let Err(refusal) = job.receive(lines.collect()).await else {
            anyhow::bail!("the service applied a receipt that it had to refuse");
        };
        match (refusal.reason(), rows) {
            (Some(ErrorReason::VersionConflict), _) => {}
            (Some(reason), [row]) if is_row_at_fault(reason) => {
                report.problems.push(row.problem(format_args!("is refused: {refusal}")))?;
            }
            (Some(reason), _) if is_row_at_fault(reason) => {
                suspects.extend(rows.chunks(rows.len().div_ceil(2)));
            }
            _ => return Err(refusal.into()),
        }
    }
    Ok(())
}
