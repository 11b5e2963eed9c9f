//! Undoing shipments, and taking returns.

use super::*;

async fn shipped(client: &Client, id: &str, sku: &str, quantity: u32) {
    client.send(reserve(id, &[(sku, quantity)])).await.unwrap();
    client.send(commit(id)).await.unwrap();
}

/// The state, and the first line's `reserved/committed/returned`.
fn summary(reply: ReverseCommitResponse) -> String {
    let reservation = reply.reservation.unwrap();
    let line = &reservation.lines[0];
    format!("{:?} {}/{}/{}", reservation.state(), line.reserved, line.committed, line.returned)
}

#[tokio::test]
async fn a_shipment_that_is_undone_while_others_shop_keeps_its_unit() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 1)).await.unwrap();
    shipped(&b, "o", "X", 1).await;
    for round in 1..=100 {
        let shop = |replica: &Replica| replica.send(reserve(&request_id(), &[("X", 1)]));
        let undo =
            [&a, &b][round % 2].send(take_back("o", "A", 1).with(|r| r.keep_reserved = true));
        let (first, undone, second) = tokio::join!(shop(&a), undo, shop(&b));
        assert_eq!([first, second].map(refusal), ["INSUFFICIENT_STOCK"; 2]);
        assert_eq!(summary(undone.unwrap()), format!("Active 1/0/{round}"));
        a.send(commit("o")).await.unwrap();
    }
    assert_eq!(b.stock("X").await, (0, 0, 0));
    stack.finish().await;
}

#[tokio::test]
async fn no_more_comes_back_than_was_shipped() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 6)).await.unwrap();
    shipped(&b, "o", "X", 5).await;
    a.send(reserve("unshipped", &[("X", 1)])).await.unwrap();
    let before = facts(&stack).await;
    for (request, expected) in [
        (take_back("o", "A", 500), "FailedPrecondition EXCEEDS_COMMITTED"),
        (take_back("unshipped", "A", 1), "FailedPrecondition EXCEEDS_COMMITTED"),
        (take_back("unknown", "A", 1), "NotFound RESERVATION_NOT_FOUND"),
        (
            take_back("o", "A", 1).with(|r| r.lines[0].line_id = "2".into()),
            "NotFound LINE_NOT_FOUND",
        ),
        (take_back("o", "A", 1).with(|r| r.expected_version = Some(1)), "Aborted VERSION_CONFLICT"),
        (
            take_back("o", "A", 3).with(|r| r.lines.extend(take_back("o", "B", 3).lines)),
            "FailedPrecondition EXCEEDS_COMMITTED",
        ),
    ] {
        assert_eq!(refused(&b, request).await, expected);
    }
    assert_eq!(facts(&stack).await, before);

    assert_eq!(summary(a.send(take_back("o", "A", 2)).await.unwrap()), "Committed 0/5/2");
    let rest = (0..10).map(|n| [&a, &b][n % 2].send(take_back("o", "A", 1)));
    let refusals = futures_util::future::join_all(rest).await.into_iter().filter_map(Result::err);
    assert_eq!(
        refusals.map(|status| reason(&status)).collect::<Vec<_>>(),
        ["EXCEEDS_COMMITTED"; 7]
    );
    let kept = take_back("o", "A", 1).with(|r| r.keep_reserved = true);
    assert_eq!(refusal(a.send(kept).await), "EXCEEDS_COMMITTED");
    assert_eq!(b.stock("X").await, (6, 1, 5));
    stack.finish().await;
}

