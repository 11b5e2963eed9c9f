//! Reaches the service: its address, TLS and the token.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};

use crate::duration::duration;

pub type Transport = InterceptedService<Channel, Bearer>;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The service's address; https:// turns TLS on
    #[arg(
        long,
        global = true,
        env = "STOCKADE_ENDPOINT",
        hide_env_values = true,
        value_name = "URL",
        default_value = "127.0.0.1:50051"
    )]
    endpoint: String,
    /// The bearer token. Prefer the variable: other users can see a flag
    #[arg(
        long,
        global = true,
        env = "STOCKADE_TOKEN",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    token: Option<String>,
    /// Trust this PEM file of certificate authorities in place of the system's
    #[arg(long, global = true, env = "STOCKADE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A PEM certificate, for a service that asks for one
    #[arg(long, global = true, env = "STOCKADE_CLIENT_CERT_FILE", value_name = "FILE")]
    client_cert_file: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, global = true, env = "STOCKADE_CLIENT_KEY_FILE", value_name = "FILE")]
    client_key_file: Option<PathBuf>,
    /// How long to wait for one answer, and how long to keep retrying a call
    #[arg(long, global = true, env = "STOCKADE_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub timeout: Duration,
}

impl Connection {
    /// Connects at once, so that a wrong address fails without a round of retries.
    pub async fn open(&self) -> anyhow::Result<Transport> {
        let bearer = Bearer::new(self.token.as_deref())?;
        let endpoint = self.endpoint()?;
        let channel = endpoint.connect().await.map_err(|error| {
            let (address, error) = (endpoint.uri(), anyhow!(error));
            anyhow!(
                "cannot reach {address}: {}. Is the service running, and STOCKADE_ENDPOINT right?",
                error.root_cause()
            )
        })?;
        Ok(InterceptedService::new(channel, bearer))
    }

    /// What may help when a call breaks off. Under TLS 1.3 a service that wants a certificate hangs
    /// up after the handshake, often without a word.
    pub fn advice(&self) -> &'static str {
        if self.scheme_and_address().0 == "https" && self.client_cert_file.is_none() {
            ". If the service asks for a client certificate, pass --client-cert-file"
        } else {
            ""
        }
    }

    fn has_certificates(&self) -> bool {
        self.ca_file.is_some() || self.client_cert_file.is_some() || self.client_key_file.is_some()
    }

    fn scheme_and_address(&self) -> (&str, &str) {
        let implied = if self.has_certificates() { "https" } else { "http" };
        self.endpoint.split_once("://").unwrap_or((implied, &self.endpoint))
    }

    fn endpoint(&self) -> anyhow::Result<Endpoint> {
        // No message repeats an address before it is known to hold no password.
        ensure!(
            !self.endpoint.contains(['@', '?', '#']),
            "the endpoint takes only a host and a port; a token goes in STOCKADE_TOKEN"
        );
        let (scheme, address) = self.scheme_and_address();
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|_| matches!(scheme, "http" | "https"))
            .context(
                "the endpoint must look like HOST:PORT, http://HOST:PORT or https://HOST:PORT",
            )?
            .connect_timeout(self.timeout)
            .timeout(self.timeout)
            // Without pings, every retry would go down the same dead connection.
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(10));
        if scheme == "https" {
            return endpoint.tls_config(self.tls()?).context("cannot use the certificates");
        }
        ensure!(
            !self.has_certificates(),
            "certificates are given, but the endpoint is http://; use https://"
        );
        Ok(endpoint)
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let read =
            |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let tls = ClientTlsConfig::new().timeout(self.timeout);
        let tls = match &self.ca_file {
            Some(path) => tls.ca_certificate(Certificate::from_pem(read(path)?)),
            None => tls.with_native_roots(),
        };
        match (&self.client_cert_file, &self.client_key_file) {
            (Some(cert), Some(key)) => {
                Ok(tls.identity(Identity::from_pem(read(cert)?, read(key)?)))
            }
            (None, None) => Ok(tls),
            _ => Err(anyhow!("--client-cert-file and --client-key-file go together")),
        }
    }
}

/// Adds the token to every call.
#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Bearer {
    fn new(token: Option<&str>) -> anyhow::Result<Self> {
        let Some(token) = token.map(str::trim).filter(|token| !token.is_empty()) else {
            return Ok(Self(None));
        };
        let mut header: AsciiMetadataValue = format!("Bearer {token}")
            .parse()
            .context("the token has a character that no token has")?;
        header.set_sensitive(true);
        Ok(Self(Some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
