//! Migrating a database, and restoring one from a dump.

use futures_util::future::join_all;
use stockade_api::v1::{self as pb, Source};
use stockade_tests::harness::*;
use tokio::process::Command;

use super::probe::*;

async fn migrate(postgres: &Postgres) {
    run(stockade().arg("migrate").env("STOCKADE_DATABASE_URL", postgres.url())).await.success();
}

#[tokio::test]
async fn a_replica_waits_for_migrate_which_may_run_at_once_and_again() {
    let (stack, empty) = tokio::join!(steady().replicas(0).start(), Postgres::start(&[]));
    let a = stack.spawn_replica(&[("STOCKADE_DATABASE_URL", &empty.url())]);
    eventually("the log says what to do", async || a.log().contains("run `stockade migrate`"))
        .await;
    assert_eq!(
        (a.is_ready().await, http_get(a.http_address(), "/livez").await.unwrap().0),
        (false, 200)
    );
    let write = receive("X", 5);
    assert_eq!(refusal(a.send(write.clone()).await), "PRIMARY_UNAVAILABLE");
    assert_eq!(refusal(a.send(display("X")).await), "PRIMARY_UNAVAILABLE");

    join_all((0..4).map(|_| migrate(&empty))).await;
    a.ready().await;
    surely(&a, write).await;
    migrate(&empty).await;
    assert_eq!(
        (a.displayed("X").await, count(&a, "feed_generations_total", &[]).await),
        ((5, 0, 5), 1)
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_replica_that_meets_another_starting_a_generation_never_follows_the_old_one() {
    let stack = steady().replicas(0).start().await;
    let other = stall_relay(stack.postgres()).await;
    let a = stack.spawn_replica(&[]);
    let has_relayed = async || a.is_ready().await || a.log().contains("holds a lock");
    eventually("the replica has called the relay", has_relayed).await;
    drop(other);
    bump(&a, "X").await;
    followed(&a).await;
    assert_eq!(count(&a, "feed_generations_total", &[]).await, 1);
    stack.finish().await;
}

#[tokio::test]
async fn a_dump_restored_into_a_new_server_opens_whole() {
    let (stack, restored) = tokio::join!(steady().start(), Postgres::start(&[]));
    let (a, folder) = (stack.replica(0), temp_folder());
    // The new server's transaction ids are then far behind those in the dump.
    stack.postgres().execute("DO $$ BEGIN FOR n IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$").await;
    a.send(receive_at("X", "A-1", "L1", 10)).await.unwrap();
    a.send(put_product("X", "9.5")).await.unwrap();
    let kept_cursor = Watch::all(&a).await.cursor;
    let (stalled, order) = (stall_relay(stack.postgres()).await, reserve("o", &[("X", 3)]));
    let granted = a.send(order.clone()).await.unwrap();
    let item = a.send(get_stock("X")).await.unwrap();

    let (dump, program) = (folder.path().join("dump"), |name| Command::new(restored.program(name)));
    run(program("pg_dump")
        .args(["--format=custom", "--dbname", &stack.postgres().url(), "--file"])
        .arg(&dump))
    .await
    .success();
    drop(stalled);
    a.send(receive("X", 100)).await.unwrap();
    settled(&stack).await;
    let lost_cursor = Watch::all(&a).await.cursor;
    a.kill().await;
    run(program("pg_restore")
        .args(["--single-transaction", "--no-owner", "--dbname", &restored.url()])
        .arg(&dump))
    .await
    .success();
    migrate(&restored).await;

    // Redis still holds what came after the dump.
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &restored.url())]).await;
    assert_eq!(
        (b.send(get_stock("X")).await.unwrap(), b.discrepancies().await.unwrap()),
        (item, vec![])
    );
    assert_eq!(b.displayed("X").await, (10, 3, 7));
    let product =
        b.send(pb::GetProductRequest { owner_id: OWNER.into(), sku_id: "X".into() }).await;
    assert_eq!(product.unwrap().product.unwrap().price, "9.5");
    let replay = b.send(order).await.unwrap();
    assert!(replay.outcome.unwrap().replayed && replay.reservation == granted.reservation);

    let mut watch = Watch::resume(&b, &kept_cursor).await.unwrap();
    b.send(commit("o")).await.unwrap();
    bump(&b, "Y").await;
    assert_eq!(watch.take(3).await, [("X".into(), 2), ("X".into(), 3), ("Y".into(), 1)]);
    assert_eq!(refusal(Watch::resume(&b, &lost_cursor).await.map(drop)), "CURSOR_EXPIRED");
    eventually_eq(vec![], async || undelivered(&b).await).await;
    assert_eq!(
        (show(&b, "X").await.origin(), b.displayed("X").await),
        ((3, Source::Redis, "local_miss"), (7, 0, 7))
    );

    let by_hand = sqlx::query("UPDATE stockade.items SET free = 99")
        .execute(&mut restored.connect().await)
        .await;
    assert!(by_hand.unwrap_err().to_string().contains("may not be changed by hand"));
    stack.finish().await;
}
