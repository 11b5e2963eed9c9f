//! Moving an order to other warehouses by amending it.

use super::*;

fn move_line(id: &str, quantity: u32, warehouse: &str) -> AmendReservationRequest {
    amend(id, "1", "X", quantity).with(|r| r.lines[0].warehouse_id = some(warehouse))
}

fn source_afresh(id: &str, warehouses: &[&str]) -> AmendReservationRequest {
    amend_terms(id).with(|r| r.sourcing = among(warehouses))
}

async fn amended(client: &Client, request: AmendReservationRequest) -> Reservation {
    client.send(request).await.unwrap().reservation.unwrap()
}

#[tokio::test]
async fn a_crash_in_the_middle_of_a_move_leaves_the_order_whole() {
    let (stack, a, b) = two_replicas().await;
    let postgres = stack.postgres();
    a.send(stock_in(WAREHOUSE, &[("X", 2)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 2)])).await.unwrap();
    let before = grant(&b, reserve("o", &[("X", 2)])).await;

    let (held_up, request) = (StuckCommits::begin(postgres, WEST).await, move_line("o", 2, WEST));
    let call = tokio::spawn(a.send(request.clone()));
    StuckCommits::has_caught_one(postgres).await;
    a.kill().await;
    call.await.unwrap().unwrap_err();
    let abort = "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually_eq(1, async || postgres.number(abort).await).await;
    held_up.end().await;
    assert_eq!(reservation(&b, "o").await, before);
    assert_eq!(east_and_west(&b, "X").await, [(2, 2, 0), (2, 0, 2)]);

    let moved = amended(&b, request).await;
    assert_eq!((&*moved.warehouse_id, moved.version), (WEST, 2));
    assert_eq!(lines(&moved), ["2 = 2+0+0+0"]);
    b.send(commit("o").with(|r| r.warehouse_id = some(WAREHOUSE))).await.unwrap_err();
    b.send(commit("o")).await.unwrap();
    assert_eq!(east_and_west(&b, "X").await, [(2, 0, 2), (0, 0, 0)]);
    stack.finish().await;
}

#[tokio::test]
async fn a_move_that_is_refused_keeps_the_hold_and_one_that_is_granted_leaves_what_is_picked() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X/A", 5)])).await.unwrap();
    a.send(stock_in(WEST, &[("X/A", 3)])).await.unwrap();
    let before = grant(&b, reserve("o", &[("X", 5)])).await;
    for request in [move_line("o", 5, WEST), source_afresh("o", &[WEST, NORTH])] {
        assert_eq!(refusal(a.send(request).await), "INSUFFICIENT_STOCK");
        assert_eq!(reservation(&b, "o").await, before);
    }

    a.send(backorder_limit("X", 1)).await.unwrap();
    b.send(backorder("next", "X", 1)).await.unwrap();
    a.send(pick("o", "X/A", "TOTE", 2)).await.unwrap();
    let moved = amended(&b, move_line("o", 5, WEST)).await;
    assert_eq!(sources(&moved), ["east 2, west 3"]);
    assert_eq!(holdings(&a, "o").await, ["TOTE/ 2 picked", "A/ 3"]);
    assert_eq!(
        standing(&a, "next").await,
        (1, 0),
        "what the move freed goes to the line that waits"
    );
    stack.finish().await;
}

#[tokio::test]
async fn sourcing_afresh_counts_what_the_order_holds_and_respects_its_pins() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 2)])).await.unwrap();
    a.send(stock_in(WEST, &[("Y", 2)])).await.unwrap();
    let order = |id| sourced(id, &[("X", 1), ("Y", 1)]);
    b.send(order("free")).await.unwrap();
    b.send(order("pinned").with(|r| r.lines[0].warehouse_id = some(WAREHOUSE))).await.unwrap();
    assert_eq!(sources(&amended(&a, source_afresh("free", &[])).await), ["east 1", "west 1"]);

    a.send(stock_in(WEST, &[("X", 9)])).await.unwrap();
    caught_up(&stack).await;
    let reply = b.send(source_afresh("free", &[])).await.unwrap();
    let joined = reply.reservation.unwrap();
    assert!(reply.sourcing_is_exact);
    assert_eq!((sources(&joined), &*joined.warehouse_id), (vec!["west 1".into(); 2], WEST));
    assert_eq!(
        ids(&a, list_reservations().with(|r| r.warehouse_id = some(WAREHOUSE))).await,
        ["pinned"]
    );
    assert_eq!(sources(&amended(&a, source_afresh("pinned", &[])).await), ["east 1", "west 1"]);

    // It can grow and gain a line in the commit that moves it.
    b.send(stock_in(NORTH, &[("X", 4), ("Y", 1), ("Z", 1)])).await.unwrap();
    let larger = amend("free", "1", "X", 4).with(|r| {
        r.lines.extend(amend("free", "3", "Z", 1).lines);
        r.sourcing = among(&[]);
    });
    assert_eq!(sources(&amended(&b, larger).await), ["north 4", "north 1", "north 1"]);
    assert_eq!(east_and_west(&a, "X").await, [(2, 1, 1), (9, 0, 9)]);
    stack.finish().await;
}

#[tokio::test]
async fn lost_stock_is_replaced_from_another_warehouse_only_when_that_is_asked() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 2)])).await.unwrap();
    assert_eq!(grant(&b, sourced("o", &[("X", 2)])).await.warehouse_id, WAREHOUSE);
    a.send(adjust("X", -1)).await.unwrap();
    b.send(stock_in(WEST, &[("X", 5)])).await.unwrap();
    assert_eq!(sources(&amended(&a, amend("o", "1", "X", 2)).await), ["east 1"]);
    assert_eq!(standing(&b, "o").await, (1, 1));

    caught_up(&stack).await;
    let moved = amended(&a, source_afresh("o", &[])).await;
    assert_eq!(
        (sources(&moved), lines(&moved)),
        (vec!["west 2".into()], vec!["2 = 2+0+0+0".into()])
    );
    let left = item(&b, "X").await;
    assert_eq!([&left.waiting, &left.available], ["0", "1"]);
    stack.finish().await;
}
