//! Many callers at once, over two replicas.

use futures_util::future::join_all;

use super::calls::*;

#[tokio::test]
async fn fifty_orders_for_five_units_sell_five() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 5)).await.unwrap();

    let orders = (0..50).map(|n| [&a, &b][n % 2].send(reserve(&format!("o{n}"), &[("X", 1)])));
    let refusals: Vec<_> = join_all(orders).await.into_iter().filter_map(Result::err).collect();

    assert_eq!(refusals.iter().map(reason).collect::<Vec<_>>(), ["INSUFFICIENT_STOCK"; 45]);
    assert_eq!(b.stock("X").await, (5, 5, 0));
    stack.finish().await;
}

#[tokio::test]
async fn shuffled_orders_neither_fail_nor_deadlock() {
    let (stack, a, b) = counting_deadlocks().await;
    let skus = ["A", "B", "C", "D", "E", "F"];
    a.send(stock_up(&skus.map(|sku| (sku, 1000)))).await.unwrap();

    let replicas = [&a, &b];
    let workers = (0..32_usize).map(async |worker| {
        let (mut rng, mut shipped) = (fastrand::Rng::with_seed(worker as u64), Vec::new());
        for round in 0..8 {
            let (id, mut lines) = (format!("{worker}-{round}"), skus.map(|sku| (sku, 1)));
            rng.shuffle(&mut lines);
            let lines = &lines[..rng.usize(2..=6)];
            replicas[worker % 2].send(reserve(&id, lines)).await.unwrap();
            let closer = replicas[rng.usize(..2)];
            if rng.bool() {
                closer.send(commit(&id)).await.unwrap();
                shipped.extend(lines.iter().map(|(sku, _)| *sku));
            } else {
                closer.send(release(&id)).await.unwrap();
            }
        }
        shipped
    });
    let shipped = join_all(workers).await.concat();

    for sku in skus {
        let left = 1000 - shipped.iter().map(|gone| i64::from(*gone == sku)).sum::<i64>();
        assert_eq!(a.stock(sku).await, (left, 0, left));
    }
    assert_eq!(deadlocks(&stack).await, 0);
    stack.finish().await;
}

#[tokio::test]
async fn a_rule_that_needs_more_items_than_its_dry_run_found_does_not_deadlock() {
    let (stack, a, b) = counting_deadlocks().await;
    a.send(stock_up(&[("A", 1000), ("B", 1000)])).await.unwrap();

    // On its own outdated copy of B, a replica refuses the pick. Granted, it changes A too.
    let replicas = [&a, &b];
    let workers = (0..6_usize).map(async |worker| {
        let (own, other) = (replicas[worker % 2], replicas[1 - worker % 2]);
        for round in 0..60 {
            let (id, at) = (format!("{worker}-{round}"), format!("B/bin-{worker}"));
            own.send(cart(&id, &[("A", 1), ("B", 1)], HOUR)).await.unwrap();
            other.send(stock_up(&[(&at, 1)])).await.unwrap();
            own.send(pick(&id, &at, "TOTE", 1)).await.unwrap();
        }
    });
    join_all(workers).await;
    assert_eq!(deadlocks(&stack).await, 0);
}

/// By default, the service's `lock_timeout` ends a deadlock before PostgreSQL has looked for one.
async fn counting_deadlocks() -> (Stack, Replica, Replica) {
    let stack =
        Stack::builder().replicas(2).postgres_setting("deadlock_timeout=20ms").start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    (stack, a, b)
}

async fn deadlocks(stack: &Stack) -> i64 {
    stop_for_statistics(stack).await;
    stack.postgres().number("SELECT sum(deadlocks)::bigint FROM pg_stat_database").await
}

