//! What `serve` and `dev` can be told, but for where the data is.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::ensure;
use clap::{Args, builder::BoolishValueParser};

use crate::{
    grpc::stack::Limits,
    settings::{Tuning, duration, positive, positive_duration},
};

/// Everything about a replica but where its data is.
#[derive(Args, Clone)]
pub struct Settings {
    /// The address of the gRPC service
    #[arg(long, env = "STOCKADE_LISTEN", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,

    /// The address of /metrics, /livez and /readyz
    #[arg(long, env = "STOCKADE_HTTP_LISTEN", default_value = "127.0.0.1:9464")]
    pub http_listen: SocketAddr,

    /// What to log: a level, or a filter such as info,stockade=debug
    #[arg(long, env = "STOCKADE_LOG", default_value = "info")]
    pub log: String,

    #[command(flatten)]
    pub security: Security,

    #[command(flatten)]
    pub lifecycle: Lifecycle,

    #[command(flatten)]
    pub limits: Limits,

    #[command(flatten)]
    pub tuning: Tuning,
}

/// Every file here is read again when it changes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Security")]
pub struct Security {
    /// The file that `stockade token` writes; without it, anyone on loopback may do anything
    #[arg(long, env = "STOCKADE_TOKENS_FILE", value_name = "FILE")]
    pub tokens_file: Option<PathBuf>,

    /// The PEM certificate chain, which turns TLS on
    #[arg(long, env = "STOCKADE_TLS_CERT_FILE", value_name = "FILE", requires = "tls_key_file")]
    pub tls_cert_file: Option<PathBuf>,

    /// The PEM key of that certificate
    #[arg(long, env = "STOCKADE_TLS_KEY_FILE", value_name = "FILE", requires = "tls_cert_file")]
    pub tls_key_file: Option<PathBuf>,

    /// Require of every client a certificate from an authority in this PEM file
    #[arg(
        long,
        env = "STOCKADE_TLS_CLIENT_CA_FILE",
        value_name = "FILE",
        requires = "tls_cert_file"
    )]
    pub tls_client_ca_file: Option<PathBuf>,

    /// Allow plain text beyond loopback, because a mesh or proxy provides TLS
    #[arg(long, env = "STOCKADE_TLS_PROVIDED_BY_MESH", value_parser = BoolishValueParser::new())]
    pub tls_provided_by_mesh: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Connections and shutdown")]
pub struct Lifecycle {
    /// Open gRPC connections; more are closed at once
    #[arg(long, env = "STOCKADE_MAX_CONNECTIONS", default_value_t = 4096, value_parser = positive())]
    pub max_connections: usize,

    /// When a client is asked to connect afresh, give or take a tenth, so that new replicas get traffic
    #[arg(long, env = "STOCKADE_MAX_CONNECTION_AGE", default_value = "30m", value_parser = positive_duration)]
    pub max_connection_age: Duration,

    /// How long to go on serving after SIGTERM, unready, while load balancers take notice
    #[arg(long, env = "STOCKADE_DRAIN_DELAY", default_value = "0s", value_parser = duration)]
    pub drain_delay: Duration,

    /// How long after that to wait for calls in progress; the exit follows within 5 s
    #[arg(long, env = "STOCKADE_SHUTDOWN_TIMEOUT", default_value = "15s", value_parser = duration)]
    pub shutdown_timeout: Duration,
}

impl Settings {
    /// Refuses to let other machines in without tokens, or to have tokens cross a network in the clear.
    pub(super) fn check_exposure(&self) -> anyhow::Result<()> {
        let Self { listen, security, .. } = self;
        if listen.ip().to_canonical().is_loopback() {
            return Ok(());
        }
        ensure!(
            security.tokens_file.is_some(),
            "{listen} is beyond loopback, so the service needs authentication: make a token with \
             `stockade token create`, and set STOCKADE_TOKENS_FILE"
        );
        ensure!(
            security.tls_cert_file.is_some() || security.tls_provided_by_mesh,
            "{listen} is beyond loopback, so the service needs TLS: set STOCKADE_TLS_CERT_FILE and \
             STOCKADE_TLS_KEY_FILE, or STOCKADE_TLS_PROVIDED_BY_MESH=true if a mesh or proxy has it"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        settings: Settings,
    }

    #[test]
    fn beyond_loopback_takes_tokens_and_tls() {
        let tls = "--tls-cert-file c --tls-key-file k";
        for (listen, flags, expected) in [
            ("127.0.0.1:1", "", None),
            ("[::1]:1", "", None),
            ("[::ffff:127.0.0.1]:1", "", None),
            ("0.0.0.0:1", "", Some("needs authentication")),
            ("[::]:1", tls, Some("needs authentication")),
            ("192.0.2.1:1", "--tls-provided-by-mesh", Some("needs authentication")),
            ("0.0.0.0:1", "--tokens-file t", Some("needs TLS")),
            ("0.0.0.0:1", "--tokens-file t --tls-provided-by-mesh", None),
            ("0.0.0.0:1", &format!("--tokens-file t {tls}"), None),
        ] {
            let line = format!("serve --listen {listen} {flags}");
            let checked = Line::parse_from(line.split_whitespace()).settings.check_exposure();
            match expected {
                Some(expected) => assert!(checked.unwrap_err().to_string().contains(expected)),
                None => checked.unwrap(),
            }
        }
    }
}
