//! Logs in at one address, with the protection that the URL asks for.

use std::{fmt::Write, io, net::SocketAddr};

use anyhow::{Context, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{
    ConnectOptions, Connection, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::{
    host::{Address, Host},
    parameters::Parameters,
    tls::{self, Protection, Tls},
    tunnel, verifier,
};

/// The parameters that sqlx handles as they are.
const PASSED_ON: [&str; 5] = ["user", "password", "dbname", "options", "statement-cache-capacity"];

/// What is the same for every host of a URL.
pub struct Login {
    /// [`PASSED_ON`], as the query of a URL, since sqlx takes `options` and reads a password file
    /// only when it parses one.
    query: String,
    application_name: String,
    tls: Tls,
}

impl Login {
    pub fn parse(parameters: &Parameters) -> anyhow::Result<Self> {
        let mut query = String::new();
        for name in PASSED_ON {
            if let Some(value) = parameters.get(name) {
                write!(query, "&{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))?;
            }
        }
        if let Some(capacity) = parameters.get("statement-cache-capacity") {
            capacity.parse::<usize>().context("statement-cache-capacity must be a number")?;
        }
        let application_name = (parameters.get("application_name"))
            .or(parameters.get("fallback_application_name"))
            .unwrap_or("stockade");
        Ok(Self { query, application_name: application_name.into(), tls: Tls::parse(parameters)? })
    }

    pub async fn open(&self, host: &Host, address: Address) -> anyhow::Result<PgConnection> {
        let Address::Tcp(address) = address else {
            // As in libpq, no `sslmode` applies to a Unix socket.
            let options = self.options("localhost", host.port)?.socket(&host.name);
            let options = options.ssl_mode(PgSslMode::Disable);
            return PgConnection::connect_with(&options).await.map_err(|error| explain(&error));
        };
        let (first, second) = self.tls.attempts(host.is_loopback(address));
        let error = match self.attempt(host, address, first).await? {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let Some(second) = second.filter(|_| may_depend_on_tls(&error)) else {
            return Err(explain(&error));
        };
        let again = self.attempt(host, address, second).await?;
        again.map_err(|again| match again.to_string() {
            same if same == error.to_string() => explain(&error),
            _ => anyhow!("{}; then {}", explain(&error), explain(&again)),
        })
    }

    /// The outer error is a fault in the settings, which must not lead to an attempt in plain text.
    async fn attempt(
        &self,
        host: &Host,
        address: SocketAddr,
        protection: Protection<'_>,
    ) -> anyhow::Result<sqlx::Result<PgConnection>> {
        let mut options = self.options(&host.name, host.port)?.hostaddr(address.ip());
        let identity = self.tls.identity.as_ref();
        let mode = match protection {
            Protection::RootFile(root_file) => {
                let config = verifier::client_config(root_file, identity).await?;
                return Ok(tunnel::connect(options, &host.name, address, config).await);
            }
            Protection::Plain => PgSslMode::Disable,
            Protection::Opportunistic => PgSslMode::Prefer,
            Protection::Unverified => PgSslMode::Require,
            Protection::SystemRoots => PgSslMode::VerifyFull,
        };
        if let Some(identity) = identity {
            options = options.ssl_client_cert(&identity.certificate).ssl_client_key(&identity.key);
        }
        // Left to itself, sqlx would take PGSSLROOTCERT=system for the name of a file.
        let options = options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new());
        Ok(PgConnection::connect_with(&options).await)
    }

    /// Made anew for each connection, since sqlx keeps the certificates that it first read with them.
    fn options(&self, host: &str, port: u16) -> anyhow::Result<PgConnectOptions> {
        let host = utf8_percent_encode(host, NON_ALPHANUMERIC);
        let url = format!("postgres://?host={host}&port={port}{}", self.query);
        // sqlx logs a malformed line of the password file, which may hold a password.
        let silent = tracing::subscriber::NoSubscriber::new();
        let options: PgConnectOptions = tracing::subscriber::with_default(silent, || url.parse())?;
        // PgBouncer refuses `extra_float_digits`, which has no effect on binary results.
        let options = options.extra_float_digits(None).application_name(&self.application_name);
        Ok(options.disable_statement_logging())
    }
}

/// Whether the handshake failed or `pg_hba.conf` turned the connection away.
fn may_depend_on_tls(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Tls(_) => true,
        sqlx::Error::Io(error) => handshake_error(error).is_some(),
        sqlx::Error::Database(error) => error.code().is_some_and(|code| code.starts_with("28")),
        _ => false,
    }
}

fn handshake_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn explain(error: &sqlx::Error) -> anyhow::Error {
    match error {
        sqlx::Error::Io(error) => match handshake_error(error) {
            Some(error) => anyhow!("{error}: {}", tls::remedy(error)),
            None => anyhow!("{error}"),
        },
        sqlx::Error::Tls(error) if error.to_string().contains("does not support TLS") => anyhow!(
            "the server does not support TLS: turn its ssl setting on, or on a network that you \
             trust add sslmode=disable to the URL"
        ),
        sqlx::Error::Database(error) => anyhow!("{}", error.message()),
        _ => anyhow!("{error}"),
    }
}
