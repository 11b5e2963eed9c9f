//! A private Redis on loopback.

use std::{net::SocketAddr, ops::Deref, path::Path};

use deadpool_redis::redis::{
    self, AsyncConnectionConfig, FromRedisValue, aio::MultiplexedConnection,
};
use stockade::dev::{Process, RedisHome, TempFolder};
use tokio::net::TcpStream;

use super::{PATIENCE, Port, Proxy, Server, temp_folder};

/// A Redis or a Sentinel. It is a [`Server`].
pub struct Redis {
    server: Server,
    home: RedisHome,
    config: String,
    port: Port,
    folder: TempFolder,
}

impl Redis {
    /// Starts a server with extra lines of redis.conf, in which `{port}` stands for its port:
    /// `["port 0", "tls-port {port}", ..]` serves TLS, and `["sentinel monitor .."]` is a Sentinel.
    pub async fn start(settings: &[&str]) -> Self {
        let (folder, port) = (temp_folder(), Port::reserve());
        let home = RedisHome::open(folder.path()).expect("Redis is installed");
        let config = format!("bind 127.0.0.1\nport {{port}}\n{}", settings.join("\n"))
            .replace("{port}", &port.number().to_string());
        let server = Server::new(launch(&home, &config, port.address()).await);
        Self { server, home, config, port, folder }
    }

    /// Kills it if it is running, then starts it on the same port. It comes back empty, or as of
    /// the last `SAVE`.
    pub async fn restart(&self) {
        self.kill().await;
        self.server.replace(launch(&self.home, &self.config, self.address()).await);
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// The URL that reaches it through `proxy`.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        format!("redis://{}", proxy.address())
    }

    /// Its working folder, where `dump.rdb` goes.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A new connection, without a password or TLS.
    pub async fn connect(&self) -> MultiplexedConnection {
        let patient = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let client = redis::Client::open(self.url()).expect("a valid URL");
        let connection = client.get_multiplexed_async_connection_with_config(&patient).await;
        connection.expect("Redis takes a connection")
    }

    /// Runs one command that must succeed: `redis.query::<()>(&["FLUSHALL"])`.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let reply = redis::Cmd::new().arg(words).query_async(&mut self.connect().await).await;
        reply.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }
}

impl Deref for Redis {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

async fn launch(home: &RedisHome, config: &str, address: SocketAddr) -> Process {
    let process = home.start(config).expect("Redis starts");
    let listening = process.wait_until(|| async { TcpStream::connect(address).await.is_ok() });
    listening.await.expect("Redis listens");
    process
}
