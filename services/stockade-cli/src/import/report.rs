//! Counts what became of the rows, and tells the user.

use anyhow::bail;
use serde::Serialize;

use super::{
    job::{Document, Mode},
    sorter::Sorter,
};
use crate::{
    output::{Output, print},
    printable::printable,
    sheet::Problem,
};

#[derive(Default, Serialize)]
pub struct Report {
    dry_run: bool,
    pub rows: u64,
    /// Rows that the check found to be new.
    pub to_apply: u64,
    pub applied: u64,
    /// Rows that were in the books already, or that have nothing to add.
    pub unchanged: u64,
    /// Reservations that moved or went short because of a count.
    pub affected_reservations: u64,
    #[serde(skip)]
    pub problems: Sorter<Problem>,
}

impl Report {
    pub fn new(dry_run: bool) -> Self {
        Self { dry_run, ..Self::default() }
    }

    pub fn is_clean(&self) -> bool {
        self.problems.count() == 0
    }

    pub fn note(&mut self, problems: Vec<Problem>) -> anyhow::Result<()> {
        problems.into_iter().try_for_each(|problem| self.problems.push(problem))
    }

    /// Prints the result, and fails if any row had a problem.
    pub fn print(mut self, document: &Document, output: Output) -> anyhow::Result<()> {
        let problems = std::mem::take(&mut self.problems);
        let count = problems.count();
        let printed = if output.json {
            self.print_json(document, problems)
        } else if count == 0 {
            print(self.summary(document))
        } else {
            problems.sorted()?.try_for_each(|problem| {
                problem.map(|Problem { line, message }| {
                    eprintln!("line {line}: {}", printable(&message));
                })
            })
        };
        match (count, self.applied) {
            (0, _) => printed,
            (_, 0) => bail!("{}; nothing was changed", counted(count, "problem")),
            (_, applied) => bail!(
                "{} arose while the import ran; {} applied",
                counted(count, "problem"),
                counted(applied, "other row")
            ),
        }
    }

    /// One object, whose list of problems is never in memory as a whole.
    fn print_json(&self, document: &Document, problems: Sorter<Problem>) -> anyhow::Result<()> {
        let (counts, biz_no) =
            (serde_json::to_string(self)?, serde_json::to_string(&document.biz_no)?);
        print(format_args!("{},\"biz_no\":{biz_no},\"problems\":[", counts.trim_end_matches('}')))?;
        for (index, problem) in problems.sorted()?.enumerate() {
            print(format_args!(
                "{}{}",
                if index == 0 { ' ' } else { ',' },
                serde_json::to_string(&problem?)?
            ))?;
        }
        print("]}")
    }

    fn summary(&self, document: &Document) -> String {
        let (rows, unchanged, biz_no) =
            (counted(self.rows, "row"), self.unchanged, printable(&document.biz_no));
        let mut lines = vec![if self.dry_run {
            format!(
                "Checked {rows}: {} to apply, {unchanged} unchanged. This was a dry run.",
                self.to_apply
            )
        } else {
            format!("Read {rows}: {} applied, {unchanged} unchanged.", self.applied)
        }];
        if self.applied > 0 {
            lines.push(format!("The ledger has them under --biz-no {biz_no}"));
        } else if self.to_apply == 0 && unchanged > 0 && document.mode != Mode::Opening {
            lines.push(
                "To apply the same rows once more, as a new document, pass a new --biz-no."
                    .to_owned(),
            );
        }
        if self.affected_reservations > 0 {
            lines.push(format!(
                "{} moved or went short.",
                counted(self.affected_reservations, "reservation")
            ));
        }
        lines.join("\n")
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
