//! `VerifyLedger` finds damage, and only damage.

use stockade_api::v1 as pb;
use stockade_tests::harness::*;

use super::probe::*;

/// What a superuser could do to the item `{sku}`, and words of the fault that is then reported.
const DAMAGE: &[(&str, &str)] = &[
    (
        "DELETE FROM ledger WHERE sku_id = '{sku}' AND first_version = 2",
        "has version 3 where 2 should be",
    ),
    (
        "DELETE FROM ledger WHERE sku_id = '{sku}' AND first_version = 4",
        "its ledger ends with another change",
    ),
    (
        "UPDATE ledger SET changes = replace(changes, '\"70\"', '\"71\"') WHERE sku_id = '{sku}' AND first_version = 1",
        "version 2 does not start where the one before ended",
    ),
    (
        "UPDATE ledger SET changes = 'damaged' WHERE sku_id = '{sku}' AND first_version = 3",
        "a change cannot be read",
    ),
    (
        "UPDATE items SET free = 810000 WHERE sku_id = '{sku}'",
        "the columns of the item's row disagree",
    ),
    (
        "UPDATE items SET free = 810000, state = replace(state, '\"77\"', '\"99\"') WHERE sku_id = '{sku}'",
        "the ledger does not replay to the stock",
    ),
    (
        "DELETE FROM reservations WHERE reservation_id = '{sku}'",
        "reserved is not what the open reservations hold",
    ),
    (
        "UPDATE reservations SET state = replace(state, '\"13\"', '\"12\"') WHERE reservation_id = '{sku}'",
        "reserved is not what the open reservations hold",
    ),
    (
        "UPDATE items SET state = jsonb_set(state::jsonb, '{locks}', '[]') WHERE sku_id = '{sku}'",
        "locked is not what the locks hold",
    ),
    ("DELETE FROM items WHERE sku_id = '{sku}'", "the ledger has changes of an item that is gone"),
];

#[tokio::test]
async fn each_kind_of_planted_damage_is_reported_for_its_item() {
    let stack = steady().without_redis().start().await;
    let (a, skus) = (stack.replica(0), skus("S", DAMAGE.len() + 1));
    for sku in &skus {
        a.send(receive(sku, 70)).await.unwrap();
        a.send(receive(sku, 7)).await.unwrap();
        a.send(reserve(sku, &[(sku, 13)])).await.unwrap();
        let lock = pb::LockStockRequest {
            request_id: request_id(),
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            lock_id: sku.clone(),
            reason: "damaged".into(),
            sku_id: sku.clone(),
            quantity: "5".into(),
            ..Default::default()
        };
        a.send(lock).await.unwrap();
    }
    assert_eq!(a.discrepancies().await.unwrap(), []);

    for (sku, (damage, _)) in skus.iter().zip(DAMAGE) {
        let unguarded = "SET session_replication_role = replica; SET search_path = stockade;";
        stack.postgres().execute(&format!("{unguarded} {}", damage.replace("{sku}", sku))).await;
    }
    let found = a.discrepancies().await.unwrap();
    assert_eq!(found.len(), DAMAGE.len(), "{found:#?}");
    for ((sku, (_, words)), fault) in skus.iter().zip(DAMAGE).zip(&found) {
        assert!(
            fault.item.as_ref().unwrap().sku_id == *sku && fault.description.contains(words),
            "{fault:?}"
        );
    }
    let sound = pb::VerifyLedgerRequest { sku_id: skus.last().cloned(), ..Default::default() };
    let page = a.send(sound).await.unwrap();
    assert_eq!((page.discrepancies, page.item_count, page.change_count), (vec![], 1, 4));
}

#[tokio::test]
async fn verifying_under_traffic_covers_every_page_and_finds_nothing() {
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    for prefix in ["A", "B"] {
        a.send(receive_each(&skus(prefix, 600))).await.unwrap();
    }
    let traffic = async {
        loop {
            let order = request_id();
            bump(&a, "A0000").await;
            a.send(reserve(&order, &[("A0000", 1), ("B0599", 1)])).await.unwrap();
            a.send(release(&order)).await.unwrap();
        }
    };
    let verify = async {
        for _ in 0..5 {
            let first = a.send(pb::VerifyLedgerRequest::default()).await.unwrap();
            let next =
                pb::VerifyLedgerRequest { page_token: first.next_page_token, ..Default::default() };
            let last = a.send(next).await.unwrap();
            assert_eq!(
                (first.item_count, last.item_count, &*last.next_page_token),
                (1000, 200, "")
            );
            assert_eq!([first.discrepancies, last.discrepancies], [[], []]);
        }
    };
    tokio::select! {
        () = traffic => {}
        () = verify => {}
    }
    stack.finish().await;
}
