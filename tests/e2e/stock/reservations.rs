//! A reservation's life. Each step goes to another replica than the one before.

use std::time::Duration;

use tonic_types::StatusExt;

use super::calls::*;

#[tokio::test]
async fn a_grant_is_recorded_and_a_refusal_leaves_no_trace() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 500)).await.unwrap();
    b.send(reserve("first", &[("X", 80)])).await.unwrap();
    let request = reserve("", &[("X", "30.00")]).with(|r| {
        r.reservation_id = None;
        (r.biz_no, r.biz_type, r.operator_id) = ("SO-1".into(), "sale".into(), "desk-4".into());
    });
    let id = request.request_id.clone();
    let granted = a.send(request).await.unwrap().reservation.unwrap();

    assert_eq!(granted, reservation(&b, &id).await);
    assert_eq!(
        (granted.state(), granted.version, granted.expire_time),
        (ReservationState::Active, 1, None)
    );
    assert_eq!([&granted.biz_no, &granted.lines[0].line_id], ["SO-1", "1"]);
    assert_eq!(lines(&granted), ["30 = 30+0+0+0"]);
    let (after, change) = (item(&b, "X").await, history(&b, "X").await.remove(2));
    assert_eq!((totals(&after), after.version), ((500, 110, 390), 3));
    assert_eq!(
        [&after.last_request_id, &after.last_event_id, &after.last_biz_no],
        [&id, &change.event_id, "SO-1"]
    );
    assert_eq!(
        [&change.biz_type, &change.operator_id, &change.available],
        ["sale", "desk-4", "390"]
    );
    assert_eq!(change.reservation_ids, [id]);

    let before = facts(&stack).await;
    for (wanted, short) in [
        ([("X", 200), ("X", 200)], ["X", "200", "190", "3"]),
        ([("X", 2), ("Y", 1)], ["Y", "1", "0", "0"]),
        ([("Y", 1), ("X", 2)], ["Y", "1", "0", "0"]),
    ] {
        let status = b.send(reserve("o", &wanted)).await.unwrap_err();
        let info = status.get_details_error_info().unwrap();
        assert_eq!([&info.reason, &info.domain], ["INSUFFICIENT_STOCK", "stockade"]);
        assert_eq!(
            ["sku_id", "requested", "available", "version"].map(|name| &info.metadata[name]),
            short
        );
        assert_eq!(status.get_details_precondition_failure().unwrap().violations.len(), 1);
    }
    let stale = reserve("o", &[("X", 1)]).with(|r| r.lines[0].expected_version = Some(2));
    assert_eq!(refused(&a, stale).await, "Aborted VERSION_CONFLICT");
    assert_eq!(
        refused(&b, reserve("first", &[("X", 1)])).await,
        "AlreadyExists RESERVATION_EXISTS"
    );
    assert_eq!(refused(&a, get_reservation("o")).await, "NotFound RESERVATION_NOT_FOUND");
    assert_eq!(refused(&b, get_stock("Y")).await, "NotFound ITEM_NOT_FOUND");
    assert_eq!(facts(&stack).await, before);

    // Replica b last saw version 3, and must not judge by that.
    a.send(receive("X", 10)).await.unwrap();
    b.send(reserve("o", &[("X", 400)]).with(|r| r.lines[0].expected_version = Some(4)))
        .await
        .unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn allocation_follows_the_policy_and_the_order_of_stock() {
    let (stack, a, b) = two_replicas().await;
    for (policy, expected) in [
        (ShortagePolicy::WholeLines, ["6 = 0+0+0+6", "4 = 4+0+0+0"]),
        (ShortagePolicy::AsAvailable, ["6 = 5+0+0+1", "4 = 0+0+0+4"]),
    ] {
        let sku = policy.as_str_name();
        let order = || reserve(sku, &[(sku, 6), (sku, 4)]).with(|r| r.set_policy(policy));
        assert_eq!(refused(&b, order()).await, "FailedPrecondition INSUFFICIENT_STOCK");
        a.send(receive(sku, 5)).await.unwrap();
        assert_eq!(lines(&b.send(order()).await.unwrap().reservation.unwrap()), expected);
        assert_eq!(refused(&a, commit(sku)).await, "FailedPrecondition RESERVATION_SHORT");
        let shipped = b.send(commit(sku).with(|r| r.release_remainder = true)).await.unwrap();
        assert_eq!(shipped.reservation.unwrap().state(), ReservationState::Committed);
    }

    let (soon, late) = (from_now(3600), from_now(9000));
    for receipt in [
        stock_up(&[("X/old", 1)]),
        stock_up(&[("X/a", 1), ("X/B", 1), ("X/named", 1)]),
        perishable("X/y/late", 2, late),
        perishable("X/z/soon", 1, soon),
    ] {
        a.send(receipt).await.unwrap();
    }
    let taken = |line: &ReservationLine| -> Vec<_> {
        line.allocations.iter().map(|allocation| allocation.location_id.clone()).collect()
    };
    let fresh =
        reserve("fresh", &[("X", 1)]).with(|r| r.lines[0].min_shelf_life = lasting(2 * HOUR));
    let fresh = b.send(fresh).await.unwrap().reservation.unwrap();
    assert_eq!(fresh.lines[0].allocations[0].expire_time, Some(late));
    let rest =
        reserve("rest", &[("X", 5), ("X", 1)]).with(|r| r.lines[1].location_id = some("named"));
    let rest = a.send(rest).await.unwrap().reservation.unwrap();
    assert_eq!(taken(&rest.lines[0]), ["z", "y", "old", "B", "a"]);
    assert_eq!(taken(&rest.lines[1]), ["named"]);
    stack.finish().await;
}

