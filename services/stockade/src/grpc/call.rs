//! What a handler knows of its call, and the checks of access that go with parsing its ids.

use std::sync::Arc;

use opentelemetry::trace::TraceContextExt;
use stockade_core::{Grant, Key, Label, OwnerId, WarehouseId};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{
    access::Caller,
    app::App,
    store::{Connection, ItemFilter},
    telemetry::traceparent,
    wire::{Result, field},
};

pub struct Call {
    pub app: Arc<App>,
    pub caller: Arc<Caller>,
    /// Disabled unless the call is traced.
    pub span: Span,
    /// The caller's trace context, for a call that is not traced here.
    pub remote: Label,
    /// The bytes of the request, decompressed.
    pub size: usize,
    /// Whether the caller has asked that this wait behind others.
    pub is_background: bool,
}

impl Call {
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

    /// The one that is named, or else all that the caller may see.
    pub fn warehouses(&self, named: Option<&String>) -> Result<Grant<WarehouseId>> {
        Ok(match named {
            Some(id) => Grant::Only(Arc::new([self.warehouse(id)?].into())),
            None => self.caller.warehouses.clone(),
        })
    }

    pub fn item(&self, owner: &str, warehouse: &str, sku: &str) -> Result<Key> {
        Ok(Key::item(
            &self.owner(owner)?,
            &self.warehouse(warehouse)?,
            &field("sku_id").parse(sku)?,
        ))
    }

    pub fn product(&self, owner: &str, sku: &str) -> Result<Key> {
        Ok(Key::product(&self.owner(owner)?, &field("sku_id").parse(sku)?))
    }

    pub fn warehouse_key(&self, owner: &str, warehouse: &str) -> Result<Key> {
        Ok(Key::warehouse(&self.owner(owner)?, &self.warehouse(warehouse)?))
    }

    /// A connection for a list.
    pub async fn primary(&self) -> Result<Connection<'_>> {
        Ok(self.app.context.store.reads.get().await?)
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
