//! Warehouses and their zones.

use ZoneUse::{NotForSale, Pick, Reserve};
use futures_util::future::join_all;

use super::*;

type Spoil = fn(&mut PutWarehouseRequest);

fn site() -> PutWarehouseRequest {
    layout(&[("DOCK", NotForSale), ("BULK", Reserve), ("PICK", Pick)])
}

#[tokio::test]
async fn orders_go_to_the_pick_face_then_to_bulk_and_never_to_the_dock() {
    let (stack, a, b) = two_replicas().await;
    a.send(site()).await.unwrap();
    b.send(stock_up(&[("X/DOCK-1", 5), ("X/BULK-1", 5), ("X/PICK-1", 5)])).await.unwrap();
    a.send(reserve("o", &[("X", 6)])).await.unwrap();
    assert_eq!(b.stock("X").await, (15, 6, 4));
    assert_eq!(holdings(&a, "o").await, ["PICK-1/ 5", "BULK-1/ 1"]);
    is_refused(&b, reserve("p", &[("X", 5)]), "INSUFFICIENT_STOCK", "5 not for sale").await;
    let in_sql = "SELECT (locked + not_for_sale)::bigint FROM stockade.positions WHERE zone_use = 'not_for_sale'";
    assert_eq!(stack.postgres().number(in_sql).await, 10);

    a.send(carry("X/DOCK-1", "BULK-2", 5)).await.unwrap();
    assert_eq!(b.stock("X").await, (15, 6, 9));
    is_refused(&a, stock_up(&[("X/PIKC-1", 1)]), "LOCATION_NOT_FOUND", "\"PIKC-1\"").await;
    stack.finish().await;
}

#[tokio::test]
async fn a_new_layout_governs_at_once_and_reaches_the_caches_of_each_item_that_it_affects() {
    let (stack, a, b) = two_replicas().await;
    for part in 0..3 {
        let lines: Vec<_> = (0..800).map(|n| (format!("S{part}-{n}/DOCK"), 1)).collect();
        a.send(stock_up(&lines)).await.unwrap();
    }
    a.send(stock_up(&[("safe/PICK", 1), ("wanted/DOCK", 2)])).await.unwrap();
    b.send(reserve("early", &[("wanted", 1)])).await.unwrap();
    assert_eq!(b.displayed("S2-99").await, (1, 0, 1));

    a.send(site()).await.unwrap();
    assert_eq!(refusal(b.send(reserve("late", &[("wanted", 1)])).await), "INSUFFICIENT_STOCK");
    eventually_eq((1, 0, 0), async || b.displayed("S2-99").await).await;
    stack.postgres().until("NOT EXISTS (SELECT FROM stockade.rezonings)").await;
    let for_sale = "SELECT count(*) FROM stockade.stock WHERE available > 0";
    assert_eq!(stack.postgres().number(for_sale).await, 1);
    assert_eq!(item(&a, "safe").await.version, 1);
    let kinds: Vec<_> = history(&b, "S0-0").await.iter().map(Change::kind).collect();
    assert_eq!(kinds, [ChangeKind::Receive, ChangeKind::Rezone]);
    stack.finish().await;
}

#[tokio::test]
async fn an_item_that_cannot_follow_a_layout_holds_up_no_others() {
    let (stack, a) = one_replica().await;
    a.send(stock_up(&[("X/DOCK", 1), ("Y/DOCK", 1)])).await.unwrap();
    let refuse = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
                  CREATE TRIGGER refuse BEFORE UPDATE ON stockade.items FOR EACH ROW WHEN (OLD.sku_id = 'X') EXECUTE FUNCTION refuse()";
    stack.postgres().execute(refuse).await;
    a.send(site()).await.unwrap();
    stack.postgres().until("NOT EXISTS (SELECT FROM stockade.rezonings)").await;
    assert_eq!(a.stock("Y").await, (1, 0, 0));
}

