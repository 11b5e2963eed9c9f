//! Every RPC, tried with no token, with each role, and with tokens for other owners and warehouses.

use std::collections::BTreeSet;

use futures_util::{FutureExt, future::BoxFuture};
use prost::Message;
use prost_types::{Duration, FileDescriptorSet, MethodDescriptorProto};
use stockade_api::v1::*;
use stockade_tests::harness::*;
use tonic::Code;

use super::{EVERY_ROLE, EVERYWHERE, Tokens};
use crate::stock::calls::{
    With, availability, backorder_limit, close_inbound, from_now, get_inbound, lift_recall,
    message, put_inbound, recall_batch, take_back, trace_batch, update_batch, write_request,
};

const ROLES: [&str; 5] = ["reader", "orders", "picking", "warehouse", "admin"];
const ANY: &[&str] = &ROLES;

/// Which grants the row's request needs, beside a role.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Needs {
    Owner,
    Warehouse,
    EveryWarehouse,
    Everything,
}

/// A call's error, if it ends in one.
type Refusal = BoxFuture<'static, Option<tonic::Status>>;

struct Row {
    method: &'static str,
    roles: &'static [&'static str],
    needs: Needs,
    send: Box<dyn Fn(&Client) -> Refusal>,
}

fn row<C: Call + Clone + prost::Name>(
    roles: &'static [&'static str],
    needs: Needs,
    request: C,
) -> Row {
    let send =
        Box::new(move |client: &Client| client.send(request.clone()).map(Result::err).boxed());
    Row { method: C::NAME.trim_end_matches("Request"), roles, needs, send }
}

macro_rules! on_floor {
    ($name:ident { $($field:ident: $value:expr),* }) => {
        write_request!($name { warehouse_id: WAREHOUSE $(, $field: $value)* })
    };
}

macro_rules! in_warehouse {
    ($name:ident { $($field:ident: $value:expr),* }) => {
        message!($name {
            owner_id: OWNER.to_owned(), warehouse_id: WAREHOUSE.to_owned() $(, $field: $value)*
        })
    };
}

/// Valid requests, all about the harness's owner and warehouse.
#[rustfmt::skip]
fn table() -> Vec<Row> {
    use Needs::{Everything, EveryWarehouse, Owner, Warehouse};
    let (owner, ttl) = (|| OWNER.to_owned(), Duration { seconds: 600, nanos: 0 });
    let filter = || in_warehouse!(ItemFilter {});
    vec![
        row(&["orders"], Warehouse, reserve("new", &[("X", 1)])),
        row(&["orders", "picking"], Warehouse, commit("order")),
        row(&["orders"], Warehouse, release("order")),
        row(&["orders"], Warehouse, write_request!(ConfirmReservationRequest { reservation_id: "order" })),
        row(&["orders"], Warehouse, write_request!(ExtendReservationRequest { reservation_id: "order", ttl: ttl })),
        row(&["orders"], Warehouse, write_request!(AmendReservationRequest { reservation_id: "order", lines: [RequestedLine { line_id: Some("1".into()), ..requested_line("X", 2) }] })),
        row(&["picking"], Warehouse, write_request!(ReportShortPickRequest { reservation_id: "order", line_id: "1" })),
        row(&["orders", "picking", "warehouse"], Warehouse, take_back("order", "", 1)),
        row(ANY, Warehouse, display("X")),
        row(ANY, Warehouse, availability(&["X"]).with(|r| r.warehouse_ids = vec![WAREHOUSE.into()])),
        row(ANY, Warehouse, in_warehouse!(BatchDisplayStockRequest { items: [message!(DisplayItem { sku_id: "X" })] })),
        row(ANY, Warehouse, get_stock("X")),
        row(ANY, Warehouse, in_warehouse!(ListStockRequest {})),
        row(ANY, Warehouse, message!(GetReservationRequest { owner_id: OWNER, reservation_id: "order" })),
        row(ANY, Warehouse, in_warehouse!(ListReservationsRequest {})),
        row(ANY, Warehouse, in_warehouse!(ListPicksRequest { biz_no: "wave" })),
        row(ANY, Warehouse, in_warehouse!(ListChangesRequest { sku_id: "X" })),
        row(ANY, Warehouse, in_warehouse!(WatchChangesRequest {})),

        row(&["warehouse"], Warehouse, receive("X", 1)),
        row(&["warehouse"], Warehouse, on_floor!(AdjustStockRequest { reason: "found", lines: [message!(AdjustLine { sku_id: "X", delta: "1" })] })),
        row(&["warehouse"], Warehouse, on_floor!(CountStockRequest { lines: [message!(CountLine { sku_id: "Y", counted_quantity: "1", expected_on_hand: "0" })] })),
        row(&["warehouse", "picking"], Warehouse, on_floor!(MoveStockRequest { lines: [message!(MoveLine { sku_id: "X", to_location_id: "B", quantity: "1" })] })),
        row(&["warehouse"], Warehouse, on_floor!(LockStockRequest { lock_id: "lock", reason: "wet", sku_id: "X", quantity: "1" })),
        row(&["warehouse"], Warehouse, on_floor!(UnlockStockRequest { lock_id: "lock", all: true })),
        row(ANY, Warehouse, in_warehouse!(ListLocksRequest {})),
        row(&["warehouse"], EveryWarehouse, on_floor!(DispatchTransferRequest { transfer_id: "van", to_warehouse_id: "north", lines: [message!(DispatchLine { sku_id: "X", quantity: "1" })] })),
        row(&["warehouse"], Warehouse, on_floor!(ReceiveTransferRequest { transfer_id: "van", close: true })),
        row(ANY, Warehouse, in_warehouse!(GetTransferRequest { transfer_id: "van" })),
        row(&["warehouse"], Warehouse, on_floor!(CancelTransferRequest { transfer_id: "van" })),
        row(ANY, Warehouse, in_warehouse!(ListTransfersRequest {})),
        row(&["warehouse", "admin"], Warehouse, on_floor!(PutWarehouseRequest {})),
        row(ANY, Warehouse, in_warehouse!(GetWarehouseRequest {})),
        row(ANY, Warehouse, in_warehouse!(DisplayWarehouseRequest {})),
        row(ANY, Owner, message!(ListWarehousesRequest { owner_id: OWNER })),
        row(&["warehouse"], EveryWarehouse, update_batch("X", "L1", None)),
        row(&["warehouse"], EveryWarehouse, recall_batch("recall", "X", "L1")),
        row(&["warehouse"], EveryWarehouse, lift_recall("recall")),
        row(ANY, EveryWarehouse, trace_batch("X", "L1")),
        row(&["warehouse"], Warehouse, on_floor!(SetSafetyStockRequest { sku_id: "X", quantity: "1" })),
        row(&["warehouse"], Warehouse, backorder_limit("X", 1)),
        row(&["warehouse"], Warehouse, put_inbound("purchase", &[("X", 1)], from_now(600))),
        row(&["warehouse"], Warehouse, close_inbound("purchase")),
        row(ANY, Warehouse, get_inbound("purchase")),
        row(ANY, Warehouse, in_warehouse!(ListInboundsRequest {})),

        row(&["warehouse", "admin"], EveryWarehouse, write_request!(PutProductRequest { sku_id: "P", name: "Tea" })),
        row(&["warehouse", "admin"], EveryWarehouse, write_request!(DeleteProductRequest { sku_id: "P" })),
        row(ANY, Owner, message!(GetProductRequest { owner_id: OWNER, sku_id: "P" })),
        row(ANY, Owner, message!(DisplayProductRequest { owner_id: OWNER, sku_id: "P" })),

        row(&["admin"], Warehouse, in_warehouse!(ExplainStockRequest { sku_id: "X" })),
        row(&["admin"], Owner, message!(ListSyncEventsRequest { owner_id: owner() })),
        row(&["admin"], Warehouse, in_warehouse!(RetrySyncEventsRequest { reason: "drill" })),
        row(&["admin"], Warehouse, message!(RepairCacheRequest { reason: "drill", filter: filter() })),
        row(&["admin"], Warehouse, message!(WarmCacheRequest { reason: "drill", filter: filter() })),
        row(&["admin"], Owner, message!(ListRepairsRequest { owner_id: owner() })),
        row(&["admin"], Everything, message!(SetCacheControlsRequest { reason: "drill" })),
        row(&["admin"], Warehouse, in_warehouse!(VerifyLedgerRequest {})),
    ]
}

