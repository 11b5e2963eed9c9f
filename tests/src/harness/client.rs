//! A client of all four services, and reading its answers.

use std::fmt::Debug;

use stockade_api::v1::{
    self, admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
    inventory_service_client::InventoryServiceClient,
    warehouse_service_client::WarehouseServiceClient,
};
use tonic::{
    Request, Status, Streaming,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};
use tonic_types::StatusExt;

use super::{PATIENCE, display, get_stock};

/// What the typed clients run on: a channel that adds the token, if there is one.
pub type Transport = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

/// Calls one replica. Clones share a connection, which is made on first use and after a restart.
#[derive(Clone)]
pub struct Client {
    channel: Channel,
    bearer: Bearer,
}

impl Client {
    /// `endpoint` is `http://ADDRESS`, or `https://ADDRESS` with `tls`.
    pub fn new(endpoint: &str, tls: Option<ClientTlsConfig>) -> Self {
        let mut endpoint = Endpoint::from_shared(endpoint.to_owned()).expect("a valid endpoint");
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls).expect("valid TLS settings");
        }
        Self { channel: endpoint.timeout(PATIENCE).connect_lazy(), bearer: Bearer(None) }
    }

    /// The same connection, with another token or none.
    #[must_use]
    pub fn with_token(&self, token: Option<&str>) -> Self {
        let value = token.map(|token| format!("Bearer {token}").parse().expect("an ASCII token"));
        Self { channel: self.channel.clone(), bearer: Bearer(value) }
    }

    pub fn transport(&self) -> Transport {
        InterceptedService::new(self.channel.clone(), self.bearer.clone())
    }

    pub fn inventory(&self) -> InventoryServiceClient<Transport> {
        InventoryServiceClient::new(self.transport())
    }

    pub fn warehouse(&self) -> WarehouseServiceClient<Transport> {
        WarehouseServiceClient::new(self.transport())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Transport> {
        CatalogServiceClient::new(self.transport())
    }

    pub fn admin(&self) -> AdminServiceClient<Transport> {
        AdminServiceClient::new(self.transport())
    }

    /// Makes the call that `request` belongs to. The future borrows nothing, so it can be spawned.
    pub fn send<C: Call>(
        &self,
        request: C,
    ) -> impl Future<Output = Result<C::Response, Status>> + Send + use<C> {
        C::call(self.clone(), Request::new(request))
    }

    /// `(on_hand, reserved, available)` from the primary.
    pub async fn stock(&self, sku: &str) -> (i64, i64, i64) {
        totals(&self.send(get_stock(sku)).await.expect("GetStock").stock.expect("a stock"))
    }

    /// `(on_hand, reserved, available)` from the caches; zeros if the item is not found.
    pub async fn displayed(&self, sku: &str) -> (i64, i64, i64) {
        let shown = self.send(display(sku)).await.expect("DisplayStock");
        shown.stock.as_ref().map_or((0, 0, 0), totals)
    }

    /// Verifies the whole ledger, and returns the faults.
    pub async fn discrepancies(&self) -> Result<Vec<v1::Discrepancy>, Status> {
        let (mut request, mut found) = (v1::VerifyLedgerRequest::default(), Vec::new());
        loop {
            let page = self.send(request.clone()).await?;
            found.extend(page.discrepancies);
            if page.next_page_token.is_empty() {
                return Ok(found);
            }
            request.page_token = page.next_page_token;
        }
    }
}

/// `(on_hand, reserved, available)` of a stock in whole numbers.
pub fn totals(stock: &v1::Stock) -> (i64, i64, i64) {
    let whole = |text: &str| text.parse().unwrap_or_else(|_| panic!("{text:?} is not whole"));
    (whole(&stock.on_hand), whole(&stock.reserved), whole(&stock.available))
}

/// The `ErrorInfo` reason, such as `INSUFFICIENT_STOCK`; empty if Stockade did not send the status.
pub fn reason(status: &Status) -> String {
    status.get_details_error_info().map_or_default(|info| info.reason)
}

/// The reason of a call that must have been refused by Stockade.
#[track_caller]
pub fn refusal<T: Debug>(result: Result<T, Status>) -> String {
    let status = result.expect_err("the call should be refused");
    let reason = reason(&status);
    assert!(!reason.is_empty(), "no ErrorInfo in {status:?}");
    reason
}

/// A request message, which determines its RPC.
pub trait Call: Sized + Send + 'static {
    type Response;

    /// Takes a whole `Request`, for calls with a deadline or metadata.
    fn call(
        client: Client,
        request: Request<Self>,
    ) -> impl Future<Output = Result<Self::Response, Status>> + Send + 'static;
}

macro_rules! calls {
    ($($service:ident.$method:ident($request:ident) -> $response:ty;)*) => {$(
        impl Call for v1::$request {
            type Response = $response;

            async fn call(client: Client, request: Request<Self>) -> Result<$response, Status> {
                Ok(client.$service().$method(request).await?.into_inner())
            }
        }
    )*};
}

