//! The command line: parses it and runs one command.

mod dev;
mod serve;
mod token;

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
    /// Run the service on loopback, with a PostgreSQL and a Redis of its own
    Dev(Box<dev::Dev>),
    /// Run a replica of the service
    Serve(Box<serve::Serve>),
    /// Bring the database's schema up to date; safe to run twice, or twice at once
    Migrate(serve::Migrate),
    /// Make, list and revoke bearer tokens
    Token(token::Token),
    #[command(flatten)]
    Client(Box<stockade_cli::Command>),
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
        Command::Dev(command) => command.run().await,
        Command::Serve(command) => command.run().await,
        Command::Migrate(command) => command.run().await,
        Command::Token(command) => command.run(),
        Command::Client(command) => command.run().await,
    }
}
