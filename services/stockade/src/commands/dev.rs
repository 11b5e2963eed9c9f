//! `stockade dev`: a replica with its own PostgreSQL and Redis.

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    pin::pin,
};

use anyhow::{Context, ensure};
use clap::Args;
use tokio::sync::oneshot;

use crate::{
    dev::{Servers, demo},
    server,
    settings::{Redis, Storage},
    store,
};

const USUAL_HTTP_PORT: u16 = 9464;

#[derive(Args)]
pub struct Dev {
    /// Where the data is kept between runs
    #[arg(long, env = "STOCKADE_DATA_DIR", value_name = "DIR", default_value = ".stockade")]
    data_dir: PathBuf,

    /// Load sample stock for owner "demo" in warehouse "main", unless it is there
    #[arg(long, env = "STOCKADE_DEMO")]
    demo: bool,

    #[command(flatten)]
    settings: server::Settings,
}

impl Dev {
    pub async fn run(mut self) -> anyhow::Result<()> {
        let security = &self.settings.security;
        ensure!(
            !self.demo || security.tokens_file.is_none() && security.tls_cert_file.is_none(),
            "--demo loads its stock as a caller without a token or TLS: run it once without those, \
             and the stock stays"
        );
        let mut stop = pin!(server::signalled()?);
        let servers = tokio::select! {
            servers = Servers::start(&self.data_dir) => servers?,
            () = &mut stop => return Ok(()),
        };
        store::migrate(servers.database_url()).await?;
        let storage = Storage {
            database_url: servers.database_url().into(),
            standby_url: None,
            redis: Redis { redis_url: servers.redis_url().map(Into::into), ..Redis::default() },
        };

        // So that --listen and --data-dir are enough to run a second one. The log names the port.
        let http = &mut self.settings.http_listen;
        if http.port() == USUAL_HTTP_PORT && TcpListener::bind(*http).is_err() {
            http.set_port(0);
        }

        let (is_ready, ready) = oneshot::channel();
        let on_ready = move |address| _ = is_ready.send(address);
        let attend = async {
            if let Ok(address) = ready.await {
                self.welcome(address, &servers).await?;
            }
            std::future::pending().await
        };
        tokio::select! {
            ended = server::run(&storage, &self.settings, on_ready, stop) => ended,
            failed = attend => failed,
            error = servers.failure() => Err(error),
        }
    }

    async fn welcome(&self, address: SocketAddr, servers: &Servers) -> anyhow::Result<()> {
        let example = if self.demo {
            demo::load(address).await.context("cannot load the sample stock")?;
            demo::example_call(address)
        } else {
            format!("grpcurl -plaintext {address} list")
        };
        let redis = servers.redis_url().unwrap_or("not installed, so the only cache is in memory");
        println!(
            "Stockade is serving on {address}. Ctrl-C stops it.\n\n\
             Data:        {}\n\
             PostgreSQL:  {}\n\
             Redis:       {redis}\n\n\
             Try:\n  {example}",
            self.data_dir.display(),
            servers.database_url(),
        );
        Ok(())
    }
}
