//! A retry gets the first answer and changes nothing.

use futures_util::future::join_all;
use prost::Message;
use tonic_types::StatusExt;

use super::calls::*;

/// `outcome` is field 1 of every write's reply.
fn outcome(reply: &[u8]) -> Outcome {
    ReceiveStockResponse::decode(reply).unwrap().outcome.unwrap()
}

/// A reply's outcome as it was first given, and its other fields.
fn first_answer(reply: &[u8]) -> (Outcome, Vec<u8>) {
    let length = ReceiveStockResponse { outcome: Some(outcome(reply)) }.encoded_len();
    (Outcome { replayed: false, ..outcome(reply) }, reply[length..].to_vec())
}

#[tokio::test]
async fn every_write_replays_on_any_replica_and_after_a_restart() {
    let (stack, a, b) = two_replicas().await;
    let mut answered = Vec::new();
    for (write, _) in every_write() {
        let reply = write.send(&a).await.unwrap();
        assert!(!outcome(&reply).replayed && !outcome(&reply).changes.is_empty(), "{}", write.name);
        answered.push((write, first_answer(&reply)));
    }
    let before = facts(&stack).await;

    b.restart().await;
    for (write, first) in &answered {
        for replica in [&a, &b] {
            let reply = write.send(replica).await.unwrap();
            assert!(outcome(&reply).replayed, "{}", write.name);
            assert_eq!(first_answer(&reply), *first, "{}", write.name);
            let altered = write.with_field("operator_id", "another").send(replica).await;
            assert_eq!(refusal(altered), "REQUEST_ID_REUSED", "{}", write.name);
        }
    }
    assert_eq!(facts(&stack).await, before);
    stack.finish().await;
}

