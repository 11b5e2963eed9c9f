//! Other users of the database can neither corrupt stock nor stall more than they hold.

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection};

use super::calls::*;

#[tokio::test]
async fn a_row_held_from_outside_stalls_only_its_own_item() {
    let stack =
        Stack::builder().postgres_setting("idle_in_transaction_session_timeout=0").start().await;
    let a = stack.replica(0);
    a.send(stock_up(&[("held", 100), ("free", 100)])).await.unwrap();
    let mut session = stack.postgres().connect().await;
    let mut outside = session.begin().await.unwrap();
    let hold = "SELECT 1 FROM stockade.items WHERE sku_id = 'held' FOR UPDATE";
    assert_eq!(sqlx::query(hold).fetch_all(&mut *outside).await.unwrap().len(), 1);

    // Sent together, so that they meet in the same groups.
    let mut stalled = Vec::new();
    for round in 0..10 {
        let order = reserve(&format!("held-{round}"), &[("held", 1)]);
        stalled.push((tokio::spawn(a.send(order.clone())), order));
        let free = (0..5).map(|n| a.send(reserve(&format!("free-{round}-{n}"), &[("free", 1)])));
        for result in join_all(free).await {
            result.unwrap();
        }
    }
    assert_eq!((a.stock("held").await, a.stock("free").await), ((100, 0, 100), (100, 50, 50)));

    outside.rollback().await.unwrap();
    for (call, order) in stalled {
        if let Err(status) = call.await.unwrap() {
            assert_eq!(status.code(), tonic::Code::Unavailable, "{status:?}");
            a.send(order).await.unwrap();
        }
    }
    assert_eq!(a.stock("held").await, (100, 10, 90));
    stack.finish().await;
}

#[tokio::test]
async fn hand_written_changes_are_refused_with_advice() {
    let (stack, a) = one_replica().await;
    for (write, _) in every_write() {
        write.send(&a).await.unwrap();
    }
    let (before, mut session) = (facts(&stack).await, stack.postgres().connect().await);

    for table in TABLES {
        for statement in [
            format!("UPDATE stockade.{table} SET owner_id = 'globex'"),
            format!("INSERT INTO stockade.{table} SELECT * FROM stockade.{table}"),
            format!("DELETE FROM stockade.{table}"),
            format!("TRUNCATE stockade.{table}"),
        ] {
            let result =
                sqlx::raw_sql(AssertSqlSafe(statement.clone())).execute(&mut session).await;
            let error = result.expect_err(&statement).into_database_error().unwrap();
            let hint = error.downcast_ref::<sqlx::postgres::PgDatabaseError>().hint();
            assert!(hint.is_some_and(|hint| hint.contains("AdjustStock")), "{statement}: {error}");
        }
    }
    assert_eq!(facts(&stack).await, before);
    let readable = "SELECT on_hand::bigint FROM stockade.stock WHERE warehouse_id = 'east'";
    assert_eq!(stack.postgres().number(readable).await, a.stock("X").await.0);
    stack.finish().await;
}