#[tokio::test]
async fn a_first_receipt_that_races_a_layout_is_not_missed() {
    let (stack, a, b) = two_replicas().await;
    // The receipt stalls after its guards have passed, for longer than the items take to be listed.
    let stall = "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NEW; END';
                 CREATE TRIGGER stall BEFORE INSERT ON stockade.places FOR EACH ROW EXECUTE FUNCTION stall()";
    stack.postgres().execute(stall).await;
    let receipt = tokio::spawn(a.send(stock_up(&[("X/DOCK", 5)])));
    stack
        .postgres()
        .until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')")
        .await;
    b.send(site()).await.unwrap();
    receipt.await.unwrap().unwrap();
    eventually_eq((5, 0, 0), async || b.displayed("X").await).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_warehouse_is_read_back_cached_listed_and_watched() {
    let (stack, a, b) = two_replicas().await;
    let mut watch = b.send(WatchChangesRequest::default()).await.unwrap();
    watch.message().await.unwrap();
    let get = message!(GetWarehouseRequest { owner_id: OWNER, warehouse_id: WAREHOUSE });
    let show = message!(DisplayWarehouseRequest { owner_id: OWNER, warehouse_id: WAREHOUSE });
    assert_eq!(refused(&a, get.clone()).await, "NotFound WAREHOUSE_NOT_FOUND");
    assert!(!b.send(show.clone()).await.unwrap().found);

    let point = Some(Point { latitude: 51.924_42, longitude: -4.477_733 });
    let put =
        PutWarehouseRequest { name: "East".into(), priority: -2, point, paused: true, ..site() };
    let stored = a.send(put.clone()).await.unwrap().warehouse.unwrap();
    assert_eq!(
        (&stored.zones, stored.point, stored.priority, stored.version),
        (&put.zones, point, -2, 1)
    );
    assert_eq!(b.send(get).await.unwrap().warehouse.as_ref(), Some(&stored));
    eventually_eq(Some(stored.clone()), async || b.send(show.clone()).await.unwrap().warehouse)
        .await;
    assert_eq!(b.send(show).await.unwrap().freshness.unwrap().source(), Source::Local);
    let watched = async || watch.message().await.unwrap().unwrap().warehouse_changes.pop();
    assert_eq!(eventually_some("the change is sent", watched).await.event_id, stored.last_event_id);
    let outdated = site().with(|put| put.expected_version = Some(0));
    assert_eq!(refused(&b, outdated).await, "Aborted VERSION_CONFLICT");

    let receipts = ["a", "north", "zeta"]
        .map(|id| a.send(receive("X", 1).with(|r| r.warehouse_id = id.into())));
    assert!(join_all(receipts).await.iter().all(Result::is_ok));
    let listed = rows(&b, &message!(ListWarehousesRequest { owner_id: OWNER }), 1).await;
    let listed: Vec<_> =
        listed.iter().map(|found| (found.warehouse_id.as_str(), found.version)).collect();
    assert_eq!(listed, [("a", 0), ("east", 1), ("north", 0), ("zeta", 0)]);
    stack.finish().await;
}

#[tokio::test]
async fn a_bad_layout_or_id_is_refused_by_its_field_and_changes_nothing() {
    let (stack, a) = one_replica().await;
    let before = facts(&stack).await;
    let cases: [(Spoil, &str); 7] = [
        (|put| put.zones[1].r#use = 0, "zones[1].use is required"),
        (|put| put.zones[1].zone_id = "zone DOCK".into(), "zones[1].zone_id repeats"),
        (
            |put| put.zones[2].location_prefixes.push("DOCK".into()),
            "has \"DOCK\", as zones[0] does",
        ),
        (|put| put.zones[0].location_prefixes.clear(), "zones[0].location_prefixes is required"),
        (|put| put.zones[0].location_prefixes[0] = "a\0".into(), "control character"),
        (|put| put.point = Some(Point { latitude: 91.0, longitude: 0.0 }), "point.latitude"),
        (|put| put.point = Some(Point { latitude: 0.0, longitude: f64::NAN }), "point.longitude"),
    ];
    for (spoil, words) in cases {
        is_refused(&a, site().with(spoil), "INVALID_FIELD", words).await;
    }
    let many = site()
        .with(|put| put.zones[0].location_prefixes = (0..10_000).map(|n| n.to_string()).collect());
    is_refused(&a, many, "LIMIT_EXCEEDED", "10000").await;
    for at in ["X\u{200B}", "X/A\u{200B}", "X/A/L\u{200B}1"] {
        is_refused(&a, stock_up(&[(at, 1)]), "INVALID_FIELD", "U+200B").await;
    }
    assert_eq!(facts(&stack).await, before);
    a.send(stock_up(&[("می\u{200C}رود", 1)])).await.unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn stored_ids_with_invisible_characters_go_on_working() {
    let (stack, a) = one_replica().await;
    a.send(stock_up(&[("X~/A~/L~", 5)])).await.unwrap();
    a.kill().await;
    let columns = [
        ("items", "sku_id = replace(sku_id, '~', z), state = replace(state, '~', z)"),
        ("places", "sku_id = 'X' || z, location_id = 'A' || z, batch_no = 'L' || z"),
        ("documents", "sku_id = 'X' || z, id = 'L' || z"),
        ("ledger", "sku_id = 'X' || z, changes = replace(changes, '~', z)"),
    ];
    let rename =
        columns.map(|(table, set)| format!("UPDATE stockade.{table} SET {set} FROM chr(8203) z"));
    stack
        .postgres()
        .execute(&format!(
            "BEGIN; SET LOCAL session_replication_role = replica; {}; COMMIT",
            rename.join("; ")
        ))
        .await;
    a.restart().await;

    let old = "X~/A~/L~".replace('~', "\u{200B}");
    a.send(stock_up(&[(old.as_str(), 1), ("Y/A\u{200B}", 1)])).await.unwrap();
    a.send(dispatch("van", &old, 2)).await.unwrap();
    assert_eq!(a.stock("X\u{200B}").await, (4, 0, 4));
    stack.finish().await;
}
