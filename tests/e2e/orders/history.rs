//! Finding a reservation's steps in the ledger.

use std::time::Duration;

use super::*;

/// Each change, as `Kind warehouse/SKU biz_no`.
async fn steps(client: &Client, list: &ListChangesRequest, page_size: u16) -> Vec<String> {
    let describe =
        |c: &Change| format!("{:?} {}/{} {}", c.kind(), c.warehouse_id, c.sku_id, c.biz_no);
    rows(client, list, page_size).await.iter().map(describe).collect()
}

fn of_document(biz_no: &str) -> ListChangesRequest {
    message!(ListChangesRequest { owner_id: OWNER, biz_no: biz_no })
}

#[tokio::test]
async fn every_step_has_the_reservations_biz_no_unless_it_gives_another() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 9), ("X/B", 9)])).await.unwrap();
    let calls: [AnyCall; 10] = [
        cart("o", &[("X", 5)], HOUR).with(|r| r.biz_no = "SO-1".into()).into(),
        extend("o", 2 * HOUR).into(),
        confirm("o").into(),
        amend("o", "1", "X", 6).into(),
        short_pick("o", "A").into(),
        pick("o", "X/B", "TOTE", 1).into(),
        commit_part("o", "1", 1).with(|r| r.biz_no = "parcel-1".into()).into(),
        commit_part("o", "1", 1).into(),
        take_back("o", "B", 1).into(),
        release("o").into(),
    ];
    for (n, call) in calls.iter().enumerate() {
        call.send([&a, &b][n % 2]).await.unwrap();
    }
    let mut expected = [
        "Reserve",
        "Extend",
        "Confirm",
        "Amend",
        "ShortPick",
        "Move",
        "Commit",
        "ReverseCommit",
        "Release",
    ]
    .map(|kind| format!("{kind} east/X SO-1"))
    .to_vec();
    assert_eq!(steps(&a, &of_document("SO-1"), 4).await, expected);
    expected.insert(6, "Commit east/X parcel-1".into());
    assert_eq!(steps(&b, &changes_of("o"), 4).await, expected);
    assert_eq!(item(&a, "X").await.last_biz_no, "SO-1");
    stack.finish().await;
}

#[tokio::test]
async fn an_expiry_has_its_reservations_biz_no_whoever_performs_it() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 99)).await.unwrap();
    let brief = |id: &str| {
        cart(id, &[("X", 1)], Duration::from_micros(1)).with(|r| r.biz_no = format!("SO-{id}"))
    };
    // These fall due together, so the sweeper meets them in one round.
    let swept: Vec<_> = (0..20).map(|n| n.to_string()).collect();
    send_all(&b, swept.iter().map(|id| brief(id))).await;
    eventually_eq((99, 0, 99), async || a.stock("X").await).await;
    hide_deadlines(stack.postgres()).await;
    a.send(brief("late")).await.unwrap();
    assert_eq!(refusal(a.send(commit("late")).await), "RESERVATION_EXPIRED");

    for id in swept.iter().map(String::as_str).chain(["late"]) {
        let expected = ["Reserve", "Expire"].map(|kind| format!("{kind} east/X SO-{id}"));
        assert_eq!(steps(&b, &of_document(&format!("SO-{id}")), 9).await, expected);
        assert_eq!(steps(&a, &changes_of(id), 9).await, expected);
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_reservations_changes_include_its_losses_and_fills_and_nobody_elses() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 3)])).await.unwrap();
    a.send(stock_in(WEST, &[("Y", 1)])).await.unwrap();
    let calls: [AnyCall; 9] = [
        reserve("neighbour", &[("X", 1)]).with(|r| r.biz_no = "SO".into()).into(),
        sourced("o", &[("X", 2), ("Y", 1)]).with(|r| r.biz_no = "SO".into()).into(),
        count("X", 3, 1).with(|r| r.biz_no = "count".into()).into(),
        commit("neighbour").into(),
        receive("X", 2).with(|r| r.biz_no = "PO".into()).into(),
        receive("X", 9).into(),
        stock_in(NORTH, &[("Y", 1)]).into(),
        amend("o", "2", "Y", 1).with(|r| r.lines[0].warehouse_id = some(NORTH)).into(),
        commit("o").into(),
    ];
    for (n, call) in calls.iter().enumerate() {
        call.send([&a, &b][n % 2]).await.unwrap();
    }

    for page_size in [1, 2, 3, 100] {
        assert_eq!(
            steps(&a, &changes_of("o"), page_size).await,
            [
                "Reserve east/X SO",
                "Reserve west/Y SO",
                "Count east/X count",
                "Receive east/X PO",
                "Amend north/Y SO",
                "Amend west/Y SO",
                "Commit east/X SO",
                "Commit north/Y SO",
            ]
        );
    }
    let first = a.send(changes_of("o").page(5, String::new())).await.unwrap();
    let second = b.send(changes_of("o").page(5, first.next_page_token)).await.unwrap();
    assert_eq!([first.changes, second.changes].concat(), rows(&b, &changes_of("o"), 100).await);
    assert_eq!(rows(&b, &changes_of("unknown"), 9).await, []);
    assert_eq!(rows(&b, &changes_of("o").with(|r| r.owner_id = "globex".into()), 9).await, []);
    stack.finish().await;
}

#[tokio::test]
async fn a_change_is_found_by_a_reservation_that_it_has_no_room_to_list() {
    let (stack, a, b) = two_replicas().await;
    let ids: Vec<_> = (0..1001).map(|n| format!("o{n}")).collect();
    a.send(receive("X", 1001)).await.unwrap();
    send_all(&a, ids.iter().map(|id| reserve(id, &[("X", 1)]))).await;
    let request_id = b.send(count("X", 1001, 0)).await.unwrap().outcome.unwrap().request_id;
    let loss =
        rows(&a, &message!(ListChangesRequest { owner_id: OWNER, request_id: request_id }), 1)
            .await
            .remove(0);
    let unlisted = ids.iter().find(|id| !loss.reservation_ids.contains(id)).unwrap();
    assert_eq!(rows(&a, &changes_of(unlisted), 9).await[1..], [loss]);
    stack.finish().await;
}
