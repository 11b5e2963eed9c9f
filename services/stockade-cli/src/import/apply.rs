//! Sends the plans in full requests, and decides again for items that changed after the check.

use futures_util::{StreamExt, TryStreamExt, stream};
use stockade_api::v1::{
    CountLine, CountStockRequest, ErrorReason, ReceiveLine, ReceiveStockRequest,
    ReceiveStockResponse,
};
use stockade_core::Version;
use uuid::Uuid;

use super::{
    books::{Books, LOOKUPS},
    history::Historian,
    job::{BIZ_TYPE, Job, Mode, PART_LINES},
    plan::{self, Plan, Step, Verdict},
    progress::progress,
    report::Report,
    sorter::Tape,
};
use crate::{
    api::{CallError, Warehouse},
    sheet::{Problem, Row, date},
};

/// Enough to keep the service busy while a reply is on its way.
const IN_FLIGHT: usize = 3;
/// How often an item may change between a look and the write before it is reported.
const ATTEMPTS: usize = 200;

/// What became of some rows.
#[derive(Default)]
struct Tally {
    applied: u64,
    unchanged: u64,
    affected_reservations: u64,
    problems: Vec<Problem>,
}

impl Tally {
    /// Counts the rows that a verdict leaves out of its plan.
    fn take_plan(&mut self, verdict: Verdict) -> Plan {
        self.unchanged += verdict.unchanged;
        self.problems.extend(verdict.problems);
        verdict.plan
    }
}

pub async fn run(job: &Job<'_>, plans: Tape<Plan>, report: &mut Report) -> anyhow::Result<()> {
    let progress = progress("Applying", report.to_apply);
    let historian = Historian::new(job);
    let mut tallies = stream::iter(groups(plans.play()?))
        .map(async |group| apply_group(job, &historian, group?).await)
        .buffer_unordered(IN_FLIGHT);
    while let Some(tally) = tallies.try_next().await? {
        progress.inc(tally.applied + tally.unchanged);
        report.applied += tally.applied;
        report.unchanged += tally.unchanged;
        report.affected_reservations += tally.affected_reservations;
        report.note(tally.problems)?;
    }
    Ok(())
}

/// As many whole items as fit in a request, or one that does not fit.
fn groups(
    plans: impl Iterator<Item = anyhow::Result<Plan>>,
) -> impl Iterator<Item = anyhow::Result<Vec<Plan>>> {
    let mut plans = plans.peekable();
    std::iter::from_fn(move || {
        let mut lines = 0;
        let mut fits = |plan: &anyhow::Result<Plan>| {
            let is_first = lines == 0;
            lines += plan.as_ref().map_or(0, |plan| plan.steps.len());
            is_first || lines <= PART_LINES
        };
        plans.peek()?;
        Some(std::iter::from_fn(|| plans.next_if(&mut fits)).collect())
    })
}

