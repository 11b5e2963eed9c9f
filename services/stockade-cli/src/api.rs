//! Calls the service: retries while an outcome is unknown, pages through lists, and words errors.

use std::{fmt, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use futures_util::{Stream, stream};
use stockade_api::v1::{
    self, ErrorReason, admin_service_client::AdminServiceClient,
    inventory_service_client::InventoryServiceClient,
    warehouse_service_client::WarehouseServiceClient,
};
use tokio::time::Instant;
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

use crate::{
    connection::{Connection, Transport},
    printable::printable,
};

pub type Inventory = InventoryServiceClient<Transport>;
pub type Warehouse = WarehouseServiceClient<Transport>;
pub type Admin = AdminServiceClient<Transport>;

/// The most entries that the service puts on a page.
pub const FULL_PAGE: i32 = 1000;

/// The services, over one connection.
pub struct Api {
    pub inventory: Service<Inventory>,
    pub warehouse: Service<Warehouse>,
    pub admin: Service<Admin>,
}

impl Api {
    pub async fn connect(connection: &Connection) -> anyhow::Result<Self> {
        let transport = connection.open().await?;
        let (timeout, advice) = (connection.timeout, connection.advice());
        Ok(Self {
            inventory: Service { client: Inventory::new(transport.clone()), timeout, advice },
            warehouse: Service { client: Warehouse::new(transport.clone()), timeout, advice },
            admin: Service { client: Admin::new(transport), timeout, advice },
        })
    }
}

pub struct Service<C> {
    client: C,
    timeout: Duration,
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
        let (mut give_up, mut was_unknown) = (None, false);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .with_jitter()
            .without_max_times();
        let attempt = || async {
            method(&mut self.client.clone(), request.clone()).await.map_err(CallError::from)
        };
        let answer = attempt
            .retry(backoff)
            .when(|error| {
                was_unknown |= error.outcome_unknown();
                error.may_pass()
                    && Instant::now() < *give_up.get_or_insert(Instant::now() + self.timeout)
            })
            .adjust(|error, delay| {
                delay.max(error.status.get_details_retry_info().and_then(|info| info.retry_delay))
            })
            .await;
        let advice = self.advice;
        answer.map(Response::into_inner).map_err(|error| CallError { advice, was_unknown, ..error })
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
    ListTransfersRequest => ListTransfersResponse.transfers: Transfer,
    ListInboundsRequest => ListInboundsResponse.inbounds: Inbound,
    ListWarehousesRequest => ListWarehousesResponse.warehouses: Warehouse,
    ListSyncEventsRequest => ListSyncEventsResponse.events: SyncEvent,
    ListRepairsRequest => ListRepairsResponse.repairs: Repair,
}

/// A call that the service refused or did not answer.
#[derive(Debug, thiserror::Error)]
pub struct CallError {
    status: Status,
    advice: &'static str,
    /// The outcome of some attempt was unknown.
    was_unknown: bool,
}

impl CallError {
    pub fn reason(&self) -> Option<ErrorReason> {
        ErrorReason::from_str_name(&format!(
            "ERROR_REASON_{}",
            self.status.get_details_error_info()?.reason
        ))
    }

    /// Whether a write may have been applied all the same. tonic reports a broken connection as `Unknown`.
    pub fn outcome_unknown(&self) -> bool {
        use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
        match self.status.code() {
            Unavailable | DeadlineExceeded | Cancelled | Internal | Unknown => true,
            // These come before the stored answer is looked for, so they settle no earlier attempt.
            Code::ResourceExhausted | Code::Unauthenticated | Code::PermissionDenied => {
                self.was_unknown
            }
            _ => false,
        }
    }

    /// Whether the same call may get another answer later.
    pub fn may_pass(&self) -> bool {
        self.outcome_unknown() || self.reason() == Some(ErrorReason::RateLimited)
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        Self { status, advice: "", was_unknown: false }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", printable(self.status.message()))?;
        if let Some(info) = self.status.get_details_error_info() {
            return write!(formatter, " ({})", printable(&info.reason));
        }
        // For a broken connection the message says little; the innermost cause says more.
        if let Some(cause) = anyhow::Chain::new(&self.status).skip(1).last() {
            write!(formatter, ": {}", printable(&cause.to_string()))?;
        }
        write!(formatter, " ({:?}){}", self.status.code(), self.advice)
    }
}
