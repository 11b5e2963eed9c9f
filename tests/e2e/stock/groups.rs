//! Writes that are committed together share rows, and each is still found and treated on its own.

use futures_util::future::{join_all, try_join_all};

use super::calls::*;

const ORDERS: usize = 200;

/// Reserves `X` for orders `o0` and on, all at once. Every third takes batch `b`, the others `a`.
async fn burst(stack: &Stack, replica: &Replica) {
    replica.send(stock_up(&[("X/A/a", 1000), ("X/A/b", 1000)])).await.unwrap();
    let orders = (0..ORDERS).map(|n| {
        replica.send(reserve(&format!("o{n}"), &[("X", 1)]).with(|r| {
            (r.request_id, r.biz_no) = (format!("r{n}"), "wave".into());
            r.lines[0].batch_no = some(if n % 3 == 0 { "b" } else { "a" });
        }))
    });
    for granted in join_all(orders).await {
        granted.unwrap();
    }
    let shared = "SELECT least((SELECT max(last_version - first_version + 1) FROM stockade.ledger),
                               (SELECT max(cardinality(reservation_ids)) FROM stockade.holds))";
    assert!(stack.postgres().number(shared).await > 2, "the orders did not meet in groups");
}

#[tokio::test]
async fn changes_that_share_rows_are_listed_one_by_one() {
    let (stack, a) = one_replica().await;
    burst(&stack, &a).await;
    let all = history(&a, "X").await;
    assert!(all.iter().map(|change| change.version).eq(1..=ORDERS as u64 + 1));

    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..30 {
        let (first, size) = (rng.usize(..ORDERS), rng.u16(1..30));
        let (end, batch) = (rng.usize(first..=ORDERS), rng.bool().then_some("b"));
        let list = list_changes("X").with(|r| {
            (r.start_time, r.end_time) = (all[first].create_time, all[end].create_time);
            r.batch_no = batch.map(Into::into);
        });
        let mut expected = all[first..end].to_vec();
        expected.retain(|change| {
            batch.is_none_or(|batch| change.movements.iter().any(|moved| moved.batch_no == batch))
        });
        assert_eq!(rows(&a, &list, size).await, expected, "{list:?} in pages of {size}");

        let change = &all[first];
        for list in [
            message!(ListChangesRequest { owner_id: OWNER, event_id: &change.event_id }),
            message!(ListChangesRequest { owner_id: OWNER, request_id: &change.request_id }),
        ] {
            assert_eq!(rows(&a, &list, size).await, std::slice::from_ref(change));
        }
    }
    let wave = message!(ListChangesRequest { owner_id: OWNER, biz_no: "wave" });
    assert_eq!(rows(&a, &wave, 7).await, all[1..]);

    let r7 = all.iter().find(|change| change.request_id == "r7").unwrap();
    for view in ["changes", "request_changes"] {
        let sql = format!(
            "SELECT sum(version)::bigint FROM stockade.{view}
             WHERE request_id = 'r7' AND event_id = '{}' AND reserved = {} AND kind = 'reserve'",
            r7.event_id, r7.reserved
        );
        assert_eq!(stack.postgres().number(&sql).await.cast_unsigned(), r7.version, "{view}");
    }
    stack.finish().await;
}

#[tokio::test]
async fn holders_that_share_rows_leave_alone_and_give_way_newest_first() {
    let (stack, a) = one_replica().await;
    burst(&stack, &a).await;
    let changes = history(&a, "X").await;
    let mut holders: Vec<_> = (changes[1..].iter())
        .filter(|change| change.movements[0].batch_no == "a")
        .map(|change| change.reservation_ids[0].clone())
        .collect();

    let mut rng = fastrand::Rng::with_seed(3);
    let leaving: Vec<_> = holders.extract_if(.., |_| rng.bool()).collect();
    for released in join_all(leaving.iter().map(|id| a.send(release(id)))).await {
        released.unwrap();
    }
    let open = list_reservations()
        .with(|r| (r.sku_id, r.state) = (some("X"), Some(ReservationState::Active.into())));
    assert_eq!(rows(&a, &open, 50).await.len(), ORDERS - leaving.len());

    for loss in [1, 17, 30] {
        let mut newest = holders.split_off(holders.len() - loss);
        newest.sort();
        let counted = a.send(count("X/A/a", "", holders.len()).with(|r| r.force = true)).await;
        assert_eq!(counted.unwrap().affected_reservation_ids, newest);
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_large_change_has_a_ledger_row_to_itself() {
    let (stack, a) = one_replica().await;
    let bins: Vec<_> = (0..30).map(|bin| (format!("X/{bin}"), 1)).collect();
    let receipts = (0..ORDERS).map(|n| a.send(stock_up(&bins[..if n % 5 == 0 { 30 } else { 1 }])));
    try_join_all(receipts).await.unwrap();

    let longest = |large| {
        format!(
            r#"SELECT max(last_version - first_version + 1) FROM stockade.ledger
               WHERE (changes LIKE '%["29",""]%') = {large}"#
        )
    };
    assert!(stack.postgres().number(&longest(false)).await > 1, "the receipts did not meet");
    assert_eq!(stack.postgres().number(&longest(true)).await, 1);
    stack.finish().await;
}

#[tokio::test]
async fn a_damaged_record_fails_only_its_own_readers() {
    let (stack, a) = one_replica().await;
    a.send(stock_up(&[("X", 1), ("Y", 2)])).await.unwrap();
    let damage =
        "SET stockade.is_service = on; UPDATE stockade.items SET state = '{' WHERE sku_id = 'X'";
    stack.postgres().execute(damage).await;

    let reads = join_all((0..100).map(|n| a.send(get_stock(["X", "Y"][n % 2])))).await;
    let sessions = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()";
    assert!(stack.postgres().number(sessions).await < 40, "each failure cost a connection");
    for pair in reads.chunks(2) {
        assert_eq!(pair[0].as_ref().unwrap_err().code(), tonic::Code::Internal);
        assert_eq!(pair[1].as_ref().unwrap().stock.as_ref().unwrap().on_hand, "2");
    }
}
