//! `stockade export`: a warehouse's positions as CSV that `import` reads.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::TryStreamExt;
use indicatif::ProgressBar;
use stockade_api::v1::ListStockRequest;

use crate::{
    api::{Api, FULL_PAGE, Inventory},
    arguments::Place,
    output::{Output, write_error},
    replacement::Replacement,
    sheet::{COLUMNS, date, guard},
};

#[derive(Args)]
pub struct Export {
    /// The file to write, which is replaced only once the export is whole [default: standard output]
    file: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// Start with a byte-order mark, which Excel needs to read UTF-8
    #[arg(long)]
    bom: bool,
}

pub async fn run(export: Export, api: &Api, output: Output) -> anyhow::Result<()> {
    ensure!(!output.json, "export writes CSV; for JSON, use `stockade stock list --json`");
    let Some(path) = &export.file else {
        return export.write(api, io::stdout(), &ProgressBar::hidden()).await;
    };
    let failure = || format!("cannot write {}", path.display());
    // A link such as /dev/stdout can lead to a file that is not meant to be replaced.
    ensure!(
        path.symlink_metadata().ok().is_none_or(|existing| existing.is_file()),
        "{} is not a plain file; leave it out and redirect the output",
        path.display()
    );
    let next = Replacement::of(path, 0o666).with_context(failure)?;
    export.write(api, next.file(), &ProgressBar::new_spinner()).await?;
    next.finish().with_context(failure)
}

impl Export {
    async fn write(
        &self,
        api: &Api,
        mut out: impl Write,
        progress: &ProgressBar,
    ) -> anyhow::Result<()> {
        let request = ListStockRequest {
            owner_id: Some(self.place.owner.id.clone()),
            warehouse_id: Some(self.place.warehouse.clone()),
            page_size: FULL_PAGE,
            ..Default::default()
        };
        let mut pages = api.inventory.pages(Inventory::list_stock, request);
        // The header waits for the first page, so that a refusal prints nothing that looks like an export.
        let mut text = format!("{}{}\n", if self.bom { "\u{feff}" } else { "" }, COLUMNS.join(","))
            .into_bytes();
        while let Some(page) = pages.try_next().await? {
            let mut csv = csv::Writer::from_writer(std::mem::take(&mut text));
            for stock in &page {
                for position in &stock.positions {
                    let expiry =
                        position.expire_time.map(date::from_wire).map_or_default(date::format);
                    let [sku, location, batch] =
                        [&stock.sku_id, &position.location_id, &position.batch_no]
                            .map(|id| guard::write(id));
                    csv.write_record([&*sku, &position.on_hand, &location, &batch, &expiry])?;
                }
            }
            out.write_all(&csv.into_inner()?).map_err(write_error)?;
            progress.inc(page.len() as u64);
            progress.set_message(format!("{} items", progress.position()));
        }
        progress.finish_and_clear();
        Ok(())
    }
}
