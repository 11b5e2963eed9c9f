//! A token for one owner in one warehouse sees nothing of the others, whatever it lists or replays.
//!
//! What it must not see has `HIDDEN` in its ids, and what it must see has `SHOWN`.

use std::fmt::{Debug, Write};

use stockade_api::v1::*;
use stockade_tests::harness::*;

use super::{EVERY_ROLE, Tokens};

/// The hidden ones sort on both sides of the one that is shown.
const PLACES: [(&str, &str, &str); 5] = [
    ("abc", WAREHOUSE, "HIDDEN-1"),
    (OWNER, "central", "HIDDEN-2"),
    (OWNER, WAREHOUSE, "SHOWN"),
    (OWNER, "west", "HIDDEN-3"),
    ("globex", WAREHOUSE, "HIDDEN-4"),
];

struct Scene {
    stack: Stack,
    root: Replica,
    tenant: Client,
    _tokens: Tokens,
}

impl Scene {
    async fn start() -> Self {
        let tokens = Tokens::new();
        let token =
            tokens.create(&format!("tenant {EVERY_ROLE} --owner acme --warehouse east")).await;
        let stack = tokens.stack().await.start().await;
        let root = stack.replica(0);
        Self { tenant: root.with_token(Some(&token)), root, stack, _tokens: tokens }
    }

    /// Gives each place 10 of its SKU, and a reservation that has the SKU's name as both of its ids.
    async fn stock(&self) {
        for (owner, warehouse, sku) in PLACES {
            let (owner_id, warehouse_id) = (owner.to_owned(), warehouse.to_owned());
            let receipt = ReceiveStockRequest { owner_id, warehouse_id, ..receive(sku, 10) };
            self.root.send(receipt.clone()).await.unwrap();
            let order = AuthorizeReservationRequest {
                request_id: sku.into(),
                owner_id: receipt.owner_id,
                warehouse_id: receipt.warehouse_id,
                biz_no: "document".into(),
                ..reserve(sku, &[(sku, 1)])
            };
            self.root.send(order).await.unwrap();
        }
    }

    /// Asserts that the request finds hidden things for root, and none for the tenant, whose answer
    /// it returns as text.
    async fn hides<C: Call<Response: Debug> + Clone + Debug>(&self, request: C) -> String {
        let all = format!("{:?}", self.root.send(request.clone()).await);
        assert!(all.contains("HIDDEN"), "{request:?} finds nothing to hide: {all}");
        let own = format!("{:?}", self.tenant.send(request.clone()).await.unwrap());
        assert!(!own.contains("HIDDEN"), "{request:?} leaks: {own}");
        own
    }

    async fn shows_only_own<C: Call<Response: Debug> + Clone + Debug>(&self, request: C) {
        let own = self.hides(request.clone()).await;
        assert!(own.contains("SHOWN"), "{request:?} lacks the tenant's own: {own}");
    }
}

fn changes() -> ListChangesRequest {
    ListChangesRequest { owner_id: OWNER.into(), ..Default::default() }
}

fn reservations() -> ListReservationsRequest {
    ListReservationsRequest { owner_id: OWNER.into(), ..Default::default() }
}

#[tokio::test]
async fn lists_hold_only_what_is_granted() {
    let scene = Scene::start().await;
    scene.stock().await;
    let some = |text: &str| Some(text.to_owned());

    let stock = ListStockRequest::default;
    scene.shows_only_own(stock()).await;
    scene.shows_only_own(ListStockRequest { owner_id: some(OWNER), ..stock() }).await;
    scene.shows_only_own(ListStockRequest { warehouse_id: some(WAREHOUSE), ..stock() }).await;
    scene.hides(ListStockRequest { sku_id: some("HIDDEN-4"), ..stock() }).await;
    let mut binned = receive_at("HIDDEN-3", "A-1", "lot", 1);
    binned.warehouse_id = "west".into();
    let outcome = scene.root.send(binned).await.unwrap().outcome.unwrap();
    scene.hides(ListStockRequest { location_prefix: some("A"), ..stock() }).await;
    scene.hides(ListStockRequest { batch_no: some("lot"), ..stock() }).await;

    let state = Some(ReservationState::Active.into());
    scene.shows_only_own(reservations()).await;
    scene.shows_only_own(ListReservationsRequest { state, ..reservations() }).await;
    scene
        .shows_only_own(ListReservationsRequest { biz_no: some("document"), ..reservations() })
        .await;
    scene.hides(ListReservationsRequest { sku_id: some("HIDDEN-3"), ..reservations() }).await;

    scene.shows_only_own(ListChangesRequest { biz_no: "document".into(), ..changes() }).await;
    scene.hides(ListChangesRequest { request_id: "HIDDEN-3".into(), ..changes() }).await;
    let event_id = outcome.changes[0].event_id.clone();
    scene.hides(ListChangesRequest { event_id, ..changes() }).await;

    // An event's id names no owner, so the one in the request must not be taken on trust.
    let theirs = ReceiveStockRequest { owner_id: "globex".into(), ..receive("HIDDEN-4", 1) };
    let event_id =
        scene.root.send(theirs).await.unwrap().outcome.unwrap().changes.remove(0).event_id;
    let found = scene.tenant.send(ListChangesRequest { event_id, ..changes() }).await.unwrap();
    assert_eq!(found.changes, []);
    scene.stack.finish().await;
}

