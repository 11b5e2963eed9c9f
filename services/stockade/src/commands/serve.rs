//! `stockade serve` and `stockade migrate`.

use clap::Args;

use crate::{server, settings::Storage, store};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    settings: server::Settings,
    #[command(flatten)]
    storage: Storage,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        server::run(
            &self.storage,
            &self.settings,
            |_| tracing::info!("ready"),
            server::signalled()?,
        )
        .await
    }
}

#[derive(Args)]
pub struct Migrate {
    /// The PostgreSQL primary, as `postgres://USER:PASSWORD@HOST/DATABASE`
    #[arg(long, env = "STOCKADE_DATABASE_URL", hide_env_values = true)]
    database_url: String,
}

impl Migrate {
    pub async fn run(self) -> anyhow::Result<()> {
        store::migrate(&self.database_url).await?;
        println!("The database is up to date.");
        Ok(())
    }
}
