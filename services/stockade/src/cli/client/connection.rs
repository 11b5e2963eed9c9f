//! Reaches the service: TLS, the token, retries of calls whose outcome is unknown, and paging.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use backon::{ExponentialBuilder, Retryable};
use clap::Args;
use futures_util::{Stream, stream};
use stockade_api::v1::{
    self, ErrorReason, admin_service_client::AdminServiceClient,
    inventory_service_client::InventoryServiceClient,
    warehouse_service_client::WarehouseServiceClient,
};
use tokio::time::Instant;
use tonic::{
    Code, Request, Response, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tonic_types::StatusExt;

use super::output::printable;
use crate::settings::duration;

pub type Inventory = InventoryServiceClient<InterceptedService<Channel, Bearer>>;
pub type Warehouse = WarehouseServiceClient<InterceptedService<Channel, Bearer>>;
pub type Admin = AdminServiceClient<InterceptedService<Channel, Bearer>>;

/// The most entries that the service puts on a page.
pub const FULL_PAGE: i32 = 1000;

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
    timeout: Duration,
}

impl Connection {
    /// Connects at once, so that a wrong address fails without a round of retries.
    pub async fn open(self) -> anyhow::Result<Api> {
        let bearer = Bearer::new(self.token.as_deref())?;
        let endpoint = self.endpoint()?;
        let channel = endpoint.connect().await.map_err(|error| {
            let (address, error) = (endpoint.uri(), anyhow!(error));
            anyhow!(
                "cannot reach {address}: {}. Is the service running, and STOCKADE_ENDPOINT right?",
                error.root_cause()
            )
        })?;
        let channel = InterceptedService::new(channel, bearer);
        let patience = self.timeout;
        // Under TLS 1.3 a service that wants a certificate hangs up after the handshake, often without a word.
        let is_anonymous =
            endpoint.uri().scheme_str() == Some("https") && self.client_cert_file.is_none();
        let advice = if is_anonymous {
            ". If the service asks for a client certificate, pass --client-cert-file"
        } else {
            ""
        };
        Ok(Api {
            inventory: Service { client: Inventory::new(channel.clone()), patience, advice },
            warehouse: Service { client: Warehouse::new(channel.clone()), patience, advice },
            admin: Service { client: Admin::new(channel), patience, advice },
        })
    }

    fn endpoint(&self) -> anyhow::Result<Endpoint> {
        // No message repeats an address before it is known to hold no password.
        ensure!(
            !self.endpoint.contains(['@', '?', '#']),
            "the endpoint takes only a host and a port; a token goes in STOCKADE_TOKEN"
        );
        let has_certificates = self.ca_file.is_some()
            || self.client_cert_file.is_some()
            || self.client_key_file.is_some();
        let scheme = if has_certificates { "https" } else { "http" };
        let (scheme, address) = self.endpoint.split_once("://").unwrap_or((scheme, &self.endpoint));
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
            !has_certificates,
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

/// The services, over one connection.
pub struct Api {
    pub inventory: Service<Inventory>,
    pub warehouse: Service<Warehouse>,
    pub admin: Service<Admin>,
}

pub struct Service<C> {
    client: C,
    patience: Duration,
    /// Follows the message of an error that did not come from the service.
    advice: &'static str,
}

impl<C: Clone> Service<C> {
    /// Calls `method`, repeating the very same request until the service gives a definite answer.
    pub async fn call<Q: Clone, A>(
        &self,
        method: impl AsyncFn(&mut C, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> Result<A, CallError> {
        let mut give_up = None;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .with_jitter()
            .without_max_times();
        let attempt = || async {
            method(&mut self.client.clone(), request.clone()).await.map_err(CallError::from)
        };
        attempt
            .retry(backoff)
            .when(|error| {
                error.may_pass()
                    && Instant::now() < *give_up.get_or_insert(Instant::now() + self.patience)
            })
            .adjust(|error, delay| {
                delay.max(error.0.get_details_retry_info().and_then(|info| info.retry_delay))
            })
            .await
            .map(Response::into_inner)
            .map_err(|error| CallError(error.0, self.advice))
    }

    /// Every page of a list, each fetched when it is asked for.
    pub fn pages<Q: Paged>(
        &self,
        method: impl AsyncFn(&mut C, Q) -> Result<Response<Q::Page>, Status> + Copy,
        request: Q,
    ) -> impl Stream<Item = Result<Vec<Q::Entry>, CallError>> + Unpin {
        Box::pin(stream::try_unfold(Some(request), move |request| async move {
            let Some(request) = request else { return Ok(None) };
            let (entries, token) = Q::open(self.call(method, request.clone()).await?);
            Ok(Some((entries, (!token.is_empty()).then(|| request.resume(token)))))
        }))
    }
}

/// A request for a list.
pub trait Paged: Clone {
    type Page;
    type Entry;
    /// The request for the page that `token` names.
    fn resume(self, token: String) -> Self;
    /// A page's entries, and the next page's token.
    fn open(page: Self::Page) -> (Vec<Self::Entry>, String);
}

macro_rules! paged {
    ($($request:ident => $page:ident.$entries:ident: $entry:ident,)*) => {$(
        impl Paged for v1::$request {
            type Page = v1::$page;
            type Entry = v1::$entry;
            fn resume(self, page_token: String) -> Self {
                Self { page_token, ..self }
            }
            fn open(page: Self::Page) -> (Vec<Self::Entry>, String) {
                (page.$entries, page.next_page_token)
            }
        }
    )*};
}

paged! {
    ListStockRequest => ListStockResponse.stocks: Stock,
    ListReservationsRequest => ListReservationsResponse.reservations: Reservation,
    ListChangesRequest => ListChangesResponse.changes: Change,
    ListLocksRequest => ListLocksResponse.locks: Lock,
    ListSyncEventsRequest => ListSyncEventsResponse.events: SyncEvent,
    ListRepairsRequest => ListRepairsResponse.repairs: Repair,
}

/// A call that the service refused or did not answer.
#[derive(Debug, thiserror::Error)]
pub struct CallError(Status, &'static str);

impl CallError {
    pub fn reason(&self) -> Option<ErrorReason> {
        ErrorReason::from_str_name(&format!(
            "ERROR_REASON_{}",
            self.0.get_details_error_info()?.reason
        ))
    }

    /// Whether a write may have been applied all the same. tonic reports a broken connection as `Unknown`.
    pub fn outcome_unknown(&self) -> bool {
        use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
        matches!(self.0.code(), Unavailable | DeadlineExceeded | Cancelled | Internal | Unknown)
    }

    /// Whether the same call may get another answer later.
    pub fn may_pass(&self) -> bool {
        self.outcome_unknown() || self.reason() == Some(ErrorReason::RateLimited)
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        Self(status, "")
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", printable(self.0.message()))?;
        if let Some(info) = self.0.get_details_error_info() {
            return write!(formatter, " ({})", printable(&info.reason));
        }
        // For a broken connection the message says little; the innermost cause says more.
        if let Some(cause) = anyhow::Chain::new(&self.0).skip(1).last() {
            write!(formatter, ": {}", printable(&cause.to_string()))?;
        }
        write!(formatter, " ({:?}){}", self.0.code(), self.1)
    }
}