#[tokio::test]
async fn another_callers_page_token_opens_nothing() {
    let scene = Scene::start().await;
    scene.stock().await;

    macro_rules! with_each_of_roots_tokens {
        ($request:expr) => {{
            let (mut request, mut pages) = ($request, String::new());
            request.page_size = 1;
            loop {
                write!(pages, "{:?}", scene.tenant.send(request.clone()).await.unwrap()).unwrap();
                request.page_token =
                    scene.root.send(request.clone()).await.unwrap().next_page_token;
                if request.page_token.is_empty() {
                    break;
                }
            }
            assert!(pages.contains("SHOWN") && !pages.contains("HIDDEN"), "{pages}");
        }};
    }
    with_each_of_roots_tokens!(ListStockRequest::default());
    with_each_of_roots_tokens!(reservations());
    with_each_of_roots_tokens!(ListChangesRequest { biz_no: "document".into(), ..changes() });
    scene.stack.finish().await;
}

#[tokio::test]
async fn a_stream_carries_only_what_is_granted_whoever_made_its_cursor() {
    let scene = Scene::start().await;
    let mut roots = scene.root.send(WatchChangesRequest::default()).await.unwrap();
    let cursor = Some(roots.message().await.unwrap().unwrap().cursor);
    let live = scene.tenant.send(WatchChangesRequest::default()).await.unwrap();
    scene.stock().await;
    for (owner, sku) in [("globex", "HIDDEN-5"), (OWNER, "SHOWN-PRODUCT")] {
        let (owner_id, sku_id) = (owner.into(), sku.into());
        let product =
            PutProductRequest { request_id: request_id(), owner_id, sku_id, ..Default::default() };
        scene.root.send(product).await.unwrap();
    }
    scene.root.send(receive("LAST", 1)).await.unwrap();
    let resumed = scene.tenant.send(WatchChangesRequest { cursor, ..Default::default() });

    for (mut stream, is_roots) in [(roots, true), (live, false), (resumed.await.unwrap(), false)] {
        let mut seen = String::new();
        eventually("the stream has the last change", async || {
            write!(seen, "{:?}", stream.message().await.unwrap().unwrap()).unwrap();
            seen.contains("LAST") && seen.contains("SHOWN-PRODUCT")
        })
        .await;
        assert!(seen.contains("\"SHOWN\""), "{seen}");
        assert_eq!(seen.contains("HIDDEN"), is_roots, "{seen}");
    }
    scene.stack.finish().await;
}

#[tokio::test]
async fn a_reservation_elsewhere_is_neither_replayed_nor_described() {
    let scene = Scene::start().await;
    scene.stock().await;
    let Scene { root, tenant, .. } = &scene;
    let west = AuthorizeReservationRequest {
        warehouse_id: "west".into(),
        ..reserve("theirs", &[("HIDDEN-3", 2)])
    };
    root.send(west).await.unwrap();
    let line = |quantity: &str| CommitLine {
        line_id: "1".into(),
        quantity: quantity.into(),
        ..Default::default()
    };
    let part = |quantity| CommitReservationRequest {
        all: false,
        lines: vec![line(quantity)],
        ..commit("theirs")
    };
    let (granted, refused, unsent) = (part("1"), part("9"), part("1"));
    root.send(granted.clone()).await.unwrap();
    assert_eq!(refusal(root.send(refused.clone()).await), "EXCEEDS_RESERVATION");
    let pick = MoveLine {
        sku_id: "SHOWN".into(),
        to_location_id: "bench".into(),
        quantity: "1".into(),
        reservation_id: Some("theirs".into()),
        ..Default::default()
    };
    let pick = MoveStockRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        lines: vec![pick],
        ..Default::default()
    };
    let get = GetReservationRequest { owner_id: OWNER.into(), reservation_id: "theirs".into() };

    for status in [
        tenant.send(granted).await.unwrap_err(),
        tenant.send(refused).await.unwrap_err(),
        tenant.send(unsent.clone()).await.unwrap_err(),
        tenant.send(reserve("theirs", &[("SHOWN", 1)])).await.unwrap_err(),
        tenant.send(pick).await.unwrap_err(),
        tenant.send(get).await.unwrap_err(),
    ] {
        assert_eq!(reason(&status), "PERMISSION_DENIED");
        let told = format!("{status:?}");
        assert!(!told.contains("HIDDEN") && !told.contains("west"), "{told}");
    }
    // A denial is not stored, or a stranger could spoil the id of a request that is yet to come.
    assert!(!root.send(unsent).await.unwrap().outcome.unwrap().replayed);

    // Another owner's request and reservation ids are free for this one to use.
    let same_ids = AuthorizeReservationRequest {
        request_id: "HIDDEN-4".into(),
        ..reserve("HIDDEN-4", &[("SHOWN", 1)])
    };
    assert!(!tenant.send(same_ids).await.unwrap().outcome.unwrap().replayed);
    scene.stack.finish().await;
}

