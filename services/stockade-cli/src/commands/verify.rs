//! `stockade verify`: has the service check its books, page by page, and fails if they are wrong.

use anyhow::ensure;
use clap::Args;
use indicatif::ProgressBar;
use stockade_api::v1::{VerifyLedgerRequest, VerifyLedgerResponse};

use crate::{
    api::{Admin, Api},
    arguments::Selection,
    output::{Output, table},
};

/// How many discrepancies are printed; the rest are counted.
const SHOWN: usize = 10_000;

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(Verify { selection }: Verify, api: &Api, output: Output) -> anyhow::Result<()> {
    let mut request = VerifyLedgerRequest {
        owner_id: selection.owner,
        warehouse_id: selection.warehouse,
        sku_id: selection.sku,
        page_token: String::new(),
    };
    let (mut total, mut found) = (VerifyLedgerResponse::default(), 0);
    let progress = ProgressBar::new_spinner();
    loop {
        let page = api.admin.call(Admin::verify_ledger, request.clone()).await?;
        total.item_count += page.item_count;
        total.change_count += page.change_count;
        found += page.discrepancies.len();
        total.discrepancies.extend(page.discrepancies);
        total.discrepancies.truncate(SHOWN);
        progress.set_message(format!("{} items checked", total.item_count));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    progress.finish_and_clear();
    let printed = output.show(&total, |total| {
        [
            table(&total.discrepancies),
            format!(
                "Items: {}. Changes: {}. Discrepancies: {found}.",
                total.item_count, total.change_count
            ),
        ]
    });
    // Before the printing's own result, so that `verify | head` still fails.
    ensure!(found == 0, "the books do not add up");
    printed
}