#[test]
fn the_table_has_every_rpc() {
    let files = FileDescriptorSet::decode(stockade_api::DESCRIPTORS).unwrap().file;
    let services = files.iter().flat_map(|file| &file.service);
    let served: BTreeSet<_> =
        services.flat_map(|service| &service.method).map(MethodDescriptorProto::name).collect();
    assert_eq!(table().iter().map(|row| row.method).collect::<BTreeSet<_>>(), served);
}

#[tokio::test]
async fn every_rpc_is_denied_unless_it_is_granted() {
    let tokens = Tokens::new();
    let mut by_role = Vec::new();
    for role in ROLES {
        by_role.push((role, tokens.create(&format!("{role} --role {role} {EVERYWHERE}")).await));
    }
    let mut by_grant = Vec::new();
    for (name, grants, reach) in [
        ("other-owner", "--owner globex --all-warehouses", None),
        ("other-warehouse", "--all-owners --warehouse west", Some(Needs::Owner)),
        ("this-warehouse", "--owner acme --warehouse east", Some(Needs::Warehouse)),
        ("this-owner", "--owner acme --all-warehouses", Some(Needs::EveryWarehouse)),
    ] {
        by_grant.push((name, tokens.create(&format!("{name} {EVERY_ROLE} {grants}")).await, reach));
    }
    let stack = tokens.stack().await.start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 100)).await.unwrap();
    replica.send(reserve("order", &[("X", 1)])).await.unwrap();

    for Row { method, roles, needs, send } in table() {
        let mut tries = vec![
            ("nobody", None, Some("UNAUTHENTICATED")),
            ("a stranger", Some("stk_unknown"), Some("UNAUTHENTICATED")),
        ];
        let unless = |is_granted: bool| (!is_granted).then_some("PERMISSION_DENIED");
        let grants = (by_grant.iter())
            .map(|(name, token, reach)| (*name, Some(&**token), unless(Some(needs) <= *reach)));
        // The grants are tried again at the end, when a write has a stored answer to replay.
        tries.extend(grants.clone());
        tries.extend(
            by_role
                .iter()
                .map(|(role, token)| (*role, Some(&**token), unless(roles.contains(role)))),
        );
        tries.extend(grants);

        for (who, token, expected) in tries {
            let status = send(&replica.with_token(token)).await;
            // A refusal for the state of the stock shows that the call got past every check.
            let barred = status.as_ref().filter(|status| {
                !matches!(status.code(), Code::NotFound | Code::FailedPrecondition)
            });
            assert_eq!(barred.map(reason).as_deref(), expected, "{method} by {who}: {status:?}");
        }
    }
    stack.finish().await;
}