#[tokio::test]
async fn a_transfer_is_known_only_at_its_two_ends() {
    let scene = Scene::start().await;
    scene.stock().await;
    for (id, to) in [("to-us", WAREHOUSE), ("past-us", "central")] {
        let line =
            DispatchLine { sku_id: "HIDDEN-3".into(), quantity: "1".into(), ..Default::default() };
        let dispatch = DispatchTransferRequest {
            request_id: request_id(),
            owner_id: OWNER.into(),
            warehouse_id: "west".into(),
            transfer_id: id.into(),
            to_warehouse_id: to.into(),
            lines: vec![line],
            ..Default::default()
        };
        scene.root.send(dispatch).await.unwrap();
    }
    for warehouse in ["", WAREHOUSE] {
        let get = |id: &str| {
            let (owner_id, warehouse_id) = (OWNER.into(), warehouse.into());
            scene.tenant.send(GetTransferRequest { owner_id, warehouse_id, transfer_id: id.into() })
        };
        get("to-us").await.unwrap();
        assert_eq!(refusal(get("past-us").await), "TRANSFER_NOT_FOUND");
    }
    let close = ReceiveTransferRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        transfer_id: "past-us".into(),
        close: true,
        ..Default::default()
    };
    assert_eq!(refusal(scene.tenant.send(close).await), "TRANSFER_NOT_FOUND");
    for (id, expected) in [("past-us", "TRANSFER_NOT_FOUND"), ("to-us", "PERMISSION_DENIED")] {
        let cancel = crate::stock::calls::cancel_transfer(id);
        assert_eq!(refusal(scene.tenant.send(cancel).await), expected);
    }
    let list = ListTransfersRequest { owner_id: OWNER.into(), ..Default::default() };
    let listed = scene.tenant.send(list).await.unwrap().transfers;
    assert_eq!(listed.iter().map(|transfer| &transfer.transfer_id).collect::<Vec<_>>(), ["to-us"]);
    let list = ListWarehousesRequest { owner_id: OWNER.into(), ..Default::default() };
    let listed = scene.tenant.send(list).await.unwrap().warehouses;
    assert_eq!(listed.iter().map(|found| &found.warehouse_id).collect::<Vec<_>>(), [WAREHOUSE]);
    scene.stack.finish().await;
}

#[tokio::test]
async fn an_admin_sees_and_repairs_only_what_is_granted() {
    let scene = Scene::start().await;
    let item = |(owner, warehouse, sku): (&str, &str, &str)| ItemRef {
        owner_id: owner.into(),
        warehouse_id: warehouse.into(),
        sku_id: sku.into(),
    };
    let controls = SetCacheControlsRequest {
        reason: "HIDDEN incident".into(),
        bypass_items: PLACES.map(item).into(),
        pause_redis_writer: true,
        duration: Some(prost_types::Duration { seconds: 3600, nanos: 0 }),
        ..Default::default()
    };
    scene.root.send(controls).await.unwrap();
    scene.stock().await;

    eventually("every delivery is pending", async || {
        let events = scene.root.send(ListSyncEventsRequest::default()).await.unwrap().events;
        events.len() == PLACES.len()
    })
    .await;
    scene.shows_only_own(ListSyncEventsRequest::default()).await;
    scene.shows_only_own(RepairCacheRequest { reason: "drill".into(), ..Default::default() }).await;
    scene.shows_only_own(WarmCacheRequest { reason: "drill".into(), ..Default::default() }).await;
    scene.shows_only_own(ListRepairsRequest::default()).await;
    let of_owner = ListRepairsRequest { owner_id: Some(OWNER.into()), ..Default::default() };
    scene.shows_only_own(of_owner).await;

    let ItemRef { owner_id, warehouse_id, sku_id } = item(PLACES[2]);
    let explained = scene.tenant.send(ExplainStockRequest { owner_id, warehouse_id, sku_id });
    let explained = explained.await.unwrap();
    assert!(!format!("{explained:?}").contains("HIDDEN"), "{explained:?}");
    assert_eq!(explained.controls.unwrap().bypass_items, [item(PLACES[2])]);

    let verified = scene.tenant.send(VerifyLedgerRequest::default()).await.unwrap();
    assert_eq!((verified.item_count, verified.change_count), (1, 2));
    scene.stack.finish().await;
}
