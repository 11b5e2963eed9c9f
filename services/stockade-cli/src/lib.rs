//! The `stockade` commands that work on a running service, and only through its gRPC API.

mod api;
mod arguments;
mod commands;
mod connection;
mod duration;
mod import;
mod layout_file;
mod output;
mod printable;
pub mod replacement;
mod reservation_tables;
mod sheet;
mod tables;

use clap::{Args, Subcommand};

use self::{
    api::Api,
    arguments::Group,
    commands::{
        batch, cache, events, explain, export, reservation, stock, verify, warehouse, watch,
    },
    connection::Connection,
    output::{Output, ReaderLeft},
};
pub use self::{
    duration::duration,
    output::{grid, print},
};

#[derive(Subcommand)]
pub enum Command {
    /// Load stock from a CSV file; safe to run again
    Import(Client<import::Import>),
    /// Write a warehouse's stock as CSV
    Export(Client<export::Export>),
    /// Look up stock, and expect, receive, correct, move or lock it by hand
    Stock(Client<Group<stock::Action>>),
    /// Look up reservations, and act on them by hand
    Reservation(Client<Group<reservation::Action>>),
    /// Load a warehouse's zones, and look warehouses up
    Warehouse(Client<Group<warehouse::Action>>),
    /// Correct, recall or trace a batch in all warehouses
    Batch(Client<Group<batch::Action>>),
    /// Say why an item is displayed as it is
    Explain(Client<explain::Explain>),
    /// Print changes as they happen
    Watch(Client<watch::Watch>),
    /// List the changes that have not reached Redis, or send them again
    Events(Client<events::Events>),
    /// Repair, warm or override the caches
    Cache(Client<Group<cache::Action>>),
    /// Prove that the ledger adds up to the stock; fails on a discrepancy
    Verify(Client<verify::Verify>),
}

#[derive(Args)]
pub struct Client<T: Args> {
    #[command(flatten)]
    arguments: T,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    /// Connects to the service and runs the command.
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Import(client) => client.run(import::run).await,
            Self::Export(client) => client.run(export::run).await,
            Self::Stock(client) => client.run(stock::run).await,
            Self::Reservation(client) => client.run(reservation::run).await,
            Self::Warehouse(client) => client.run(warehouse::run).await,
            Self::Batch(client) => client.run(batch::run).await,
            Self::Explain(client) => client.run(explain::run).await,
            Self::Watch(client) => client.run(watch::run).await,
            Self::Events(client) => client.run(events::run).await,
            Self::Cache(client) => client.run(cache::run).await,
            Self::Verify(client) => client.run(verify::run).await,
        }
    }
}

impl<T: Args> Client<T> {
    async fn run(
        self,
        command: impl AsyncFnOnce(T, &Api, Output) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let api = Api::connect(&self.connection).await?;
        match Box::pin(command(self.arguments, &api, self.output)).await {
            Err(error) if error.is::<ReaderLeft>() => Ok(()),
            result => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Command::augment_subcommands(clap::Command::new("stockade")).debug_assert();
    }
}
