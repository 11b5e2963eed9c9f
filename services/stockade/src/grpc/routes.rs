//! Every RPC: its path, who may call it, what kind of work it is, and its handler.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use stockade_api::v1 as pb;

use super::{
    admin, availability,
    call::Call,
    display, gets, lists, picks,
    reply::{Frames, Reply},
    trace_batch, watch,
    write::write,
};
use crate::{
    access::Role::{self, Admin, Orders, Picking, Reader, Warehouse},
    wire::{Result, decode, decode_write},
};

/// Each class has its own capacity, so that a flood of one cannot starve another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Write,
    /// From the caches.
    Display,
    /// From the primary.
    Read,
    /// An operator's, which may take minutes.
    Admin,
    Stream,
}

#[derive(Clone, Copy)]
pub(super) enum Handler {
    Unary(for<'a> fn(&'a Call, Bytes) -> BoxFuture<'a, Result<Bytes>>),
    Stream(for<'a> fn(&'a Call, Bytes) -> BoxFuture<'a, Result<Frames>>),
}

pub struct Route {
    pub path: &'static str,
    pub method: &'static str,
    pub class: Class,
    /// A caller needs one of these.
    pub roles: &'static [Role],
    pub(super) handler: Handler,
}

macro_rules! routes {
    (@handler Stream $handler:expr) => {
        Handler::Stream(|call, bytes| Box::pin(async move { $handler(call, decode(&bytes)?).await }))
    };
    (@handler Write $handler:expr) => { routes!(@unary decode_write $handler) };
    (@handler $class:ident $handler:expr) => { routes!(@unary decode $handler) };
    (@unary $decode:ident $handler:expr) => {
        Handler::Unary(|call, bytes| Box::pin(async move { $handler(call, $decode(&bytes)?).await.map(Reply::into_bytes) }))
    };
    ($($service:ident { $($method:ident: $class:ident, $roles:expr, $handler:expr;)* })*) => {
        &[$($(Route {
            path: concat!("/inventory.v1.", stringify!($service), "/", stringify!($method)),
            method: stringify!($method),
            class: Class::$class,
            roles: $roles,
            handler: routes!(@handler $class $handler),
        },)*)*]
    };
}

/// Every role may read. No role implies another: an admin who corrects stock needs `warehouse` too.
const ANY: &[Role] = &[Reader, Orders, Picking, Warehouse, Admin];

pub static ROUTES: &[Route] = routes! {
    InventoryService {
        AuthorizeReservation: Write, &[Orders], write::<pb::AuthorizeReservationRequest>;
        CommitReservation: Write, &[Orders, Picking], write::<pb::CommitReservationRequest>;
        ReleaseReservation: Write, &[Orders], write::<pb::ReleaseReservationRequest>;
        ReverseCommit: Write, &[Orders, Picking, Warehouse], write::<pb::ReverseCommitRequest>;
        ConfirmReservation: Write, &[Orders], write::<pb::ConfirmReservationRequest>;
        ExtendReservation: Write, &[Orders], write::<pb::ExtendReservationRequest>;
        AmendReservation: Write, &[Orders], write::<pb::AmendReservationRequest>;
        ReportShortPick: Write, &[Picking], write::<pb::ReportShortPickRequest>;
        DisplayStock: Display, ANY, display::stock;
        BatchDisplayStock: Display, ANY, display::batch;
        DisplayAvailability: Display, ANY, availability::display;
        GetStock: Read, ANY, gets::stock;
        ListStock: Read, ANY, lists::stock;
        GetReservation: Read, ANY, gets::reservation;
        ListReservations: Read, ANY, lists::reservations;
        ListPicks: Read, ANY, picks::list;
        ListChanges: Read, ANY, lists::changes;
        WatchChanges: Stream, ANY, watch::changes;
    }
    WarehouseService {
        ReceiveStock: Write, &[Warehouse], write::<pb::ReceiveStockRequest>;
        AdjustStock: Write, &[Warehouse], write::<pb::AdjustStockRequest>;
        CountStock: Write, &[Warehouse], write::<pb::CountStockRequest>;
        MoveStock: Write, &[Warehouse, Picking], write::<pb::MoveStockRequest>;
        LockStock: Write, &[Warehouse], write::<pb::LockStockRequest>;
        UnlockStock: Write, &[Warehouse], write::<pb::UnlockStockRequest>;
        ListLocks: Read, ANY, lists::locks;
        DispatchTransfer: Write, &[Warehouse], write::<pb::DispatchTransferRequest>;
        ReceiveTransfer: Write, &[Warehouse], write::<pb::ReceiveTransferRequest>;
        CancelTransfer: Write, &[Warehouse], write::<pb::CancelTransferRequest>;
        GetTransfer: Read, ANY, gets::transfer;
        ListTransfers: Read, ANY, lists::transfers;
        SetSafetyStock: Write, &[Warehouse], write::<pb::SetSafetyStockRequest>;
        SetBackorderLimit: Write, &[Warehouse], write::<pb::SetBackorderLimitRequest>;
        PutInbound: Write, &[Warehouse], write::<pb::PutInboundRequest>;
        CloseInbound: Write, &[Warehouse], write::<pb::CloseInboundRequest>;
        GetInbound: Read, ANY, gets::inbound;
        ListInbounds: Read, ANY, lists::inbounds;
        PutWarehouse: Write, &[Warehouse, Admin], write::<pb::PutWarehouseRequest>;
        GetWarehouse: Read, ANY, gets::warehouse;
        DisplayWarehouse: Display, ANY, display::warehouse;
        ListWarehouses: Read, ANY, lists::warehouses;
        UpdateBatch: Write, &[Warehouse], write::<pb::UpdateBatchRequest>;
        RecallBatch: Write, &[Warehouse], write::<pb::RecallBatchRequest>;
        LiftRecall: Write, &[Warehouse], write::<pb::LiftRecallRequest>;
        TraceBatch: Read, ANY, trace_batch::trace;
    }
    CatalogService {
        PutProduct: Write, &[Warehouse, Admin], write::<pb::PutProductRequest>;
        DeleteProduct: Write, &[Warehouse, Admin], write::<pb::DeleteProductRequest>;
        GetProduct: Read, ANY, gets::product;
        DisplayProduct: Display, ANY, display::product;
    }
    AdminService {
        ExplainStock: Admin, &[Admin], admin::explain_stock;
        ListSyncEvents: Admin, &[Admin], admin::list_sync_events;
        RetrySyncEvents: Admin, &[Admin], admin::retry_sync_events;
        RepairCache: Admin, &[Admin], admin::repair_cache;
        WarmCache: Admin, &[Admin], admin::warm_cache;
        ListRepairs: Admin, &[Admin], admin::list_repairs;
        SetCacheControls: Admin, &[Admin], admin::set_cache_controls;
        VerifyLedger: Admin, &[Admin], admin::verify_ledger;
    }
};