calls! {
    inventory.authorize_reservation(AuthorizeReservationRequest) -> v1::AuthorizeReservationResponse;
    inventory.commit_reservation(CommitReservationRequest) -> v1::CommitReservationResponse;
    inventory.release_reservation(ReleaseReservationRequest) -> v1::ReleaseReservationResponse;
    inventory.confirm_reservation(ConfirmReservationRequest) -> v1::ConfirmReservationResponse;
    inventory.extend_reservation(ExtendReservationRequest) -> v1::ExtendReservationResponse;
    inventory.amend_reservation(AmendReservationRequest) -> v1::AmendReservationResponse;
    inventory.report_short_pick(ReportShortPickRequest) -> v1::ReportShortPickResponse;
    inventory.display_stock(DisplayStockRequest) -> v1::DisplayStockResponse;
    inventory.batch_display_stock(BatchDisplayStockRequest) -> v1::BatchDisplayStockResponse;
    inventory.get_stock(GetStockRequest) -> v1::GetStockResponse;
    inventory.list_stock(ListStockRequest) -> v1::ListStockResponse;
    inventory.get_reservation(GetReservationRequest) -> v1::GetReservationResponse;
    inventory.list_reservations(ListReservationsRequest) -> v1::ListReservationsResponse;
    inventory.list_changes(ListChangesRequest) -> v1::ListChangesResponse;
    inventory.watch_changes(WatchChangesRequest) -> Streaming<v1::WatchChangesResponse>;
    warehouse.receive_stock(ReceiveStockRequest) -> v1::ReceiveStockResponse;
    warehouse.adjust_stock(AdjustStockRequest) -> v1::AdjustStockResponse;
    warehouse.count_stock(CountStockRequest) -> v1::CountStockResponse;
    warehouse.move_stock(MoveStockRequest) -> v1::MoveStockResponse;
    warehouse.lock_stock(LockStockRequest) -> v1::LockStockResponse;
    warehouse.unlock_stock(UnlockStockRequest) -> v1::UnlockStockResponse;
    warehouse.list_locks(ListLocksRequest) -> v1::ListLocksResponse;
    warehouse.dispatch_transfer(DispatchTransferRequest) -> v1::DispatchTransferResponse;
    warehouse.receive_transfer(ReceiveTransferRequest) -> v1::ReceiveTransferResponse;
    warehouse.get_transfer(GetTransferRequest) -> v1::GetTransferResponse;
    warehouse.set_safety_stock(SetSafetyStockRequest) -> v1::SetSafetyStockResponse;
    inventory.list_picks(ListPicksRequest) -> v1::ListPicksResponse;
    warehouse.cancel_transfer(CancelTransferRequest) -> v1::CancelTransferResponse;
    warehouse.list_transfers(ListTransfersRequest) -> v1::ListTransfersResponse;
    warehouse.put_warehouse(PutWarehouseRequest) -> v1::PutWarehouseResponse;
    warehouse.get_warehouse(GetWarehouseRequest) -> v1::GetWarehouseResponse;
    warehouse.display_warehouse(DisplayWarehouseRequest) -> v1::DisplayWarehouseResponse;
    warehouse.list_warehouses(ListWarehousesRequest) -> v1::ListWarehousesResponse;
    warehouse.update_batch(UpdateBatchRequest) -> v1::UpdateBatchResponse;
    warehouse.recall_batch(RecallBatchRequest) -> v1::RecallBatchResponse;
    warehouse.lift_recall(LiftRecallRequest) -> v1::LiftRecallResponse;
    warehouse.trace_batch(TraceBatchRequest) -> v1::TraceBatchResponse;
    inventory.reverse_commit(ReverseCommitRequest) -> v1::ReverseCommitResponse;
    inventory.display_availability(DisplayAvailabilityRequest) -> v1::DisplayAvailabilityResponse;
    warehouse.set_backorder_limit(SetBackorderLimitRequest) -> v1::SetBackorderLimitResponse;
    warehouse.put_inbound(PutInboundRequest) -> v1::PutInboundResponse;
    warehouse.close_inbound(CloseInboundRequest) -> v1::CloseInboundResponse;
    warehouse.get_inbound(GetInboundRequest) -> v1::GetInboundResponse;
    warehouse.list_inbounds(ListInboundsRequest) -> v1::ListInboundsResponse;
    catalog.put_product(PutProductRequest) -> v1::PutProductResponse;
    catalog.delete_product(DeleteProductRequest) -> v1::DeleteProductResponse;
    catalog.get_product(GetProductRequest) -> v1::GetProductResponse;
    catalog.display_product(DisplayProductRequest) -> v1::DisplayProductResponse;
    admin.explain_stock(ExplainStockRequest) -> v1::ExplainStockResponse;
    admin.list_sync_events(ListSyncEventsRequest) -> v1::ListSyncEventsResponse;
    admin.retry_sync_events(RetrySyncEventsRequest) -> v1::RetrySyncEventsResponse;
    admin.repair_cache(RepairCacheRequest) -> v1::RepairCacheResponse;
    admin.warm_cache(WarmCacheRequest) -> v1::WarmCacheResponse;
    admin.list_repairs(ListRepairsRequest) -> v1::ListRepairsResponse;
    admin.set_cache_controls(SetCacheControlsRequest) -> v1::SetCacheControlsResponse;
    admin.verify_ledger(VerifyLedgerRequest) -> v1::VerifyLedgerResponse;
}
