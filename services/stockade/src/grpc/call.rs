//! What a handler knows of its call, and the checks of access that go with parsing its ids.

use std::sync::Arc;

use http::HeaderName;
use opentelemetry::trace::TraceContextExt;
use stockade_api::BACKGROUND_PRIORITY;
use stockade_core::{Key, Label, OwnerId, WarehouseId};
use tracing::{Span, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::Route;
use crate::{
    access::Caller,
    app::App,
    store::lists::ItemFilter,
    telemetry::{remote_context, traceparent},
    wire::{Result, field},
};

static PRIORITY: HeaderName = HeaderName::from_static(BACKGROUND_PRIORITY.0);
static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");

pub struct Call {
    pub app: Arc<App>,
    pub caller: Arc<Caller>,
    /// Disabled unless the call is traced.
    pub span: Span,
    /// The caller's trace context, for a call that is not traced here.
    pub remote: Label,
    /// The bytes of the request.
    pub size: usize,
    /// Whether the caller has asked that this wait behind others.
    pub is_background: bool,
}

impl Call {
    pub fn new(
        app: Arc<App>,
        caller: Arc<Caller>,
        route: &Route,
        headers: &http::HeaderMap,
    ) -> Self {
        let header = |name: &HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        let parent = header(&TRACEPARENT).map(|parent| remote_context(parent, header(&TRACESTATE)));
        let remote = parent
            .as_ref()
            .map(|parent| traceparent(parent.span().span_context()))
            .unwrap_or_default();
        let mut span = Span::none();
        if app.sampling.takes(parent.as_ref(), route.path) {
            let name = route.path.trim_start_matches('/');
            span = tracing::info_span!(
                parent: None,
                "call",
                otel.name = name,
                otel.kind = "server",
                otel.status_description = Empty,
                rpc.system = "grpc",
                rpc.service = name.split('/').next(),
                rpc.method = route.method,
                rpc.grpc.status_code = Empty,
                caller = caller.name.as_str(),
                request_id = Empty,
                biz_no = Empty,
                event_id = Empty,
                event_ids = Empty,
                data_version = Empty,
                replayed = Empty,
                owner_id = Empty,
                warehouse_id = Empty,
                sku_id = Empty,
                source = Empty,
                cache_version = Empty,
                fallback_reason = Empty,
                stale = Empty,
            );
            let _ = parent.map(|parent| span.set_parent(parent));
        }
        let is_background = header(&PRIORITY) == Some(BACKGROUND_PRIORITY.1);
        Self { app, caller, span, remote, size: 0, is_background }
    }

    /// The trace context to store with a change.
    pub fn traceparent(&self) -> Label {
        if self.span.is_disabled() {
            self.remote.clone()
        } else {
            traceparent(self.span.context().span().span_context())
        }
    }

    pub fn owner(&self, id: &str) -> Result<OwnerId> {
        let owner = field("owner_id").parse(id)?;
        self.caller.check_owner(&owner).map(|()| owner)
    }

    pub fn warehouse(&self, id: &str) -> Result<WarehouseId> {
        let warehouse = field("warehouse_id").parse(id)?;
        self.caller.check_warehouse(&warehouse).map(|()| warehouse)
    }

    pub fn item(&self, owner: &str, warehouse: &str, sku: &str) -> Result<Key> {
        Ok(Key::published(
            self.owner(owner)?,
            self.warehouse(warehouse)?,
            field("sku_id").parse(sku)?,
        ))
    }

    pub fn product(&self, owner: &str, sku: &str) -> Result<Key> {
        Ok(Key::product(&self.owner(owner)?, &field("sku_id").parse(sku)?))
    }

    /// Selects the items that the caller may see, narrowed by the ids that are given.
    pub fn filter(
        &self,
        owner: Option<&String>,
        warehouse: Option<&String>,
        sku: Option<&String>,
    ) -> Result<ItemFilter> {
        Ok(ItemFilter {
            owners: self.caller.owners.clone(),
            warehouses: self.caller.warehouses.clone(),
            owner_id: owner.map(|id| self.owner(id)).transpose()?,
            warehouse_id: warehouse.map(|id| self.warehouse(id)).transpose()?,
            sku_id: field("sku_id").optional(sku)?,
            ..ItemFilter::default()
        })
    }
}
