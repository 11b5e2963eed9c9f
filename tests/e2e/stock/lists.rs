//! Every list, with each filter, in pages of every size.

use tonic_types::StatusExt;

use super::calls::*;

/// The rows, named by `name`, which must be the same however they are paged.
async fn listed<L: List>(client: &Client, list: L, name: impl Fn(&L::Row) -> String) -> String {
    let mut seen = Vec::new();
    for size in [1, 2, 1000] {
        seen.push(rows(client, &list, size).await.iter().map(&name).collect::<Vec<_>>().join(" "));
    }
    assert!(seen.iter().all(|names| *names == seen[0]), "pages differ: {seen:?}");
    seen.remove(0)
}

fn given(text: &str) -> Option<String> {
    (text != "*").then(|| text.into())
}

#[tokio::test]
async fn stock_is_listed_by_key_place_and_batch() {
    let (stack, a) = one_replica().await;
    let lines =
        [("X/A-1/b", 1), ("X/B-1", 1), ("Y/A-2/c", 1), ("Y/A_%/b", 1), ("Z", 1), ("sold/A-1/b", 1)];
    a.send(stock_up(&lines)).await.unwrap();
    a.send(adjust("sold/A-1/b", -1)).await.unwrap();
    a.send(stock_up(&[("X/A-1/c", 1)]).with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    a.send(stock_up(&[("X/A-1/b", 1)]).with(|r| r.owner_id = "globex".into())).await.unwrap();

    // Owner, warehouse, SKU, location prefix and batch. Each item shows its number of positions.
    for (filters, expected) in [
        (["*", "*", "*", "*", "*"], "aeX2 aeY2 aeZ1 aesold0 awX1 geX1"),
        ([OWNER, "*", "*", "*", "*"], "aeX2 aeY2 aeZ1 aesold0 awX1"),
        ([OWNER, WAREHOUSE, "*", "*", "*"], "aeX2 aeY2 aeZ1 aesold0"),
        (["*", WAREHOUSE, "X", "*", "*"], "aeX2 geX1"),
        (["*", "*", "X", "B", "*"], "aeX1"),
        ([OWNER, "*", "*", "A-", "*"], "aeX1 aeY1 awX1"),
        ([OWNER, WAREHOUSE, "*", "A_", "*"], "aeY1"),
        ([OWNER, WAREHOUSE, "*", "%", "*"], ""),
        ([OWNER, WAREHOUSE, "*", "", "*"], "aeX2 aeY2 aeZ1"),
        (["*", "*", "*", "*", "b"], "aeX1 aeY1 geX1"),
        ([OWNER, "*", "*", "*", ""], "aeX1 aeZ1"),
        ([OWNER, "*", "*", "A-1", "c"], "awX1"),
        ([OWNER, "*", "*", "B", ""], "aeX1"),
        (["nobody", "*", "*", "*", "*"], ""),
    ] {
        let [owner_id, warehouse_id, sku_id, location_prefix, batch_no] = filters.map(given);
        let list = ListStockRequest {
            owner_id,
            warehouse_id,
            sku_id,
            location_prefix,
            batch_no,
            ..ListStockRequest::default()
        };
        let name = |s: &Stock| {
            format!("{:.1}{:.1}{}{}", s.owner_id, s.warehouse_id, s.sku_id, s.positions.len())
        };
        assert_eq!(listed(&a, list, name).await, expected, "{filters:?}");
    }
    let in_bin = rows(&a, &message!(ListStockRequest { location_prefix: some("B-1") }), 10).await;
    assert_eq!(in_bin[0].on_hand, "2", "the totals stay the item's");

    a.send(lock("l2", "X", 1)).await.unwrap();
    a.send(recall("l1", "X", "none")).await.unwrap();
    a.send(quarantine("Z", 1, "l1")).await.unwrap();
    a.send(recall("l0", "X", "none")).await.unwrap();
    a.send(recall("l3", "Y", "none").with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    for (sku, expected) in [("*", "X:l0 X:l1 X:l2 Z:l1"), ("Z", "Z:l1"), ("Y", "")] {
        let list = ListLocksRequest { sku_id: given(sku), ..list_locks() };
        assert_eq!(
            listed(&a, list, |lock| format!("{}:{}", lock.sku_id, lock.lock_id)).await,
            expected
        );
    }
    stack.finish().await;
}

#[tokio::test]
async fn reservations_are_listed_by_warehouse_document_sku_and_state() {
    use ReservationState::{Active, Committed, Expired, Released};
    let (stack, a) = one_replica().await;
    a.send(stock_up(&[("X/A", 2), ("X/B", 50), ("Y", 50)])).await.unwrap();
    a.send(receive("X", 50).with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    a.send(receive("X", 50).with(|r| r.owner_id = "globex".into())).await.unwrap();
    for order in [
        reserve("a", &[("X", 3), ("Y", 1)]).with(|r| r.biz_no = "SO-1".into()),
        reserve("b", &[("Y", 1)]).with(|r| r.biz_no = "SO-1".into()),
        reserve("c", &[("X", 1)]),
        reserve("d", &[("X", 1)]).with(|r| r.warehouse_id = WEST.into()),
        reserve("e", &[("Y", 1), ("unknown", 1)])
            .with(|r| r.set_policy(ShortagePolicy::WholeLines)),
        cart("f", &[("X", 1)], std::time::Duration::from_millis(1)),
        reserve("foreign", &[("X", 1)]).with(|r| r.owner_id = "globex".into()),
    ] {
        a.send(order).await.unwrap();
    }
    a.send(commit("b")).await.unwrap();
    a.send(release("c")).await.unwrap();
    a.send(release("g").with(|r| r.allow_missing = true)).await.unwrap();
    eventually_eq(Expired, async || reservation(&a, "f").await.state()).await;

    // Warehouse, document and SKU.
    for (filters, state, expected) in [
        (["*", "*", "*"], None, "a b c d e f g"),
        ([WEST, "*", "*"], None, "d"),
        (["*", "SO-1", "*"], None, "a b"),
        (["*", "SO-1", "X"], None, "a"),
        (["*", "SO-1", "*"], Some(Committed), "b"),
        (["*", "*", "X"], None, "a c d f"),
        ([WAREHOUSE, "*", "X"], None, "a c f"),
        (["*", "*", "unknown"], None, "e"),
        (["*", "*", "*"], Some(Active), "a d e"),
        ([WAREHOUSE, "*", "*"], Some(Active), "a e"),
        (["*", "*", "Y"], Some(Active), "a e"),
        (["*", "*", "*"], Some(Released), "c g"),
        (["*", "*", "X"], Some(Expired), "f"),
        (["*", "*", "X"], Some(Committed), ""),
    ] {
        let ([warehouse_id, biz_no, sku_id], state) = (filters.map(given), state.map(Into::into));
        let list =
            ListReservationsRequest { warehouse_id, biz_no, sku_id, state, ..list_reservations() };
        assert_eq!(
            listed(&a, list, |r| r.reservation_id.clone()).await,
            expected,
            "{filters:?} {state:?}"
        );
    }
    stack.finish().await;
}

#[tokio::test]
async fn the_ledger_is_read_by_item_time_batch_request_event_and_document() {
    let (stack, a) = one_replica().await;
    let first = stock_up(&[("X//b", 5), ("Y", 5)]).with(|r| r.biz_no = "PO-1".into());
    a.send(first.clone()).await.unwrap();
    a.send(stock_up(&[("X//c", 5)])).await.unwrap();
    a.send(adjust("X//b", -1).with(|r| r.biz_no = "PO-1".into())).await.unwrap();
    a.send(safety_stock("X", 1)).await.unwrap();
    a.send(first.clone().with(|r| r.owner_id = "globex".into())).await.unwrap();
    let x = history(&a, "X").await;

    let of = |owner: &str| message!(ListChangesRequest { owner_id: owner });
    for (list, expected) in [
        (list_changes("X"), "X1 X2 X3 X4"),
        (list_changes("unknown"), ""),
        (list_changes("X").with(|r| r.batch_no = some("b")), "X1 X3"),
        (list_changes("X").with(|r| r.batch_no = some("")), ""),
        (list_changes("X").with(|r| r.start_time = x[2].create_time), "X3 X4"),
        (list_changes("X").with(|r| r.end_time = x[2].create_time), "X1 X2"),
        (
            list_changes("X")
                .with(|r| (r.start_time, r.end_time) = (x[1].create_time, x[3].create_time)),
            "X2 X3",
        ),
        (list_changes("X").with(|r| r.start_time = Some(from_now(3600))), ""),
        (of(OWNER).with(|r| r.request_id.clone_from(&first.request_id)), "X1 Y1"),
        (of(OWNER).with(|r| r.biz_no = "PO-1".into()), "X1 Y1 X3"),
        (of(OWNER).with(|r| r.event_id.clone_from(&x[1].event_id)), "X2"),
        (of(OWNER).with(|r| r.event_id = request_id()), ""),
        (of(OWNER).with(|r| r.event_id = "seven".into()), ""),
        (of("globex").with(|r| r.event_id.clone_from(&x[1].event_id)), ""),
    ] {
        let name = |change: &Change| format!("{}{}", change.sku_id, change.version);
        assert_eq!(listed(&a, list.clone(), name).await, expected, "{list:?}");
    }
    stack.finish().await;
}

/// Checks a list with at least three rows, and returns a token of it.
async fn check_tokens<L: List<Response: std::fmt::Debug>>(
    (a, b): (&Client, &Client),
    list: L,
    other_filters: L,
    foreign: &str,
) -> String {
    let (_, token) = L::split(a.send(list.page(1, String::new())).await.unwrap());
    let (rest, _) = L::split(b.send(list.page(2, token.clone())).await.unwrap());
    assert_eq!(rest.len(), 2, "a token works on any replica, with any page size");
    for (request, field) in [
        (list.page(-1, String::new()), "page_size"),
        (list.page(1, "not a token\0".into()), "page_token"),
        (list.page(1, token[..token.len() - 2].into()), "page_token"),
        (list.page(1, foreign.into()), "page_token"),
        (other_filters.page(1, token.clone()), "page_token"),
    ] {
        let named = b.send(request).await.unwrap_err().get_details_bad_request().unwrap();
        assert_eq!(named.field_violations[0].field, field);
    }
    token
}

#[tokio::test]
async fn a_page_token_works_only_for_its_own_list() {
    let (stack, a, b) = two_replicas().await;
    let skus: Vec<_> = (0..1000).map(|n| (format!("S{n}"), 1)).collect();
    a.send(stock_up(&skus)).await.unwrap();
    a.send(receive("X", 10)).await.unwrap();
    for id in ["1", "2", "3"] {
        a.send(reserve(id, &[("X", 1)])).await.unwrap();
        a.send(lock(id, "X", 1)).await.unwrap();
    }
    let (both, items) = ((&*a, &*b), ListStockRequest::default());
    let token =
        check_tokens(both, items.clone(), items.clone().with(|r| r.owner_id = some(OWNER)), "AAAA")
            .await;
    let token =
        check_tokens(both, list_locks(), list_locks().with(|r| r.sku_id = some("X")), &token).await;
    let others = list_reservations().with(|r| r.owner_id = "globex".into());
    let token = check_tokens(both, list_reservations(), others, &token).await;
    check_tokens(both, list_changes("X"), list_changes("S1"), &token).await;

    for (size, expected) in [(0, 100), (i32::MAX, 1000)] {
        let page = a.send(items.page(size, String::new())).await.unwrap();
        assert_eq!((page.stocks.len(), page.next_page_token.is_empty()), (expected, false));
    }
    stack.finish().await;
}
