//! `WarehouseService`. Each step goes to another replica than the one before.

use super::calls::*;

#[tokio::test]
async fn counts_and_corrections_let_the_physical_truth_win() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("S", 10), ("U", 10), ("X", 10)])).await.unwrap();

    b.send(reserve("gone", &[("S", 2)])).await.unwrap();
    a.send(commit("gone")).await.unwrap();
    let stale = b.send(count("S", 10, 9)).await.unwrap_err();
    assert_eq!((stale.code(), reason(&stale).as_str()), (tonic::Code::Aborted, "COUNT_CONFLICT"));
    assert!(stale.message().starts_with("line 1: SKU S"), "{stale:?}");
    a.send(count("S", "", 9).with(|r| r.force = true)).await.unwrap();
    assert_eq!(b.stock("S").await, (9, 0, 9));

    a.send(reserve("under", &[("U", 4)])).await.unwrap();
    assert_eq!(b.send(count("U", 10, 8)).await.unwrap().affected_reservation_count, 0);
    assert_eq!(a.stock("U").await, (8, 4, 4));

    a.send(reserve("older", &[("X", 4)])).await.unwrap();
    b.send(reserve("newer", &[("X", 4)])).await.unwrap();
    assert_eq!(a.send(count("X", 10, 5)).await.unwrap().affected_reservation_ids, ["newer"]);
    assert_eq!(b.stock("X").await, (5, 5, 0));
    assert_eq!(history(&b, "X").await[3].reservation_ids, ["newer"]);
    assert_eq!(lines(&reservation(&b, "newer").await), ["4 = 1+0+0+3"]);
    assert_eq!(b.send(release("newer")).await.unwrap().freed[0].quantity, "1");

    assert_eq!(refused(&a, adjust("X", -6)).await, "FailedPrecondition INSUFFICIENT_STOCK");
    b.send(adjust("X/found", "+0.5")).await.unwrap();
    assert_eq!(a.send(adjust("X", -2)).await.unwrap().affected_reservation_ids, ["older"]);
    assert_eq!(lines(&reservation(&b, "older").await), ["4 = 3.5+0+0+0.5"]);
    assert_eq!(history(&b, "X").await.pop().unwrap().reason, "audit");
    stack.finish().await;
}

#[tokio::test]
async fn among_many_holders_those_with_a_deadline_give_way_first_and_then_the_newest() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 60)).await.unwrap();
    let id = |n: u32| format!("o{:02}", 99 - n);
    for n in 0..60 {
        let order = cart(&id(n), &[("X", 1)], HOUR).with(|r| r.ttl = r.ttl.filter(|_| n < 20));
        a.send(order).await.unwrap();
    }
    b.send(confirm(&id(0))).await.unwrap();

    let affected = b.send(adjust("X", -24)).await.unwrap().affected_reservation_ids;
    assert_eq!(affected, (1..20).chain(55..60).rev().map(id).collect::<Vec<_>>());
    stack.finish().await;
}

#[tokio::test]
async fn a_recall_cannot_leak() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/bad", 10), ("X/B/good", 1)])).await.unwrap();
    b.send(reserve("order", &[("X", 2)])).await.unwrap();
    a.send(lock("damage", "X", 3).with(|r| r.batch_no = some("bad"))).await.unwrap();
    assert_eq!(refused(&b, lock("damage", "X", 1)).await, "AlreadyExists LOCK_EXISTS");
    assert_eq!(refused(&a, unlock_part("damage", 4)).await, "FailedPrecondition EXCEEDS_LOCK");

    assert_eq!(
        b.send(recall("recall", "X", "bad")).await.unwrap().affected_reservation_ids,
        ["order"]
    );
    a.send(unlock("damage")).await.unwrap();
    b.send(stock_up(&[("X/A/bad", 1)])).await.unwrap();
    a.send(quarantine("X/returns/bad", 2, "inspection")).await.unwrap();
    b.send(unlock("inspection")).await.unwrap();
    a.send(carry("X/A/bad", "cage", 4).with(|r| r.lines[0].lock_id = some("recall")))
        .await
        .unwrap();

    let expected = ["A/bad 7/0/7", "B/good 1/1/0", "cage/bad 4/0/4", "returns/bad 2/0/2"];
    assert_eq!(positions(&b, "X").await, expected);
    let [held] = &rows(&b, &list_locks(), 10).await[..] else { panic!("one lock is in force") };
    assert_eq!([&held.lock_id, &held.reason, &held.quantity], ["recall", "recall", "13"]);
    assert_eq!(
        (held.all, &held.location_id, &held.batch_no, held.positions.len()),
        (true, &None, &some("bad"), 3)
    );

    b.send(unlock_part("recall", 3).with(|r| r.write_off = true)).await.unwrap();
    a.send(unlock("recall")).await.unwrap();
    assert_eq!(b.stock("X").await, (11, 2, 9));
    assert_eq!(refused(&b, unlock("recall")).await, "NotFound LOCK_NOT_FOUND");
    assert_eq!(lines(&reservation(&a, "order").await), ["2 = 2+0+0+0"]);
    stack.finish().await;
}