#[tokio::test]
async fn a_deadlock_with_an_outside_session_is_counted_and_fails_no_order() {
    let (stack, a, _) = counting_deadlocks().await;
    a.send(stock_up(&[("A", 1), ("B", 1)])).await.unwrap();
    // It holds B, and asks for A as soon as the order has A and waits for B.
    let backwards = "DO $$ BEGIN
        PERFORM FROM stockade.items WHERE sku_id = 'B' FOR UPDATE;
        PERFORM pg_advisory_lock(1);
        WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'transactionid') LOOP
            PERFORM pg_sleep(0.001);
        END LOOP;
        PERFORM FROM stockade.items WHERE sku_id = 'A' FOR UPDATE;
        EXCEPTION WHEN deadlock_detected THEN END $$";
    let order = async {
        stack
            .postgres()
            .until("EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 1)")
            .await;
        a.send(reserve("both", &[("A", 1), ("B", 1)])).await.unwrap();
    };
    tokio::join!(stack.postgres().execute(backwards), order);
    assert_eq!(deadlocks(&stack).await, 1);
    stack.finish().await;
}

#[tokio::test]
async fn each_change_starts_where_the_one_before_ended() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 1000)).await.unwrap();

    let writes = (0..500).map(async |n| {
        let replica = [&a, &b][n % 2];
        match n % 5 {
            0 | 1 => replica.send(receive("X", 1)).await.unwrap().outcome,
            2 => replica.send(adjust("X", -1)).await.unwrap().outcome,
            _ => replica.send(reserve(&format!("o{n}"), &[("X", 2)])).await.unwrap().outcome,
        }
    });
    let outcomes = join_all(writes).await;

    let changes = history(&b, "X").await;
    assert!(changes.iter().map(|change| change.version).eq(1..=501));
    for pair in changes.windows(2) {
        assert_eq!(pair[0].movements[0].after, pair[1].movements[0].before);
    }
    for Outcome { request_id, changes: made, .. } in outcomes.into_iter().flatten() {
        let change = &changes[usize::try_from(made[0].version).unwrap() - 1];
        assert_eq!((&change.request_id, &change.event_id), (&request_id, &made[0].event_id));
    }
    assert_eq!(a.stock("X").await, (1100, 400, 700));
    stack.finish().await;
}

#[tokio::test]
async fn orders_that_come_while_a_group_waits_for_its_locks_are_each_served_once() {
    let (stack, a, b) = two_replicas().await;
    let skus = ["hot", "other", "disabled"];
    a.send(stock_up(&skus.map(|sku| (sku, 600)))).await.unwrap();
    a.send(put_product("disabled").with(|r| r.status = ProductStatus::Disabled.into()))
        .await
        .unwrap();

    let callers = (0..40_usize).map(async |caller| {
        let (mut rng, mut answers) = (fastrand::Rng::with_seed(caller as u64), Vec::new());
        for round in 0..25 {
            let sku = skus[rng.usize(..30).saturating_sub(27)];
            let answer =
                [&a, &b][caller % 2].send(reserve(&format!("{caller}-{round}"), &[(sku, 1)]));
            answers.push((sku, answer.await.err().map_or_default(|status| reason(&status))));
        }
        answers
    });
    let answers = join_all(callers).await.concat();

    let asked = |sku| answers.iter().filter(|(of, _)| *of == sku).count();
    let got = |sku, reason: &str| {
        answers.iter().filter(|answer| **answer == (sku, reason.into())).count()
    };
    assert_eq!((got("hot", ""), got("hot", "INSUFFICIENT_STOCK")), (600, asked("hot") - 600));
    assert_eq!(
        (got("other", ""), got("disabled", "PRODUCT_UNAVAILABLE")),
        (asked("other"), asked("disabled"))
    );
    assert_eq!(
        (a.stock("hot").await.1, a.stock("other").await.1),
        (600, asked("other").try_into().unwrap())
    );
    stack.finish().await;
}