/// An outdated group is decided again once. After that it is halved until the busy or refused
/// items are alone, so that they hold up no other.
async fn apply_group(
    job: &Job<'_>,
    historian: &Historian<'_>,
    group: Vec<Plan>,
) -> anyhow::Result<Tally> {
    let (mut tally, mut groups) = (Tally::default(), vec![group]);
    let mut is_renewed = false;
    while let Some(mut group) = groups.pop() {
        if group.len() <= 1 {
            if let Some(plan) = group.pop() {
                apply_item(job, historian, plan, &mut tally).await?;
            }
            continue;
        }
        let steps =
            group.iter().flat_map(|plan| plan.steps.iter().map(|step| (step, plan.point.0)));
        match job.send(steps, &mut tally).await {
            Ok(()) => {}
            Err(refusal) if is_outdated(&refusal) && !is_renewed => {
                is_renewed = true;
                let verdicts = stream::iter(group).map(|plan| decide_again(job, historian, plan));
                let verdicts: Vec<_> = verdicts.buffered(LOOKUPS).try_collect().await?;
                let plans = verdicts.into_iter().map(|verdict| tally.take_plan(verdict));
                groups.push(plans.filter(|plan| !plan.steps.is_empty()).collect());
            }
            Err(refusal) if is_outdated(&refusal) || is_final(&refusal) => {
                groups.push(group.split_off(group.len() / 2));
                groups.push(group);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(tally)
}

async fn apply_item(
    job: &Job<'_>,
    historian: &Historian<'_>,
    mut plan: Plan,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let mut attempts = 0;
    while !plan.steps.is_empty() {
        let part = plan.steps.len().min(PART_LINES);
        match job.send(plan.steps[..part].iter().map(|step| (step, plan.point.0)), tally).await {
            Ok(()) => {
                plan.steps.drain(..part);
                // A count names no version, so others' changes may lie in between.
                plan.point.0 += u64::from(job.document.mode != Mode::Count);
            }
            Err(refusal) if is_outdated(&refusal) && attempts < ATTEMPTS => {
                attempts += 1;
                plan = tally.take_plan(decide_again(job, historian, plan).await?);
            }
            Err(refusal) if is_outdated(&refusal) || is_final(&refusal) => {
                let advice = if is_final(&refusal) {
                    ""
                } else {
                    ". It kept changing; run the import again"
                };
                let problems = plan
                    .steps
                    .drain(..)
                    .map(|Step(row, _)| row.problem(format_args!("is refused: {refusal}{advice}")));
                tally.problems.extend(problems);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// The plan's rows were new at its point, so only the changes since then matter.
async fn decide_again(
    job: &Job<'_>,
    historian: &Historian<'_>,
    mut plan: Plan,
) -> anyhow::Result<Verdict> {
    plan.steps.sort_by(|one, other| one.0.cmp(&other.0));
    let (rows, seen): (Vec<_>, Vec<_>) =
        plan.steps.into_iter().map(|Step(row, seen)| (row, seen)).unzip();
    let books = Books::fetch(job, &rows[0].sku).await?;
    let trails = historian.trails_after(plan.point, &rows, &books).await?;
    let (mut kept_rows, mut kept_trails, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    for ((row, seen), trail) in rows.into_iter().zip(seen).zip(trails) {
        let on_hand = books.at(&row.place);
        if job.document.mode == Mode::Count
            && on_hand != seen
            && on_hand != row.quantity
            && !trail.settled
        {
            moved.push(row.problem(format_args!(
                "went from {seen} to {on_hand} on hand during the import; count it again"
            )));
        } else {
            kept_rows.push(row);
            kept_trails.push(trail);
        }
    }
    let mut verdict = plan::decide(job.document.mode, kept_rows, &books, &kept_trails);
    verdict.problems.extend(moved);
    Ok(verdict)
}

fn is_outdated(refusal: &CallError) -> bool {
    matches!(refusal.reason(), Some(ErrorReason::VersionConflict | ErrorReason::CountConflict))
}

/// The service refuses an item's rows for what they say.
fn is_final(refusal: &CallError) -> bool {
    refusal
        .reason()
        .is_some_and(|reason| reason == ErrorReason::LimitExceeded || is_row_at_fault(reason))
}

pub fn is_row_at_fault(reason: ErrorReason) -> bool {
    use ErrorReason::{BatchExpiryConflict, InvalidField, LocationNotFound, ProductUnavailable};
    matches!(reason, BatchExpiryConflict | InvalidField | LocationNotFound | ProductUnavailable)
}

pub fn receive_line(row: &Row, expected_version: Option<Version>) -> ReceiveLine {
    ReceiveLine {
        sku_id: (&row.sku).into(),
        location_id: (&row.place.location_id).into(),
        batch_no: (&row.place.batch_no).into(),
        quantity: row.quantity.into(),
        expire_time: row.expiry.map(date::to_wire),
        lock_id: None,
        expected_version,
    }
}

fn count_line(Step(row, on_hand): &Step) -> CountLine {
    CountLine {
        count_time: None,
        sku_id: (&row.sku).into(),
        location_id: (&row.place.location_id).into(),
        batch_no: (&row.place.batch_no).into(),
        counted_quantity: row.quantity.into(),
        expected_on_hand: (*on_hand).into(),
        expire_time: row.expiry.filter(|_| row.quantity.is_positive()).map(date::to_wire),
    }
}

/// Builds one of the job's requests, under a new id. An id derived from the rows would replay an
/// old refusal; what keeps a second run from applying them is the expectation on each line.
macro_rules! job_request {
    ($job:expr, $request:ident { $($fields:tt)* }) => {
        $request {
            request_id: Uuid::now_v7().to_string(),
            owner_id: $job.owner.clone(),
            biz_no: $job.document.biz_no.clone(),
            biz_type: BIZ_TYPE.to_owned(),
            operator_id: $job.operator.clone(),
            warehouse_id: $job.warehouse.clone(),
            $($fields)*
        }
    };
}

fn in_background<M>(message: M) -> tonic::Request<M> {
    let (mut request, (key, value)) =
        (tonic::Request::new(message), stockade_api::BACKGROUND_PRIORITY);
    request.metadata_mut().insert(key, tonic::metadata::MetadataValue::from_static(value));
    request
}

impl Job<'_> {
    pub(super) async fn receive(
        &self,
        lines: Vec<ReceiveLine>,
    ) -> Result<ReceiveStockResponse, CallError> {
        let receive = async |client: &mut Warehouse, message| {
            client.receive_stock(in_background(message)).await
        };
        let request = job_request!(self, ReceiveStockRequest { lines, inbound_id: None });
        self.api.warehouse.call(receive, request).await
    }

    async fn send(
        &self,
        steps: impl Iterator<Item = (&Step, Version)>,
        tally: &mut Tally,
    ) -> Result<(), CallError> {
        let steps: Vec<_> = steps.collect();
        if self.document.mode == Mode::Count {
            let lines = steps.iter().map(|(step, _)| count_line(step)).collect();
            let request = job_request!(self, CountStockRequest { lines, force: false });
            let count = async |client: &mut Warehouse, message| {
                client.count_stock(in_background(message)).await
            };
            let reply = self.api.warehouse.call(count, request).await?;
            tally.affected_reservations += u64::from(reply.affected_reservation_count);
        } else {
            self.receive(
                steps.iter().map(|(step, version)| receive_line(&step.0, Some(*version))).collect(),
            )
            .await?;
        }
        tally.applied += steps.len() as u64;
        Ok(())
    }
}