#[tokio::test]
async fn an_expired_batch_is_locked_and_can_be_written_off() {
    let (stack, a, b) = two_replicas().await;
    let past = from_now(-3600);
    a.send(perishable("X//old", 5, past)).await.unwrap();
    b.send(perishable("X//good", 5, from_now(3600))).await.unwrap();
    assert_eq!(
        refused(&a, reserve("six", &[("X", 6)])).await,
        "FailedPrecondition INSUFFICIENT_STOCK"
    );
    b.send(reserve("five", &[("X", 5)])).await.unwrap();
    assert_eq!(positions(&a, "X").await, ["/good 5/5/0", "/old 5/0/5"]);
    let lock_id = rows(&a, &list_locks(), 10).await.remove(0).lock_id;
    a.send(unlock(&lock_id).with(|r| r.write_off = true)).await.unwrap();
    assert_eq!(b.stock("X").await, (5, 5, 0));

    let relabelled = perishable("X//old", 1, from_now(3600));
    assert_eq!(refused(&b, relabelled).await, "FailedPrecondition BATCH_EXPIRY_CONFLICT");
    a.send(stock_up(&[("X//old", 1)])).await.unwrap();
    let returned = item(&b, "X").await.positions.remove(1);
    assert_eq!((returned.expire_time, returned.locked.as_str()), (Some(past), "1"));

    // Nobody writes to this item after its batch expires, so it is the sweeper that locks it.
    a.send(stock_up(&[("Y//good", 5)])).await.unwrap();
    b.send(perishable("Y//soon", 5, from_now(1))).await.unwrap();
    a.send(reserve("order", &[("Y", 2)])).await.unwrap();
    eventually_eq(vec!["/good 5/2/0".to_owned(), "/soon 5/0/5".into()], async || {
        positions(&b, "Y").await
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn goods_move_between_bins_and_warehouses_with_their_batch() {
    let (stack, a, b) = two_replicas().await;
    let expiry = from_now(3600);
    a.send(perishable("X/A/b", 10, expiry)).await.unwrap();
    b.send(carry("X/A/b", "B", 8)).await.unwrap();
    let [from, to] = &item(&a, "X").await.positions[..] else { panic!("two positions") };
    assert_eq!((to.receive_time, to.expire_time), (from.receive_time, Some(expiry)));
    assert_eq!(refused(&a, carry("X/A/b", "B", 3)).await, "FailedPrecondition INSUFFICIENT_STOCK");

    let west = async || {
        b.send(get_stock("X").with(|r| r.warehouse_id = WEST.into())).await.unwrap().stock.unwrap()
    };
    assert_eq!(a.send(dispatch("t", "X/B/b", 6)).await.unwrap().outcome.unwrap().changes.len(), 2);
    let awaiting = west().await;
    assert_eq!((totals(&awaiting), awaiting.in_transit.as_str()), ((0, 0, 0), "6"));
    assert_eq!(refused(&b, deliver("t", "X/D/b", 7)).await, "FailedPrecondition EXCEEDS_TRANSFER");
    assert_eq!(refused(&a, deliver("t", "X/D/c", 1)).await, "NotFound LINE_NOT_FOUND");
    b.send(deliver("t", "X/D/b", 3)).await.unwrap();
    let last =
        deliver("t", "X/D/b", 1).with(|r| (r.close, r.lines[0].lock_id) = (true, some("wet")));
    let transfer = a.send(last).await.unwrap().transfer.unwrap();

    let line = &transfer.lines[0];
    assert_eq!(
        [&line.dispatched, &line.in_transit, &line.received, &line.written_off],
        ["6", "0", "4", "2"]
    );
    assert_eq!((transfer.closed, transfer.version), (true, 3));
    let arrived = west().await;
    assert_eq!((totals(&arrived), arrived.in_transit.as_str()), ((4, 0, 3), "0"));
    assert_eq!(arrived.positions[0].expire_time, Some(expiry));
    for warehouse in ["", WAREHOUSE, WEST] {
        let read = b.send(get_transfer("t").with(|r| r.warehouse_id = warehouse.into())).await;
        assert_eq!(read.unwrap().transfer.as_ref(), Some(&transfer));
    }
    let elsewhere = get_transfer("t").with(|r| r.warehouse_id = "north".into());
    assert_eq!(refused(&b, elsewhere).await, "NotFound TRANSFER_NOT_FOUND");
    assert_eq!(refused(&b, get_transfer("u")).await, "NotFound TRANSFER_NOT_FOUND");

    a.send(safety_stock("X", 3)).await.unwrap();
    let kept = item(&b, "X").await;
    assert_eq!(
        [&kept.on_hand, &kept.available, &kept.buffered, &kept.safety_stock],
        ["4", "1", "3", "3"]
    );
    assert_eq!(
        refused(&b, reserve("o", &[("X", 2)])).await,
        "FailedPrecondition INSUFFICIENT_STOCK"
    );
    a.send(safety_stock("X", 0)).await.unwrap();
    b.send(reserve("o", &[("X", 4)])).await.unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn unnamed_goods_that_arrive_to_find_another_expiry_are_told_the_way_in() {
    let (stack, a, b) = two_replicas().await;
    let (expiry, to_west) = (from_now(3600), |r: &mut ReceiveStockRequest| {
        r.warehouse_id = WEST.into();
    });
    a.send(perishable("X/A", 5, expiry)).await.unwrap();
    b.send(dispatch("t", "X/A", 3)).await.unwrap();
    a.send(perishable("X/D", 1, from_now(7200)).with(to_west)).await.unwrap();

    let conflict = "FailedPrecondition BATCH_EXPIRY_CONFLICT";
    assert_eq!(refused(&b, dispatch("u", "X/A", 1)).await, conflict);
    let status = a.send(deliver("t", "X/D", 3)).await.unwrap_err();
    assert_eq!(reason(&status), "BATCH_EXPIRY_CONFLICT");
    assert!(status.message().contains("close the transfer"), "{status:?}");

    let close = deliver("t", "X/D", 3).with(|r| (r.close, r.lines) = (true, Vec::new()));
    b.send(close).await.unwrap();
    a.send(perishable("X/D/t", 3, expiry).with(to_west)).await.unwrap();
    let west = b.send(get_stock("X").with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    let west = west.stock.unwrap();
    assert_eq!((totals(&west), west.in_transit.as_str()), ((4, 0, 4), "0"));
    stack.finish().await;
}
