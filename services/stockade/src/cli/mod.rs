//! The command line: parses it and runs one command.

mod client;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// An inventory authority for warehouses.
#[derive(Parser)]
#[command(name = "stockade", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<client::Command>),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Client(command) => command.run().await,
    }
}
