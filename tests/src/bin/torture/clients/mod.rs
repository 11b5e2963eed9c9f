//! The clients: writers that retry, repeat themselves and give up, readers, and watchers.

mod draft;
mod floor;
mod gate;
mod layout;
mod orders;
mod reader;
mod returns;
mod sourcing;
mod supply;
mod watcher;
mod writer;

use std::time::Duration;

use stockade_tests::harness::{Call, Client};
use tokio::time::timeout;
use tonic::{Request, Status};

pub use self::{
    draft::{Desk, parts, standing},
    floor::list_locks,
    gate::Gate,
    layout::{change_layouts, layout},
    orders::LONGEST_SHORT_TTL,
    reader::{read, totals_digest},
    watcher::Watcher,
    writer::Writer,
};

/// One attempt, whose deadline the service is told.
async fn attempt<C: Call>(
    client: Client,
    message: C,
    limit: Duration,
) -> Result<C::Response, Status> {
    let mut request = Request::new(message);
    request.set_timeout(limit);
    let answer = timeout(limit, C::call(client, request)).await;
    answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("the client's deadline passed")))
}
