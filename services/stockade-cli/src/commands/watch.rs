//! `stockade watch`: follows the feed, and picks it up again by cursor when the stream breaks.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use stockade_api::v1::{ReservationChange, WatchChangesRequest, WatchChangesResponse};

use crate::{
    api::{Api, CallError, Inventory},
    output::{Output, print, to_json},
    printable::printable,
    replacement::Replacement,
    tables::{time, words},
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct Watch {
    /// Only this owner's changes
    #[arg(long)]
    owner: Option<String>,
    /// Only in this warehouse
    #[arg(long)]
    warehouse: Option<String>,
    /// Only this SKU's; may be repeated
    #[arg(long)]
    sku: Vec<String>,
    /// Start after this cursor rather than now
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Keep the cursor in this file, and start from it if it exists
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,
}

pub async fn run(watch: Watch, api: &Api, output: Output) -> anyhow::Result<()> {
    let file = watch.cursor_file.as_deref();
    let cursor = match (watch.cursor, file) {
        (None, Some(path)) => {
            load(path).with_context(|| format!("cannot read {}", path.display()))?
        }
        (cursor, _) => cursor,
    };
    let mut request = WatchChangesRequest {
        owner_id: watch.owner,
        warehouse_id: watch.warehouse,
        sku_ids: watch.sku,
        cursor,
    };
    let result = tokio::select! {
        result = follow(&mut request, file, api, output) => result,
        result = tokio::signal::ctrl_c() => result.map_err(Into::into),
    };
    if let (Some(cursor), None) = (request.cursor, file) {
        eprintln!("Stopped at --cursor {}", printable(&cursor));
    }
    result
}

async fn follow(
    request: &mut WatchChangesRequest,
    file: Option<&Path>,
    api: &Api,
    output: Output,
) -> anyhow::Result<()> {
    loop {
        let mut stream = api.inventory.call(Inventory::watch_changes, request.clone()).await?;
        loop {
            let message = match stream.message().await.map_err(CallError::from) {
                Ok(Some(message)) => message,
                Err(error) if !error.may_pass() => return Err(error.into()),
                Ok(None) | Err(_) => break,
            };
            // Printing comes first: a crash in between repeats a message and never skips one.
            show(&message, request.cursor.is_none(), output)?;
            if let Some(path) = file.filter(|_| request.cursor() != message.cursor) {
                save(path, &message.cursor)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            request.cursor = Some(message.cursor);
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

fn show(message: &WatchChangesResponse, first: bool, output: Output) -> anyhow::Result<()> {
    if output.json {
        let heartbeat = message.changes.is_empty()
            && message.product_changes.is_empty()
            && message.warehouse_changes.is_empty()
            && message.reservation_changes.is_empty();
        return if heartbeat && !first { Ok(()) } else { print(to_json(message)?) };
    }
    if first {
        eprintln!("Watching from {}. Ctrl-C stops.", time(message.as_of_time));
    }
    for change in &message.changes {
        print(printable(&format!(
            "{}  {}/{}/{}  v{}  {}  on hand {}, available {}, reserved {}, locked {}, \
             incoming {}, waiting {}, promisable {}  request {}",
            time(change.create_time),
            change.owner_id,
            change.warehouse_id,
            change.sku_id,
            change.version,
            words(change.kind()),
            change.on_hand,
            change.available,
            change.reserved,
            change.locked,
            change.incoming,
            change.waiting,
            change.promisable,
            change.request_id
        )))?;
    }
    for change in &message.product_changes {
        let Some(product) = &change.product else { continue };
        let state = if product.delete_time.is_some() {
            "deleted".to_owned()
        } else {
            words(product.status())
        };
        print(printable(&format!(
            "{}  {}/{}  v{}  product {state}  request {}",
            time(product.update_time),
            product.owner_id,
            product.sku_id,
            product.version,
            change.request_id
        )))?;
    }
    for change in &message.warehouse_changes {
        let (owner, warehouse) = (&change.owner_id, &change.warehouse_id);
        print(printable(&format!(
            "{}  {owner}/{warehouse}  v{}  warehouse",
            time(change.create_time),
            change.version
        )))?;
    }
    for change in &message.reservation_changes {
        print(printable(&reservation_line(change)))?;
    }
    Ok(())
}

fn reservation_line(change: &ReservationChange) -> String {
    let short = if change.short { ", short" } else { "" };
    let waiting = if change.waiting { ", waiting" } else { "" };
    let document = if change.biz_no.is_empty() { "" } else { "  document " };
    format!(
        "{}  {}/{}  v{}  reservation {}{short}{waiting}  in {}{document}{}",
        time(change.create_time),
        change.owner_id,
        change.reservation_id,
        change.version,
        words(change.state()),
        change.warehouse_ids.join(", "),
        change.biz_no
    )
}

fn load(path: &Path) -> io::Result<Option<String>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    Ok(Some(fs::read_to_string(path)?.trim().to_owned()).filter(|cursor| !cursor.is_empty()))
}

fn save(path: &Path, cursor: &str) -> io::Result<()> {
    let next = Replacement::of(path, 0o600)?;
    writeln!(next.file(), "{cursor}")?;
    next.finish()
}
