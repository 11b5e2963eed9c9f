//! Opens a connection to the server that a database URL names.

mod host;
mod login;
mod parameters;
mod session;
mod tls;
mod tunnel;
mod verifier;

use std::{
    env,
    num::NonZeroU16,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, anyhow};
use sqlx::{Connection, PgConnection};
use tokio::{sync::OnceCell, time::timeout};

pub use self::session::Role;
use self::{
    host::{Address, Host},
    login::Login,
    parameters::Parameters,
    session::Kind,
};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// A parsed database URL.
pub struct Target {
    servers: Vec<Server>,
    login: Login,
    kinds: &'static [Kind],
    /// The limit on each step of connecting to one address.
    timeout: Duration,
    is_shuffled: bool,
    /// The index of the server that last took writes. It is tried first, so that a dead host earlier
    /// in the list does not delay every connection.
    latest: AtomicUsize,
}

struct Server {
    host: Host,
    /// Set once the host has been shown to give each connection a session of its own.
    keeps_sessions: OnceCell<()>,
}

impl Target {
    pub fn parse(url: &str, role: Role) -> anyhow::Result<Self> {
        let parameters = Parameters::read(url, |name| env::var(name).ok())?;
        let seconds = parameters.get("connect_timeout").map(str::parse::<NonZeroU16>).transpose();
        let seconds = seconds.ok().with_context(|| {
            format!("{} must be 1 or more seconds", parameters.source("connect_timeout"))
        })?;
        let servers = Host::list(&parameters)?.into_iter();
        Ok(Self {
            servers: servers.map(|host| Server { host, keeps_sessions: OnceCell::new() }).collect(),
            login: Login::parse(&parameters)?,
            kinds: Kind::wanted(&parameters, role)?,
            timeout: seconds
                .map_or(DEFAULT_CONNECT_TIMEOUT, |s| Duration::from_secs(s.get().into())),
            is_shuffled: parameters.get("load_balance_hosts") == Some("random"),
            latest: AtomicUsize::new(0),
        })
    }

    /// Connects within a bounded time. An error says why in words for the log, and has no secret.
    pub async fn connect(&self) -> anyhow::Result<PgConnection> {
        let mut order: Vec<_> = (0..self.servers.len()).collect();
        if self.is_shuffled {
            fastrand::shuffle(&mut order);
        } else {
            order[..=self.latest.load(Relaxed)].rotate_right(1);
        }
        let mut failures = Vec::new();
        for &kind in self.kinds {
            for &index in &order {
                let server = &self.servers[index];
                match self.connect_to(server, kind).await {
                    Ok(connection) => {
                        if kind == Kind::ReadWrite {
                            self.latest.store(index, Relaxed);
                        }
                        return Ok(connection);
                    }
                    Err(error) => failures.push(format!("{}: {error:#}", server.host)),
                }
            }
        }
        Err(summarize(failures))
    }

    async fn connect_to(&self, server: &Server, kind: Kind) -> anyhow::Result<PgConnection> {
        let mut addresses = within(self.timeout, server.host.resolve()).await?;
        if self.is_shuffled {
            fastrand::shuffle(&mut addresses);
        }
        let mut failures = Vec::new();
        for address in addresses {
            match self.connect_at(server, address, kind).await {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        Err(summarize(failures))
    }

    async fn connect_at(
        &self,
        server: &Server,
        address: Address,
        kind: Kind,
    ) -> anyhow::Result<PgConnection> {
        let open = |kind| {
            within(self.timeout, async move {
                session::claim(self.login.open(&server.host, address).await?, kind).await
            })
        };
        // The first client of a pooler finds no other's mark. So one connection leaves its mark for a
        // second to find, while the rest wait, and none of them gets through by being first.
        let probe = || async {
            for _ in 0..2 {
                open(Kind::Any).await?.close().await?;
            }
            anyhow::Ok(())
        };
        within(self.timeout * 2, server.keeps_sessions.get_or_try_init(probe)).await?;
        open(kind).await
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    timeout(limit, Box::pin(step)).await.ok().context("it did not answer in time")?
}

/// The failures are sorted, so that an outage reads the same each time and is logged only once.
fn summarize(mut failures: Vec<String>) -> anyhow::Error {
    failures.sort();
    failures.dedup();
    anyhow!(failures.join("; "))
}
