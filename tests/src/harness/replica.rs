//! One `stockade serve` process.

use std::{net::SocketAddr, ops::Deref, path::PathBuf, process::ExitStatus, sync::Arc};

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use stockade::dev::{Process, TempFolder};
use tokio::process::Command;
use tonic::transport::ClientTlsConfig;

use super::{
    Client, Metrics, Port, Ran, Server, http_get, programs::stockade_at, run, stockade, temp_folder,
};

/// Environment variables; a later one replaces an earlier one, and an empty value unsets it.
pub(super) type Env = Vec<(String, String)>;

/// How the harness's own clients get in.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub(super) token: Option<String>,
    pub(super) tls: Option<ClientTlsConfig>,
}

/// A handle on a replica, which keeps its ports across restarts. It is also its [`Client`].
#[derive(Clone)]
pub struct Replica(Arc<Inner>);

struct Inner {
    server: Server,
    client: Client,
    credentials: Credentials,
    launch: Launch,
}

struct Launch {
    name: String,
    program: PathBuf,
    env: Mutex<Env>,
    grpc: Port,
    http: Port,
    folder: TempFolder,
}

impl Launch {
    fn spawn(&self) -> Process {
        let mut command = stockade_at(&self.program);
        command
            .arg("serve")
            .env("STOCKADE_REPLICA_NAME", &self.name)
            .env("STOCKADE_LISTEN", self.grpc.address().to_string())
            .env("STOCKADE_HTTP_LISTEN", self.http.address().to_string());
        for (name, value) in &*self.env.lock() {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        let log = self.folder.path().join(format!("{}.log", self.name));
        Process::spawn(&self.name, command.as_std_mut(), &log, Signal::SIGKILL).expect("a replica")
    }

    fn endpoint(&self, credentials: &Credentials) -> String {
        let scheme = if credentials.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.grpc.address())
    }

    fn connect(&self, credentials: &Credentials) -> Client {
        Client::new(&self.endpoint(credentials), credentials.tls.clone())
            .with_token(credentials.token.as_deref())
    }
}

impl Replica {
    pub(super) fn spawn(
        name: String,
        program: PathBuf,
        env: Env,
        credentials: Credentials,
    ) -> Self {
        let (grpc, http) = (Port::reserve(), Port::reserve());
        let launch =
            Launch { name, program, env: Mutex::new(env), grpc, http, folder: temp_folder() };
        let (server, client) = (Server::new(launch.spawn()), launch.connect(&credentials));
        Self(Arc::new(Inner { server, client, credentials, launch }))
    }

    /// `replica-0`, `replica-1` and so on.
    pub fn name(&self) -> &str {
        &self.0.launch.name
    }

    pub fn address(&self) -> SocketAddr {
        self.0.launch.grpc.address()
    }

    pub fn http_address(&self) -> SocketAddr {
        self.0.launch.http.address()
    }

    /// `http://ADDRESS`, or `https://ADDRESS`.
    pub fn endpoint(&self) -> String {
        self.0.launch.endpoint(&self.0.credentials)
    }

    /// A client with a connection of its own.
    pub fn connect(&self) -> Client {
        self.0.launch.connect(&self.0.credentials)
    }

    /// Its process, for its id or another signal.
    pub fn server(&self) -> &Server {
        &self.0.server
    }

    /// SIGKILL.
    pub async fn kill(&self) {
        self.server().kill().await;
    }

    /// SIGTERM, and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.server().stop_with(Signal::SIGTERM).await
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.server().freeze();
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.server().thaw();
    }

    /// Changes a variable from the next start on. An empty value unsets it.
    pub fn set_env(&self, name: &str, value: &str) {
        self.0.launch.env.lock().push((name.into(), value.into()));
    }

    /// Kills it if it is running, starts it again, and waits until it is ready.
    pub async fn restart(&self) {
        self.respawn().await;
        self.ready().await;
    }

    /// [`restart`](Self::restart) without the wait, for when the primary is down.
    pub async fn respawn(&self) {
        self.kill().await;
        self.server().replace(self.0.launch.spawn());
    }

    /// Waits until `/readyz` is 200.
    pub async fn ready(&self) {
        let ready = self.server().process().wait_until(|| self.is_ready()).await;
        ready.unwrap_or_else(|error| panic!("{error}"));
    }

    pub async fn is_ready(&self) -> bool {
        matches!(http_get(self.http_address(), "/readyz").await, Ok((200, _)))
    }

    pub async fn metrics(&self) -> Metrics {
        let (status, text) = http_get(self.http_address(), "/metrics").await.expect("/metrics");
        assert_eq!(status, 200, "{text}");
        Metrics::parse(text)
    }

    /// See [`Metrics::sum`].
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.metrics().await.sum(name, labels)
    }

    /// Everything that it has logged, across restarts.
    pub fn log(&self) -> String {
        self.server().log()
    }

    /// A `stockade` command that is pointed at this replica.
    pub fn command(&self) -> Command {
        let mut command = stockade();
        command.env("STOCKADE_ENDPOINT", self.endpoint());
        command.envs(self.0.credentials.token.iter().map(|token| ("STOCKADE_TOKEN", token)));
        command
    }

    /// Runs `stockade ARGUMENTS` against this replica.
    pub async fn cli(&self, arguments: &[&str]) -> Ran {
        run(self.command().args(arguments)).await
    }
}

impl Deref for Replica {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0.client
    }
}
