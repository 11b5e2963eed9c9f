//! All SQL, and the connections that run it. It knows nothing of the API.

mod clock;
mod commit;
mod connect;
mod error;
mod filter;
mod format;
mod getter;
mod migrations;
mod page;
mod pool;
mod pools;
mod queries;
mod query;
mod types;

pub use self::{
    clock::Uptime,
    commit::{Commit, DecidedRequest, TouchedRecord},
    error::{Damage, Error, Result},
    filter::{ItemFilter, ItemPageKey, item_page_key},
    format::{Action, FeedEntry, Parsed, Traced},
    getter::Getter,
    migrations::migrate,
    page::Page,
    pool::{Connection, Pool},
    pools::{PoolSizes, Store},
    queries::{
        answers, audit, batches, delivery, feed, health, ledger, lists, records, repairs, spreads,
        upkeep, warehouses,
    },
};
