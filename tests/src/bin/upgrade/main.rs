//! Tests the upgrade from a released build of `stockade` to this checkout's.

mod check;
mod load;
mod record;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Options {
    /// Upgrades from the release under load, and checks all that the clients were told.
    Check { release: PathBuf },
    /// Makes the calls of tests/formats/calls.json, and keeps the database and the replies.
    Record {
        release: PathBuf,
        /// The number of the release's format, which names the folder to write.
        format: u32,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Options::parse() {
        Options::Check { release } => Box::pin(check::run(release)).await,
        Options::Record { release, format } => Box::pin(record::run(release, format)).await,
    }
}