#[tokio::test]
async fn of_rivals_for_one_version_or_id_exactly_one_wins() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 100)).await.unwrap();
    let race = async |make: &dyn Fn(usize) -> AnyCall| {
        let rivals = (0..12).map(async |n| make(n).send([&a, &b][n % 2]).await);
        let lost = join_all(rivals).await.into_iter().filter_map(Result::err);
        lost.map(|status| reason(&status)).collect::<Vec<_>>()
    };

    let at_version = |_| adjust("X", -1).with(|r| r.lines[0].expected_version = Some(1)).into();
    assert_eq!(race(&at_version).await, ["VERSION_CONFLICT"; 11]);
    assert_eq!(race(&|_| reserve("one", &[("X", 1)]).into()).await, ["RESERVATION_EXISTS"; 11]);
    assert_eq!(race(&|_| commit("one").into()).await, ["RESERVATION_CLOSED"; 11]);
    assert_eq!(race(&|n| recall("one", &format!("new{n}"), "").into()).await, ["LOCK_EXISTS"; 11]);
    assert_eq!(race(&|_| dispatch("one", "X", 1).into()).await, ["TRANSFER_EXISTS"; 11]);
    assert_eq!(race(&|_| deliver("one", "X", 1).into()).await, ["TRANSFER_CLOSED"; 11]);
    let first_version = |_| put_product("X").with(|r| r.expected_version = Some(0)).into();
    assert_eq!(race(&first_version).await, ["VERSION_CONFLICT"; 11]);
    assert_eq!(race(&|_| receive("unseen", 1).into()).await, [""; 0]);

    assert_eq!((a.stock("X").await, b.stock("unseen").await), ((97, 0, 97), (12, 0, 12)));
    stack.finish().await;
}

#[tokio::test]
async fn a_recall_that_races_with_orders_leaves_none_holding_the_batch() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/bad", 100)])).await.unwrap();
    let order = |n: usize| [&a, &b][n % 2].send(reserve(&format!("o{n}"), &[("X", 1)]));
    assert!(join_all((0..30).map(order)).await.iter().all(Result::is_ok));

    let (late, recalled) =
        tokio::join!(join_all((30..80).map(order)), b.send(recall("r", "X", "bad")));

    let granted = 30 + late.iter().flatten().count();
    assert_eq!(recalled.unwrap().affected_reservation_ids.len(), granted);
    assert_eq!(positions(&a, "X").await, ["A/bad 100/0/100"]);
    stack.finish().await;
}

#[tokio::test]
async fn an_import_that_meets_an_order_in_mid_commit_takes_from_the_newest_holder() {
    let (stack, a) = one_replica().await;
    a.send(receive("X", 2)).await.unwrap();
    a.send(reserve("old", &[("X", 1)])).await.unwrap();
    // While the next order commits, others can read the item's holders, and must wait to write.
    let linger = "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                      LOCK stockade.items IN SHARE MODE; PERFORM pg_sleep(0.15); RETURN NULL; END $$;
                  CREATE TRIGGER linger AFTER INSERT ON stockade.reservations EXECUTE FUNCTION linger()";
    stack.postgres().execute(linger).await;

    let import = async {
        let begun = "SELECT (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep')
                          + (SELECT count(*) FROM stockade.reservations WHERE reservation_id = 'new')";
        eventually("the order commits", async || stack.postgres().number(begun).await > 0).await;
        in_background(&a, adjust("X", -1)).await
    };
    let (ordered, imported) = tokio::join!(a.send(reserve("new", &[("X", 1)])), import);

    ordered.unwrap();
    assert_eq!(imported.unwrap().affected_reservation_ids, ["new"]);
    stack.finish().await;
}

#[tokio::test]
async fn only_the_marker_gives_a_write_the_short_queue_of_background_work() {
    let (stack, a) = one_replica().await;
    let slow = "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END';
                CREATE TRIGGER slow AFTER INSERT ON stockade.outbox EXECUTE FUNCTION slow()";
    stack.postgres().execute(slow).await;
    let customs = |n| receive(&format!("S{n}"), 1).with(|r| r.biz_type = "import".into());
    let refusals = |answers: Vec<Result<_, _>>| -> Vec<_> {
        answers.iter().filter_map(|answer| answer.as_ref().err().map(reason)).collect()
    };

    assert_eq!(refusals(join_all((0..300).map(|n| a.send(customs(n)))).await), [""; 0]);
    let marked = refusals(join_all((0..300).map(|n| in_background(&a, customs(n)))).await);
    assert!(!marked.is_empty() && marked.iter().all(|reason| reason == "OVERLOADED"), "{marked:?}");
    stack.finish().await;
}

async fn in_background<C: Call>(client: &Client, message: C) -> Result<C::Response, tonic::Status> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("stockade-priority", "background".parse().unwrap());
    C::call(client.clone(), request).await
}
