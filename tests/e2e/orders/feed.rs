//! The changes of reservations in `WatchChanges`.

use std::time::Duration;

use super::*;
use crate::sync::probe::Watch;

/// As `id version State biz_no warehouses`, and then whether it is short and whether it waits.
fn describe(change: &ReservationChange) -> String {
    let ReservationChange { reservation_id, version, biz_no, .. } = change;
    let (short, waiting) =
        (if change.short { " short" } else { "" }, if change.waiting { " waiting" } else { "" });
    format!(
        "{reservation_id} {version} {:?} {biz_no} {}{short}{waiting}",
        change.state(),
        change.warehouse_ids.join("+")
    )
}

async fn told(watch: &mut Watch) -> Vec<ReservationChange> {
    watch.until_now().await.into_iter().flat_map(|message| message.reservation_changes).collect()
}

#[tokio::test]
async fn every_version_of_a_reservation_is_told_once_to_the_streams_that_it_concerns() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 2), ("Z", 1)])).await.unwrap();
    a.send(stock_in(WEST, &[("Y", 1)])).await.unwrap();
    let filtered = async |owner, warehouse, skus: &[&str]| {
        let sku_ids = skus.iter().map(ToString::to_string).collect();
        let request = WatchChangesRequest {
            owner_id: some(owner),
            warehouse_id: warehouse,
            sku_ids,
            cursor: None,
        };
        Watch::after_now(&b, request).await
    };
    let (mut all, mut west, mut of_z, mut west_x, mut other) = tokio::join!(
        Watch::all(&b),
        filtered(OWNER, some(WEST), &[]),
        filtered(OWNER, None, &["Z"]),
        filtered(OWNER, some(WEST), &["X"]),
        filtered("globex", None, &[]),
    );

    let order = sourced("o", &[("X", 2), ("Y", 1)])
        .with(|r| (r.biz_no, r.ttl) = ("SO-1".into(), lasting(HOUR)));
    let steps: [AnyCall; 9] = [
        order.clone().into(),
        order.into(),
        confirm("o").into(),
        adjust("X", -1).into(),
        receive("X", 1).into(),
        commit("o").with(|r| (r.warehouse_id, r.biz_no) = (some(WEST), "parcel-1".into())).into(),
        commit("o").into(),
        take_back("o", "", 1).into(),
        cart("cart", &[("Z", 2)], Duration::from_millis(1))
            .with(|r| (r.biz_no, r.policy) = ("SO-2".into(), ShortagePolicy::AsAvailable.into()))
            .into(),
    ];
    for (n, step) in steps.iter().enumerate() {
        step.send([&a, &b][n % 2]).await.unwrap();
    }
    eventually_eq(ReservationState::Expired, async || reservation(&a, "cart").await.state()).await;

    let expected = [
        "o 1 Active SO-1 east+west",
        "o 2 Active SO-1 east+west",
        "o 3 Active SO-1 east+west short waiting",
        "o 4 Active SO-1 east+west",
        "o 5 Active SO-1 east+west",
        "o 6 Committed SO-1 east+west",
        "o 7 Committed SO-1 east+west",
        "cart 1 Active SO-2 east short",
        "cart 2 Expired SO-2 east",
    ];
    let (all, west, of_z, west_x, other) = tokio::join!(
        told(&mut all),
        told(&mut west),
        told(&mut of_z),
        told(&mut west_x),
        told(&mut other)
    );
    assert_eq!(all.iter().map(describe).collect::<Vec<_>>(), expected);
    assert!(all.iter().all(|change| change.owner_id == OWNER && change.create_time.is_some()));
    assert_eq!((&west[..], &of_z[..]), all.split_at(7));
    assert_eq!((west_x, other), (vec![], vec![]));
    stack.finish().await;
}

#[tokio::test]
async fn a_count_that_shorts_fifteen_hundred_orders_names_them_all_from_any_cursor() {
    let (stack, a, b) = two_replicas().await;
    let ids: Vec<_> = (0..1500).map(|n| format!("o{n:04}")).collect();
    a.send(receive("X", 1500)).await.unwrap();
    send_all(&a, ids.iter().map(|id| reserve(id, &[("X", 1)]))).await;
    let mut watch = Watch::all(&a).await;
    assert_eq!(b.send(count("X", 1500, 0)).await.unwrap().affected_reservation_count, 1500);

    let messages = watch.until_now().await;
    let all: Vec<_> =
        messages.iter().flat_map(|message| message.reservation_changes.clone()).collect();
    let expected: Vec<_> =
        ids.iter().map(|id| format!("{id} 2 Active  east short waiting")).collect();
    assert_eq!(all.iter().map(describe).collect::<Vec<_>>().with(|told| told.sort()), expected);

    a.kill().await;
    let (mut seen, mut resumed) = (0, Vec::new());
    for message in messages.iter().filter(|message| !message.reservation_changes.is_empty()) {
        seen += message.reservation_changes.len();
        let (b, rest) = (&b, &all[seen..]);
        resumed.push(async move {
            assert_eq!(told(&mut Watch::resume(b, &message.cursor).await.unwrap()).await, rest);
        });
    }
    assert!(resumed.len() > 1, "a message should end inside the count");
    futures_util::future::join_all(resumed).await;
    stack.finish().await;
}

#[tokio::test]
async fn versions_that_share_a_commit_or_change_no_item_are_each_told() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 100)).await.unwrap();
    let mut watch = Watch::all(&b).await;
    a.send(reserve("o", &[("X", 100)])).await.unwrap();
    let releases = || (0..25).map(|_| release_part("o", "1", 1));
    tokio::join!(send_all(&a, releases()), send_all(&b, releases()));
    b.send(release("never").with(|r| r.allow_missing = true)).await.unwrap();

    let mut changes = told(&mut watch).await;
    assert_eq!(describe(&changes.pop().unwrap()), "never 1 Released  ");
    assert_eq!(
        changes.iter().map(|change| change.version).collect::<Vec<_>>(),
        Vec::from_iter(1..=51)
    );
    stack.finish().await;
}
