//! Decides, without I/O, what becomes of one item's rows: applied, left alone or reported.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stockade_core::{Place, Quantity, Time, limits};

use super::{
    books::{Books, Point},
    history::Trail,
    job::Mode,
};
use crate::sheet::{Problem, Row, date};

/// The rows to apply to one item, and the point in its ledger at which that was decided.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub point: Point,
    pub steps: Vec<Step>,
}

/// A row, and what its position had on hand.
#[derive(Serialize, Deserialize)]
pub struct Step(pub Row, pub Quantity);

pub struct Verdict {
    pub plan: Plan,
    pub unchanged: u64,
    pub problems: Vec<Problem>,
}

impl Row {
    /// A problem with this row, in a sentence that starts with its position.
    pub(super) fn problem(&self, fault: impl std::fmt::Display) -> Problem {
        let Place { location_id: location, batch_no: batch } = &self.place;
        let at = if location.is_empty() { "" } else { " at " };
        let of = if batch.is_empty() { "" } else { " of batch " };
        Problem {
            line: self.line,
            message: format!("SKU {}{of}{batch}{at}{location} {fault}", self.sku),
        }
    }
}

/// Gives each row its batch's expiry, and removes those that contradict an earlier line.
pub fn share_expiries(rows: &mut Vec<Row>) -> Vec<Problem> {
    if rows.len() == 1 {
        return Vec::new();
    }
    let mut first = BTreeMap::new();
    for row in rows.iter().filter(|row| row.expiry.is_some()) {
        let stated = first.entry(row.place.batch_no.clone()).or_insert((row.line, row.expiry));
        *stated = (row.line, row.expiry).min(*stated);
    }
    let mut problems = Vec::new();
    rows.retain_mut(|row| {
        let Some(&(line, expiry)) = first.get(&row.place.batch_no) else { return true };
        let agrees = row.expiry.is_none() || row.expiry == expiry;
        if agrees {
            row.expiry = expiry;
        } else {
            problems.push(other_expiry(row, &format!("line {line} gives"), expiry));
        }
        agrees
    });
    problems
}

fn other_expiry(row: &Row, source: &str, other: Option<Time>) -> Problem {
    let [stated, other] =
        [row.expiry, other].map(|expiry| expiry.map_or("none".to_owned(), date::format));
    row.problem(format_args!("has the expiry {stated}, but {source} {other}. A batch has one expiry: correct expire_time, or use another batch_no"))
}

pub fn decide(mode: Mode, rows: Vec<Row>, books: &Books, trails: &[Trail]) -> Verdict {
    let (mut steps, mut unchanged, mut problems) = (Vec::new(), 0, Vec::new());
    for (row, trail) in rows.into_iter().zip(trails) {
        let on_hand = books.at(&row.place);
        let known = books
            .expiries
            .get(&row.place.batch_no)
            .filter(|known| row.expiry.is_some() && row.expiry != **known);
        match (is_new(mode, row.quantity, on_hand, trail), known) {
            (Err(fault), _) => problems.push(row.problem(fault)),
            (Ok(is_new), Some(known)) if is_new || on_hand.is_positive() => {
                problems.push(other_expiry(&row, "the books have", *known));
            }
            (Ok(true), _) => steps.push(Step(row, on_hand)),
            (Ok(false), _) => unchanged += 1,
        }
    }
    hold_to_limits(mode, &mut steps, books, &mut problems);
    Verdict { plan: Plan { point: books.point, steps }, unchanged, problems }
}

/// Whether a row is still to be applied, or why that cannot be told.
fn is_new(
    mode: Mode,
    quantity: Quantity,
    on_hand: Quantity,
    trail: &Trail,
) -> Result<bool, String> {
    const CHOICE: &str =
        "pass --mode count to set every position in the file, or --mode add to add every row";
    match mode {
        Mode::Opening if on_hand == quantity || trail.settled => Ok(false),
        Mode::Opening if on_hand.is_positive() => Err(format!("already has other stock: {on_hand} on hand, not {quantity}. Remove the row, or {CHOICE}")),
        Mode::Opening if trail.moved => Err(format!("has had other stock and is now empty, so {quantity} is not its opening stock. Remove the row, or {CHOICE}")),
        Mode::Add if trail.added == quantity => Ok(false),
        Mode::Add if trail.added.is_positive() => Err(format!(
            "got {} from this document before, not {quantity}. Restore the row, and make up the difference with `stockade stock adjust`",
            trail.added
        )),
        Mode::Count if trail.settled => Ok(false),
        // Even a count that agrees is posted: the ledger must show it, or a later run would undo sales.
        Mode::Count if on_hand == quantity => Ok(true),
        _ => trail.twin.as_ref().map_or(Ok(true), |biz_no| {
            Err(format!(
                "had the same {quantity} in a recent import of other rows. If this is that file, edited, pass --biz-no {biz_no}; if it is a new document, pass a new --biz-no"
            ))
        }),
    }
}

/// Removes the steps that would take the item past a limit. Losses go first, so that an item
/// which needs several requests stays within the limits after each.
fn hold_to_limits(mode: Mode, steps: &mut Vec<Step>, books: &Books, problems: &mut Vec<Problem>) {
    let after = |Step(row, on_hand): &Step| {
        if mode == Mode::Count { row.quantity } else { *on_hand + row.quantity }
    };
    steps.sort_by_key(|step| (after(step) >= step.1, step.0.line));
    let (mut positions, mut total) =
        (books.on_hand.len(), books.on_hand.values().copied().sum::<Quantity>());
    steps.retain(|step| {
        let Step(row, before) = step;
        let new_positions =
            positions + usize::from(after(step).is_positive()) - usize::from(before.is_positive());
        let new_total = total + after(step) - *before;
        if new_positions > limits::POSITIONS {
            problems.push(too_many_positions(row));
        } else if new_total > Quantity::MAX {
            problems.push(
                row.problem(format_args!(
                    "takes the item past the largest total, {}",
                    Quantity::MAX
                )),
            );
        } else {
            (positions, total) = (new_positions, new_total);
            return true;
        }
        false
    });
}

pub fn too_many_positions(row: &Row) -> Problem {
    row.problem(format_args!(
        "is past the limit of {} positions an item; merge some locations or batches",
        limits::POSITIONS
    ))
}
