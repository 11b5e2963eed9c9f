//! Work that is too large for one commit: losses under thousands of holders, and backlogs.

use std::time::Duration;

use super::calls::*;

#[tokio::test]
async fn a_recall_under_thousands_of_holders_stops_sales_at_once_and_reaches_them_in_steps() {
    let (stack, a, b) = two_replicas().await;
    let postgres = stack.postgres();
    a.send(stock_up(&[("X/A/bad", 5000)])).await.unwrap();
    send_all(&a, (0..2000).map(|n| reserve(&format!("firm-{n}"), &[("X", 1)]))).await;
    send_all(&a, (0..3000).map(|n| cart(&format!("cart-{n}"), &[("X", 1)], HOUR))).await;
    a.send(stock_up(&[("X/B/good", 2000)])).await.unwrap();
    // This holds the work up part of the way, so that what callers see meanwhile can be checked.
    refuse_updates(postgres, "NEW.reservation_id LIKE 'firm-__%'").await;

    a.send(recall("recall", "X", "bad")).await.unwrap();
    let during = item(&b, "X").await;
    assert_eq!([&during.locked, &during.reserved, &during.available], ["5000", "0", "0"]);
    assert!(during.displaced.is_some());
    assert_eq!(postgres.number("SELECT available::bigint FROM stockade.stock").await, 0);
    assert_eq!(refusal(b.send(reserve("late", &[("X", 1)])).await), "INSUFFICIENT_STOCK");
    let shipped = b.send(commit("firm-0")).await.unwrap().reservation.unwrap();
    assert_eq!(shipped.lines[0].committed_from[0].batch_no, "good");
    assert_eq!(b.discrepancies().await.unwrap(), []);

    postgres.execute("DROP FUNCTION refuse CASCADE").await;
    eventually_eq(None, async || item(&b, "X").await.displaced).await;
    assert_eq!(positions(&a, "X").await, ["A/bad 5000/0/5000", "B/good 1999/1999/0"]);
    let short = "SELECT count(*) FROM stockade.reservation_lines WHERE short > 0";
    let short_carts = format!("{short} AND reservation_id LIKE 'cart%'");
    assert_eq!((postgres.number(short).await, postgres.number(&short_carts).await), (3000, 3000));
    let steps = "SELECT count(*) FROM stockade.changes WHERE kind = 'evict'";
    assert!(postgres.number(steps).await > 1);
    stack.finish().await;
}

#[tokio::test]
async fn an_owner_s_expiry_does_not_wait_for_another_s_backlog() {
    let stack = Stack::builder().without_redis().env("STOCKADE_WRITE_LANES", "1").start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let of_globex = |r: &mut AuthorizeReservationRequest| r.owner_id = "globex".into();
    a.send(receive("X", 4000)).await.unwrap();
    a.send(receive("X", 1).with(|r| r.owner_id = "globex".into())).await.unwrap();
    hide_deadlines(postgres).await;
    let brief = |id: &str| cart(id, &[("X", 1)], Duration::from_micros(1));
    send_all(&a, (0..4000).map(|n| brief(&format!("cart-{n}")))).await;
    a.send(brief("last").with(of_globex)).await.unwrap();

    let reveal = "SET stockade.is_service = on;
                  UPDATE stockade.reservations SET due_time = stockade.to_time(state::jsonb -> 'expire_time')";
    postgres.execute(reveal).await;
    eventually_eq((4000, 0, 4000), async || a.stock("X").await).await;
    let ahead = "SELECT count(*) FROM stockade.changes WHERE kind = 'expire' AND create_time <
                 (SELECT create_time FROM stockade.changes WHERE kind = 'expire' AND owner_id = 'globex')";
    assert!(postgres.number(ahead).await <= 512);
    stack.finish().await;
}