#[tokio::test]
async fn commits_and_releases_move_only_their_own_stock() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("D", 100), ("P", 20), ("X", 5), ("Y", 5)])).await.unwrap();

    b.send(reserve("A", &[("D", 5)])).await.unwrap();
    a.send(reserve("B", &[("D", 5)])).await.unwrap();
    b.send(commit("A")).await.unwrap();
    for replica in [&a, &b] {
        let again = replica.send(release("A")).await.unwrap();
        assert!(again.freed.is_empty() && again.outcome.unwrap().changes.is_empty());
    }
    assert_eq!(a.stock("D").await, (95, 5, 90));
    assert_eq!(refused(&a, commit("A")).await, "FailedPrecondition RESERVATION_CLOSED");
    assert_eq!(
        refused(&b, reserve("A", &[("D", 1)])).await,
        "FailedPrecondition RESERVATION_CLOSED"
    );

    a.send(reserve("part", &[("P", 8)])).await.unwrap();
    b.send(commit_part("part", "1", 5)).await.unwrap();
    assert_eq!(
        refused(&a, commit_part("part", "1", 4)).await,
        "FailedPrecondition EXCEEDS_RESERVATION"
    );
    assert_eq!(refused(&b, commit_part("part", "2", 1)).await, "NotFound LINE_NOT_FOUND");
    assert_eq!(
        refused(&a, release("part").with(|r| r.expected_version = Some(1))).await,
        "Aborted VERSION_CONFLICT"
    );
    let released = b.send(release("part").with(|r| r.expected_version = Some(2))).await.unwrap();
    assert_eq!(
        released.freed,
        [message!(FreedLine { line_id: "1", sku_id: "P", quantity: "3", warehouse_id: WAREHOUSE })]
    );
    assert_eq!(lines(&released.reservation.unwrap()), ["8 = 0+5+3+0"]);
    assert_eq!(a.stock("P").await, (15, 0, 15));

    a.send(reserve("pair", &[("X", 2), ("Y", 3)])).await.unwrap();
    let neighbour = item(&a, "Y").await;
    b.send(commit_part("pair", "1", 2)).await.unwrap();
    assert_eq!((a.stock("X").await, item(&a, "Y").await), ((3, 0, 3), neighbour));

    assert_eq!(refused(&a, release("delayed")).await, "NotFound RESERVATION_NOT_FOUND");
    b.send(release("delayed").with(|r| r.allow_missing = true)).await.unwrap();
    assert_eq!(
        refused(&a, reserve("delayed", &[("X", 1)])).await,
        "FailedPrecondition RESERVATION_CLOSED"
    );
    assert_eq!(reservation(&a, "delayed").await.state(), ReservationState::Released);
    stack.finish().await;
}

#[tokio::test]
async fn an_order_is_amended_picked_short_and_shipped() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 5), ("X/B", 4), ("Y/A", 1), ("Y/B", 1)])).await.unwrap();
    b.send(reserve("order", &[("X", 2)])).await.unwrap();
    a.send(reserve("other", &[("X", 2)])).await.unwrap();
    b.send(amend("order", "1", "X", 3)).await.unwrap();
    a.send(amend("order", "gift", "Y", 1)).await.unwrap();
    assert_eq!(
        refused(&b, amend("order", "1", "X", 8)).await,
        "FailedPrecondition INSUFFICIENT_STOCK"
    );

    // The picker finds one of the five in A.
    a.send(carry("X/A", "bench", 1).with(|r| r.lines[0].reservation_id = some("order")))
        .await
        .unwrap();
    let report = b.send(short_pick("order", "A")).await.unwrap();
    assert_eq!(report.affected_reservation_ids, ["order", "other"]);
    assert_eq!(positions(&a, "X").await, ["A/ 4/0/4", "B/ 4/4/0", "bench/ 1/1/0"]);
    assert_eq!(a.send(short_pick("other", "A")).await.unwrap().lock_id, report.lock_id);
    assert_eq!(rows(&b, &list_locks(), 10).await[0].lock_id, report.lock_id);

    b.send(commit_part("order", "gift", 1).with(|r| r.lines[0].location_id = some("B")))
        .await
        .unwrap();
    let shipped = a.send(commit("order")).await.unwrap().reservation.unwrap();
    let sources = shipped.lines.iter().flat_map(|line| &line.committed_from);
    let sources: Vec<_> =
        sources.map(|from| format!("{} {}", from.location_id, from.quantity)).collect();
    assert_eq!(sources, ["bench 1", "B 2", "B 1"]);
    assert_eq!(positions(&b, "Y").await, ["A/ 1/0/0"]);

    b.send(count("X/A", 4, 1)).await.unwrap();
    assert_eq!(rows(&a, &list_locks(), 10).await, []);
    assert_eq!(a.stock("X").await, (3, 2, 1));
    stack.finish().await;
}

