//! `stockade import`: reads a file, checks all of it against the books, and only then applies it.
//!
//! It keeps no state of its own and relies on no stored answer. What was imported before is read
//! from the ledger, and each write states what it expects to find.

mod apply;
mod books;
mod check;
mod history;
mod job;
mod plan;
mod progress;
mod report;
mod sorter;

use std::{fs::File, path::PathBuf};

use anyhow::{Context, anyhow};
use clap::Args;
use stockade_core::{Label, OwnerId, WarehouseId};
use xxhash_rust::xxh3::xxh3_128;

use self::{
    job::{Document, Job, Mode},
    progress::progress,
    report::Report,
    sorter::Sorter,
};
use crate::{
    api::Api,
    arguments::{Operator, Place},
    output::Output,
    printable::printable,
    sheet::{Dialect, Row, Sheet},
};

#[derive(Args)]
pub struct Import {
    #[arg(
        help = "CSV with the columns sku_id, quantity and, optionally, location_id, batch_no, expire_time"
    )]
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// What the quantities mean
    #[arg(long, default_value = "opening")]
    mode: Mode,
    /// Check the file against the books, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Names the delivery or count, whose rows are applied once; by default a digest of the rows
    #[arg(long)]
    biz_no: Option<Label>,
    /// Add up rows for the same position rather than report them
    #[arg(long)]
    sum_duplicates: bool,
    #[command(flatten)]
    operator: Operator,
    #[command(flatten)]
    dialect: Dialect,
}

pub async fn run(import: Import, api: &Api, output: Output) -> anyhow::Result<()> {
    import.place.owner.id.parse::<OwnerId>().context("--owner")?;
    import.place.warehouse.parse::<WarehouseId>().context("--warehouse")?;
    import.operator.id.parse::<Label>().context("--operator")?;

    let mut report = Report::new(import.dry_run);
    let (rows, digest) = read(&import, &mut report).map_err(|error| {
        anyhow!("{}", printable(&format!("{}: {error:#}", import.file.display())))
    })?;
    let biz_no = import.biz_no.as_ref().filter(|biz_no| !biz_no.is_empty());
    let job = Job {
        api,
        layout: job::layout(api, &import.place).await?,
        owner: import.place.owner.id,
        warehouse: import.place.warehouse,
        operator: import.operator.id,
        document: Document {
            mode: import.mode,
            biz_no: biz_no
                .map_or_else(|| format!("{}{digest:032x}", import.mode.prefix()), String::from),
            named: biz_no.is_some(),
        },
    };

    let plans = check::run(&job, rows, import.sum_duplicates, &mut report)
        .await
        .context("nothing was changed, because the check did not finish")?;
    if report.is_clean() && !import.dry_run {
        apply::run(&job, plans, &mut report).await.map_err(|error| {
            anyhow!("{error:#}. The import stopped part way: run the same command again, which applies nothing twice")
        })?;
    }
    report.print(&job.document, output)
}

/// The file's good rows, and a digest of them that neither their order nor their spelling affects.
fn read(import: &Import, report: &mut Report) -> anyhow::Result<(Sorter<Row>, u128)> {
    let file = File::open(&import.file)?;
    let progress = progress("Reading", file.metadata()?.len());
    let mut sheet = Sheet::open(
        progress.wrap_read(file),
        &import.dialect,
        &import.place.owner.id,
        &import.place.warehouse,
    )?;
    if !sheet.ignored_columns().is_empty() {
        progress.suspend(|| {
            eprintln!("Ignoring the columns {}.", printable(&sheet.ignored_columns().join(", ")));
        });
    }
    let (mut rows, mut digest) = (Sorter::default(), 0_u128);
    let mut content = Vec::new();
    while let Some(row) = sheet.next_row()? {
        match row {
            Ok(row) => {
                content.clear();
                serde_json::to_writer(
                    &mut content,
                    &(&import.place.warehouse, &row.sku, &row.place, row.quantity, row.expiry),
                )?;
                digest = digest.wrapping_add(xxh3_128(&content));
                rows.push(row)?;
            }
            Err(problem) => report.problems.push(problem)?,
        }
    }
    report.rows = sheet.rows_read;
    Ok((rows, digest))
}