#[tokio::test]
async fn small_requests_that_are_much_work_do_not_share_a_commit() {
    let stack = Stack::builder().without_redis().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let skus: Vec<_> = (0..1000).map(|n| format!("S{n}")).collect();
    let lines: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    a.send(stock_up(&skus.iter().map(|sku| (sku, 40)).collect::<Vec<_>>())).await.unwrap();
    for n in 0..40 {
        a.send(reserve(&format!("o{n}"), &lines)).await.unwrap();
    }

    // A call that outlasts its deadline on a slow machine is sent again.
    let releases = (0..40).map(|n| release(&format!("o{n}"))).map(async |request| {
        eventually("it is released", async || a.send(request.clone()).await.is_ok()).await;
    });
    futures_util::future::join_all(releases).await;
    assert_eq!(a.stock("S999").await, (40, 0, 40));
    let most_changes = "SELECT max(changes)::bigint FROM (
        SELECT sum(cardinality(versions)) AS changes FROM stockade.requests GROUP BY commit_no) commits";
    assert!(postgres.number(most_changes).await <= 10_000);
    stack.finish().await;
}

#[tokio::test]
async fn small_requests_with_large_answers_do_not_share_a_commit_and_all_replay() {
    let stack = Stack::builder().without_redis().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let skus: Vec<_> = (0..1000).map(|n| format!("{n:0>100}")).collect();
    let lines: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    a.send(stock_up(&lines)).await.unwrap();
    a.send(reserve("wide", &lines)).await.unwrap();
    a.send(release("wide")).await.unwrap();

    let releases: Vec<_> = (0..120).map(|_| release("wide")).collect();
    for is_retry in [false, true] {
        let calls = releases.iter().map(async |request| {
            let is_answered = async || {
                a.send(request.clone()).await.is_ok_and(|reply| {
                    assert_eq!(reply.reservation.unwrap().lines.len(), 1000);
                    !is_retry || reply.outcome.unwrap().replayed
                })
            };
            eventually("it is answered", is_answered).await;
        });
        futures_util::future::join_all(calls).await;
    }
    let bytes = "SELECT max(octet_length(bodies))::bigint FROM stockade.answers";
    assert!(postgres.number(bytes).await <= 9 << 20);
    stack.finish().await;
}

#[tokio::test]
async fn a_request_for_more_than_memory_allows_is_refused_and_an_expiry_goes_in_steps() {
    let stack = Stack::builder().without_redis().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let skus: Vec<_> = (0..7).map(|n| format!("S{n}")).collect();
    let lines: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    let receipt = stock_up(&lines);
    a.send(receipt.clone()).await.unwrap();
    a.send(cart("wide", &lines, HOUR)).await.unwrap();
    // Ten thousand standing locks with long reasons make each item 12 MB. Calls would take minutes.
    a.kill().await;
    let grow = "SET stockade.is_service = on;
        UPDATE stockade.items SET state = (state::jsonb || jsonb_build_object('locks', (
            SELECT jsonb_agg(jsonb_build_object('lock_id', 'lock-' || n, 'kind', 'standing', 'reason', repeat('r', 1000),
                'scope', jsonb_build_object('batch_no', n::text), 'holdings', '[]'::jsonb, 'create_time', 1))
            FROM generate_series(1, 10000) n)))::text";
    postgres.execute(grow).await;
    a.restart().await;

    assert!(a.send(receipt).await.unwrap().outcome.unwrap().replayed);
    let refused = a.send(release("wide")).await.unwrap_err();
    assert_eq!(reason(&refused), "LIMIT_EXCEEDED");
    assert!(refused.message().contains("64 MiB"), "{refused:?}");

    let due = "SET stockade.is_service = on; UPDATE stockade.reservations
               SET due_time = now(), state = (state::jsonb || '{\"expire_time\": 1}')::text";
    postgres.execute(due).await;
    postgres.until("(SELECT status FROM stockade.reservations) = 'expired'").await;
    assert_eq!(postgres.number("SELECT sum(reserved)::bigint FROM stockade.items").await, 0);
    stack.finish().await;
}
