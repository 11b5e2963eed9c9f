//! Connections to Redis as people run it: one server, Sentinel or Cluster.

use std::time::Duration;

use anyhow::Context;
use deadpool_redis::{
    PoolConfig, Runtime, cluster,
    redis::{
        self, AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind,
        IntoConnectionInfo, RedisError, RedisResult, Value,
        aio::{ConnectionLike, MultiplexedConnection},
    },
    sentinel::{self, SentinelNodeConnectionInfo, SentinelServerType, TlsMode},
};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::settings::{self, RedisMode};

const CONNECTIONS: usize = 6;
/// The limit on a wait for a connection, and for a reply.
const PATIENCE: Duration = Duration::from_secs(5);

pub enum Link {
    Single(deadpool_redis::Pool),
    Sentinel(sentinel::Pool),
    Cluster(cluster::Pool),
}

/// Whether an error is about Redis as a whole, and not about the keys of one command.
pub fn is_outage(error: &RedisError) -> bool {
    // Inside a script, Redis 6 wraps these codes in a message of its own.
    const WHOLE_SERVER: [&str; 9] = [
        "OOM",
        "READONLY",
        "MISCONF",
        "LOADING",
        "MASTERDOWN",
        "CLUSTERDOWN",
        "BUSY",
        "NOREPLICAS",
        "NOAUTH",
    ];
    let Some(code) = error.code() else { return true };
    let is_named = |name: &&str| {
        *name == code || error.detail().is_some_and(|detail| detail.contains(&format!("-{name} ")))
    };
    WHOLE_SERVER.iter().any(is_named) || error.is_cluster_error()
}

impl Link {
    /// Connects to nothing yet. Errors never repeat a URL, which may hold a password.
    pub fn new(urls: &str, settings: &settings::Redis) -> anyhow::Result<Self> {
        let parse = |url: &str| {
            url.trim().into_connection_info().ok().context("is not a URL such as redis://host:6379")
        };
        let mut servers = match settings.redis_mode {
            RedisMode::Single => vec![parse(urls)?],
            _ => urls.split(',').map(parse).collect::<Result<_, _>>()?,
        };
        let with_password = |server: ConnectionInfo| match &settings.redis_password {
            Some(password) => {
                let login = server.redis_settings().clone().set_password(password);
                server.set_redis_settings(login)
            }
            None => server,
        };
        let first = with_password(servers[0].clone());
        macro_rules! pool {
            ($pool:ty, $manager:expr) => {
                <$pool>::builder($manager?)
                    .config(PoolConfig::new(CONNECTIONS))
                    .runtime(Runtime::Tokio1)
                    .build()?
            };
        }
        Ok(match settings.redis_mode {
            RedisMode::Single => {
                let config = AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE));
                let manager = deadpool_redis::Manager::new_with_config(first, config);
                Self::Single(pool!(deadpool_redis::Pool, manager))
            }
            RedisMode::Cluster => {
                servers = servers.into_iter().map(with_password).collect();
                Self::Cluster(pool!(cluster::Pool, cluster::Manager::new(servers, false)))
            }
            RedisMode::Sentinel => {
                let master = SentinelNodeConnectionInfo {
                    tls_mode: matches!(first.addr(), ConnectionAddr::TcpTls { .. })
                        .then_some(TlsMode::Secure),
                    redis_connection_info: Some(first.redis_settings().clone().into()),
                };
                // A database number in the URL is the master's: sentinels have none.
                let without_database = |server: ConnectionInfo| {
                    let login = server.redis_settings().clone().set_db(0);
                    server.set_redis_settings(login)
                };
                servers = servers.into_iter().map(without_database).collect();
                let name = settings.redis_sentinel_master.clone();
                let manager =
                    sentinel::Manager::new(servers, name, Some(master), SentinelServerType::Master);
                Self::Sentinel(pool!(sentinel::Pool, manager))
            }
        })
    }

    /// In a cluster, a script's keys must share a slot.
    pub fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    /// Sends the commands together and returns each one's reply, unless there is an outage.
    ///
    /// The work goes on in a task of its own after `limit`, so that a connection which takes longer
    /// than that to make is there for the next call.
    pub async fn send(
        &self,
        commands: Vec<Cmd>,
        limit: Duration,
    ) -> RedisResult<Vec<RedisResult<Value>>> {
        macro_rules! send {
            ($pool:ident, $connection:ty, $handle:expr) => {{
                let pool = $pool.clone();
                tokio::spawn(async move {
                    let checked_out = timeout(PATIENCE, pool.get())
                        .await
                        .map_err(|_| failure("no connection in time"))?;
                    let connection = checked_out.map_err(|error| failure(&error.to_string()))?;
                    let replies =
                        timeout(PATIENCE, exchange(&$handle(&*connection), &commands)).await;
                    let replies = replies.unwrap_or_else(|_| Err(failure("no reply in time")));
                    if replies.is_err() {
                        // A demoted master still answers the pool's ping, so every connection goes.
                        drop(<$connection>::take(connection));
                        pool.retain(|_, _| false);
                    }
                    replies
                })
            }};
        }
        let task = match self {
            Self::Single(pool) => send!(pool, deadpool_redis::Connection, patient),
            Self::Sentinel(pool) => send!(pool, sentinel::Connection, patient),
            Self::Cluster(pool) => send!(pool, cluster::Connection, Clone::clone),
        };
        timeout(limit, task)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_else(|| Err(failure("no reply in time")))
    }
}

/// The client's own limit of half a second suits the pool's ping, and would fail a large write each time.
fn patient(connection: &MultiplexedConnection) -> MultiplexedConnection {
    let mut handle = connection.clone();
    handle.set_response_timeout(PATIENCE);
    handle
}

fn failure(cause: &str) -> RedisError {
    (ErrorKind::Io, "Redis is unavailable", cause.to_owned()).into()
}

/// The connection is multiplexed, so commands that are sent at once share their round trips.
async fn exchange(
    connection: &(impl ConnectionLike + Clone + Send),
    commands: &[Cmd],
) -> RedisResult<Vec<RedisResult<Value>>> {
    let send = |command| {
        let mut connection = connection.clone();
        async move { redis::Cmd::query_async::<Value>(command, &mut connection).await }
    };
    let replies = join_all(commands.iter().map(send)).await;
    let check = |reply| match reply {
        Err(error) if is_outage(&error) => Err(error),
        reply => Ok(reply),
    };
    replies.into_iter().map(check).collect()
}