#[tokio::test]
async fn every_write_sent_many_times_at_once_applies_once() {
    let (stack, a, b) = two_replicas().await;
    for (write, kind) in every_write() {
        let copies = join_all((0..20).map(|n| write.send([&a, &b][n % 2]))).await;
        let replies: Vec<_> = copies.into_iter().map(Result::unwrap).collect();

        let originals = replies.iter().filter(|reply| !outcome(reply).replayed).count();
        assert_eq!(originals, 1, "{}", write.name);
        assert!(replies.iter().all(|reply| first_answer(reply) == first_answer(&replies[0])));
        let Outcome { request_id, changes, .. } = outcome(&replies[0]);
        if let Some(kind) = kind {
            let list = message!(ListChangesRequest { owner_id: OWNER, request_id: request_id });
            let recorded = rows(&a, &list, 100).await;
            assert_eq!(
                recorded.iter().map(Change::kind).collect::<Vec<_>>(),
                vec![kind; changes.len()]
            );
        }
    }
    assert_eq!(positions(&b, "X").await, ["A/ 15/0/2", "A/L1 5/0/0", "B/ 45/7/0", "C/ 7/0/0"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_warm_replica_follows_every_write_through_another() {
    let (stack, a, b) = two_replicas().await;
    let shown = async |warehouse: &str| {
        let request =
            display("X").with(|r| (r.warehouse_id, r.include_positions) = (warehouse.into(), true));
        b.send(request).await.unwrap().stock
    };
    assert_eq!((shown(WAREHOUSE).await, shown(WEST).await), (None, None));

    for (write, _) in every_write().iter().filter(|(_, kind)| kind.is_some()) {
        for ChangeRef { warehouse_id, .. } in outcome(&write.send(&a).await.unwrap()).changes {
            let truth = a.send(get_stock("X").with(|r| r.warehouse_id.clone_from(&warehouse_id)));
            eventually_eq(truth.await.unwrap().stock, async || shown(&warehouse_id).await).await;
        }
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_refusal_is_remembered_and_an_id_has_one_meaning() {
    let (stack, a, b) = two_replicas().await;
    let early: [AnyCall; 5] = [
        reserve("late", &[("X", 1)]).into(),
        commit("order").into(),
        unlock("damage").into(),
        deliver("truck", "X", 1).into(),
        adjust("X/B", -1).into(),
    ];
    let refusals = join_all(early.iter().map(|call| call.send(&a))).await;
    for (write, _) in every_write().iter().filter(|(_, kind)| kind.is_some()) {
        write.send(&a).await.unwrap();
    }

    // Each would succeed now.
    let before = facts(&stack).await;
    for (call, first) in early.iter().zip(refusals) {
        for replica in [&a, &b] {
            let (first, again) =
                (first.as_ref().unwrap_err(), call.send(replica).await.unwrap_err());
            assert_eq!((again.code(), again.message()), (first.code(), first.message()));
            let mut info = again.get_details_error_info().unwrap();
            assert!(info.metadata.remove("replayed").is_some());
            let told = first.get_details_error_info().unwrap();
            assert_eq!((info.reason, info.metadata), (told.reason, told.metadata));
            let lines =
                |status: &tonic::Status| format!("{:?}", status.get_details_precondition_failure());
            assert_eq!(lines(&again), lines(first));
        }
        let altered = call.with_field("biz_no", "other").send(&b).await;
        assert_eq!(refusal(altered), "REQUEST_ID_REUSED");
    }
    assert_eq!(facts(&stack).await, before);
    for call in &early {
        call.with_field("request_id", &request_id()).send(&b).await.unwrap();
    }

    // These two encode alike, but are different calls.
    a.send(reserve("twin", &[("X", 1)])).await.unwrap();
    let first = confirm("twin");
    a.send(first.clone()).await.unwrap();
    let twin = DeleteProductRequest::decode(&*first.encode_to_vec()).unwrap();
    assert_eq!(refused(&b, twin).await, "AlreadyExists REQUEST_ID_REUSED");

    // Bad input read no state, so its id stays free; and each owner has ids of its own.
    let receipt = receive("Y", 1);
    assert_eq!(refusal(a.send(receipt.clone().with(|r| r.lines.clear())).await), "INVALID_FIELD");
    for owner in [OWNER, "globex"] {
        let reply = b.send(receipt.clone().with(|r| r.owner_id = owner.into())).await.unwrap();
        assert!(!reply.outcome.unwrap().replayed);
    }

    // Different content under one id, at once.
    let id = request_id();
    let rivals = (0..10).map(|n| {
        [&a, &b][n % 2].send(receive(&format!("Z{n}"), 1).with(|r| r.request_id.clone_from(&id)))
    });
    let lost = join_all(rivals).await.into_iter().filter_map(Result::err);
    assert_eq!(lost.map(|status| reason(&status)).collect::<Vec<_>>(), ["REQUEST_ID_REUSED"; 9]);
    stack.finish().await;
}

#[tokio::test]
async fn an_id_past_its_retention_is_free_only_if_it_was_never_applied() {
    let stack = Stack::builder().env("STOCKADE_ANSWER_RETENTION", "200ms").start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let forgotten = async || {
        let answers = "SELECT count(*) FROM stockade.answers";
        eventually_eq(0, async || postgres.number(answers).await).await;
    };
    let order = reserve("o", &[("X", 1)]).with(|r| r.request_id = "again".into());
    assert_eq!(refusal(a.send(order.clone()).await), "INSUFFICIENT_STOCK");
    forgotten().await;
    assert_eq!(postgres.number("SELECT count(*) FROM stockade.requests").await, 0);

    let receipt = receive("X", 5).with(|r| r.request_id = "again".into());
    let tombstone = release("never").with(|r| r.allow_missing = true);
    let applied: [AnyCall; 3] = [receipt.into(), put_product("X").into(), tombstone.into()];
    for write in &applied {
        write.send(&a).await.unwrap();
    }
    forgotten().await;
    for write in applied.iter().chain([&order.into()]) {
        let status = write.send(&a).await.unwrap_err();
        assert_eq!(status.code(), tonic::Code::AlreadyExists);
        assert_eq!(reason(&status), "REQUEST_ALREADY_APPLIED", "{}", write.name);
    }

    assert_eq!(a.stock("X").await, (5, 0, 5));
    let list = message!(ListChangesRequest { owner_id: OWNER, request_id: "again" });
    assert_eq!(rows(&a, &list, 2).await, history(&a, "X").await);
    let by_hand =
        sqlx::query("DELETE FROM stockade.requests").execute(&mut postgres.connect().await).await;
    assert!(by_hand.unwrap_err().to_string().contains("may not be changed by hand"));
    stack.finish().await;
}

#[tokio::test]
async fn a_refusal_that_performed_an_expiry_is_not_later_called_applied() {
    let stack = Stack::builder().env("STOCKADE_ANSWER_RETENTION", "200ms").start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    a.send(receive("X", 5)).await.unwrap();
    hide_deadlines(postgres).await;
    a.send(cart("late", &[("X", 1)], std::time::Duration::from_micros(1))).await.unwrap();

    let shipment = commit("late");
    for _ in 0..2 {
        assert_eq!(refusal(a.send(shipment.clone()).await), "RESERVATION_EXPIRED");
        postgres.until("NOT EXISTS (SELECT FROM stockade.answers)").await;
    }
    assert_eq!(history(&a, "X").await[2].request_id, shipment.request_id);
    stack.finish().await;
}

#[tokio::test]
async fn a_retry_is_answered_among_slow_commits_of_other_items() {
    let (stack, a) = one_replica().await;
    let first = receive("X", 1);
    a.send(first.clone()).await.unwrap();
    // As a distant synchronous standby would have it.
    let slow = "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(0.08); RETURN NULL; END';
                CREATE TRIGGER slow AFTER INSERT ON stockade.outbox EXECUTE FUNCTION slow()";
    stack.postgres().execute(slow).await;

    let (mut others, mut retry) = (Vec::new(), None);
    for n in 0..400 {
        others.push(tokio::spawn(a.send(receive(&format!("S{n}"), 1))));
        if n == 100 {
            retry = Some(tokio::spawn(a.send(first.clone())));
        }
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }

    assert!(retry.unwrap().await.unwrap().unwrap().outcome.unwrap().replayed);
    for other in others {
        other.await.unwrap().unwrap();
    }
    let failed_commits = a.metric("stockade_db_conflicts_total", &[("kind", "taken")]).await;
    assert!(failed_commits < 2.0, "{failed_commits}");
    stack.finish().await;
}