#[tokio::test]
async fn goods_come_back_on_sale_locked_or_to_the_order_and_are_traced() {
    let (stack, a, b) = two_replicas().await;
    let expiry = from_now(30 * DAY);
    a.send(perishable("X/A/L1", 6, expiry)).await.unwrap();
    b.send(reserve("o", &[("X", 6)]).with(|r| r.biz_no = "SO-1".into())).await.unwrap();
    a.send(commit("o")).await.unwrap();

    assert_eq!(summary(b.send(take_back("o", "B", 1)).await.unwrap()), "Committed 0/6/1");
    let locked =
        take_back("o", "C", 2).with(|r| (r.lock_id, r.biz_no) = (some("inspect"), "RMA-1".into()));
    assert_eq!(summary(a.send(locked).await.unwrap()), "Committed 0/6/3");
    let kept = take_back("o", "D", 3).with(|r| r.keep_reserved = true);
    assert_eq!(summary(b.send(kept).await.unwrap()), "Active 3/3/6");
    assert_eq!(positions(&a, "X").await, ["B/L1 1/0/0", "C/L1 2/0/2", "D/L1 3/3/0"]);
    assert!(
        item(&a, "X").await.positions.iter().all(|position| position.expire_time == Some(expiry))
    );
    assert_eq!(
        ids(&a, list_reservations().with(|r| r.set_state(ReservationState::Active))).await,
        ["o"]
    );

    let trace = b.send(trace_batch("X", "L1")).await.unwrap();
    let returns: Vec<_> =
        trace.returns.iter().map(|m| [&m.reservation_id, &m.biz_no, &m.quantity]).collect();
    assert_eq!(returns, [["o", "SO-1", "1"], ["o", "RMA-1", "2"], ["o", "SO-1", "3"]]);
    assert!(trace.returns.iter().all(|movement| movement.kind() == ChangeKind::ReverseCommit));
    assert_eq!(
        (trace.receipts.len(), trace.shipments.len(), trace.other_movements.len()),
        (1, 1, 0)
    );

    let again = a.send(commit("o")).await.unwrap().reservation.unwrap();
    assert_eq!(
        (again.state(), lines(&again)),
        (ReservationState::Committed, vec!["6 = 0+6+0+0".into()])
    );
    b.send(unlock("inspect")).await.unwrap();
    assert_eq!(a.stock("X").await, (3, 0, 3));
    stack.finish().await;
}

#[tokio::test]
async fn a_return_names_its_batch_and_one_that_is_recalled_arrives_locked() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/bad", 2), ("X/B/good", 2)])).await.unwrap();
    shipped(&b, "o", "X", 4).await;
    a.send(recall_batch("recall", "X", "bad")).await.unwrap();
    let of_batch =
        |batch, quantity| take_back("o", "R", quantity).with(|r| r.lines[0].batch_no = some(batch));
    is_refused(&b, take_back("o", "R", 1), "INVALID_FIELD", "batch_no").await;
    assert_eq!(refusal(a.send(of_batch("good", 3)).await), "EXCEEDS_COMMITTED");
    assert_eq!(refusal(b.send(of_batch("other", 1)).await), "EXCEEDS_COMMITTED");

    a.send(of_batch("bad", 1)).await.unwrap();
    assert_eq!(positions(&b, "X").await, ["R/bad 1/0/1"]);
    b.send(take_back("o", "R", 3)).await.unwrap();
    assert_eq!(positions(&a, "X").await, ["R/bad 2/0/2", "R/good 2/0/0"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_line_that_two_warehouses_shipped_goes_back_to_the_one_that_is_named() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 1)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 2)])).await.unwrap();
    b.send(sourced("o", &[("X", 3)])).await.unwrap();
    a.send(commit("o")).await.unwrap();
    let to = |warehouse, quantity| {
        take_back("o", "R", quantity).with(|r| r.warehouse_id = some(warehouse))
    };
    is_refused(&b, take_back("o", "R", 1), "INVALID_FIELD", "warehouse_id").await;
    assert_eq!(refusal(a.send(to(WAREHOUSE, 2)).await), "EXCEEDS_COMMITTED");

    let line = b.send(to(WEST, 2)).await.unwrap().reservation.unwrap().lines.remove(0);
    assert_eq!([&line.returned, &line.parts[0].returned, &line.parts[1].returned], ["2", "0", "2"]);
    assert_eq!(east_and_west(&a, "X").await, [(0, 0, 0), (2, 0, 2)]);
    stack.finish().await;
}