async fn until_past(stack: &Stack, deadline: Option<prost_types::Timestamp>) {
    let sql = format!("SELECT count(*) WHERE now() > '{}'", deadline.unwrap());
    eventually_eq(1, async || stack.postgres().number(&sql).await).await;
}

#[tokio::test]
async fn a_deadline_is_exact_and_only_moves_while_there_is_one() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 10)).await.unwrap();
    let instant = Duration::from_millis(1);

    let first = b.send(cart("paid", &[("X", 1)], HOUR)).await.unwrap().reservation.unwrap();
    let deadline = first.expire_time.unwrap().seconds;
    assert_eq!(deadline - first.create_time.unwrap().seconds, 3600);
    let extended = a.send(extend("paid", 3 * HOUR)).await.unwrap().reservation.unwrap();
    assert!(extended.expire_time.unwrap().seconds > deadline + 3600);
    assert_eq!(b.send(confirm("paid")).await.unwrap().reservation.unwrap().expire_time, None);
    assert_eq!(
        a.send(extend("paid", instant)).await.unwrap().reservation.unwrap().expire_time,
        None
    );

    let late: [AnyCall; 4] = [
        commit("0").into(),
        confirm("1").into(),
        extend("2", HOUR).into(),
        amend("3", "1", "X", 1).into(),
    ];
    for (n, call) in late.iter().enumerate() {
        let id = n.to_string();
        let held = a.send(cart(&id, &[("X", 4)], instant)).await.unwrap().reservation.unwrap();
        until_past(&stack, held.expire_time).await;
        assert_eq!(refusal(call.send(&b).await), "RESERVATION_EXPIRED", "{}", call.name);
        assert_eq!(reservation(&a, &id).await.state(), ReservationState::Expired);
        assert_eq!(a.stock("X").await, (10, 1, 9));
    }

    b.send(cart("abandoned", &[("X", 9)], Duration::from_millis(300))).await.unwrap();
    eventually_eq((10, 1, 9), async || a.stock("X").await).await;
    assert_eq!(lines(&reservation(&a, "abandoned").await), ["9 = 0+0+9+0"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_hold_that_expires_during_an_outage_is_freed_once() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 10)).await.unwrap();
    let held = a.send(cart("cart", &[("X", 3)], Duration::from_secs(2))).await.unwrap();
    b.displayed("X").await;
    tokio::join!(a.kill(), b.kill());
    until_past(&stack, held.reservation.unwrap().expire_time).await;

    tokio::join!(a.restart(), b.restart());
    for replica in [&a, &b] {
        eventually_eq((10, 0, 10), async || replica.displayed("X").await).await;
    }
    let kinds: Vec<_> = history(&a, "X").await.iter().map(Change::kind).collect();
    assert_eq!(kinds, [ChangeKind::Receive, ChangeKind::Reserve, ChangeKind::Expire]);
    stack.finish().await;
}

#[tokio::test]
async fn a_step_on_an_unknown_sku_is_a_change_on_the_other_items() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 5)).await.unwrap();
    let order = reserve("o", &[("X", 1), ("unknown", 3)]);
    a.send(order.with(|r| r.set_policy(ShortagePolicy::WholeLines))).await.unwrap();
    let changed = |outcome: Option<Outcome>| -> Vec<_> {
        outcome.unwrap().changes.into_iter().map(|change| (change.sku_id, change.version)).collect()
    };

    let amended = b.send(amend("o", "2", "unknown", 2)).await.unwrap();
    assert_eq!(changed(amended.outcome), [("X".to_owned(), 3)]);
    let line = ReleaseLine { line_id: "2".into(), quantity: "2".into(), ..Default::default() };
    let released = a.send(release("o").with(|r| (r.all, r.lines) = (false, vec![line]))).await;
    assert_eq!(changed(released.unwrap().outcome), [("X".to_owned(), 4)]);
    assert_eq!(b.stock("X").await, (5, 1, 4));
    stack.finish().await;
}
