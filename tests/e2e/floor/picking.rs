//! Picked goods and pick lists.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_packed_carton_of_a_recalled_batch_does_not_ship_as_a_good_one() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/BAD", 2), ("X/B/GOOD", 2)])).await.unwrap();
    b.send(reserve("o", &[("X", 2)])).await.unwrap();
    a.send(pick("o", "X/A/BAD", "PACK", 2)).await.unwrap();
    assert_eq!(
        b.send(recall_batch("r", "X", "BAD")).await.unwrap().affected_reservation_ids,
        ["o"]
    );
    is_refused(&a, commit("o"), "PICK_LOST", "2 that line 1 of reservation o").await;
    assert_eq!(refused(&b, commit_part("o", "1", 1)).await, "FailedPrecondition PICK_LOST");
    let lost = "SELECT pick_lost::bigint FROM stockade.reservation_lines";
    assert_eq!(stack.postgres().number(lost).await, 2);

    a.send(pick("o", "X/B/GOOD", "PACK", 2)).await.unwrap();
    let shipped = b.send(commit("o")).await.unwrap().reservation.unwrap();
    assert_eq!(shipped.lines[0].committed_from[0].batch_no, "GOOD");
    stack.finish().await;
}

#[tokio::test]
async fn picked_goods_are_released_last_and_stay_off_sale_until_they_are_put_back() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 10)])).await.unwrap();
    b.send(cart("o", &[("X", 10)], HOUR)).await.unwrap();
    a.send(pick("o", "X/A", "TOTE", 6)).await.unwrap();
    assert_eq!(reservation(&b, "o").await.expire_time, None);
    b.send(release_part("o", "1", 4)).await.unwrap();
    assert_eq!(holdings(&a, "o").await, ["TOTE/ 6 picked"]);

    let named = |at: &str| release_part("o", "1", 1).with(|r| r.lines[0].location_id = some(at));
    is_refused(&a, named("A"), "EXCEEDS_RESERVATION", "holds 0 at location \"A\"").await;
    b.send(named("TOTE")).await.unwrap();
    a.send(release("o")).await.unwrap();
    assert_eq!(positions(&b, "X").await, ["A/ 4/0/0", "TOTE/ 6/0/6"]);
    is_refused(&a, reserve("next", &[("X", 5)]), "INSUFFICIENT_STOCK", "6 not for sale").await;
    b.send(carry("X/TOTE", "A", 6)).await.unwrap();
    a.send(reserve("again", &[("X", 10)])).await.unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn a_picker_may_take_what_another_holds_but_not_what_the_line_forbids() {
    let (stack, a, b) = two_replicas().await;
    a.send(perishable("X/A/soon", 5, from_now(16 * DAY))).await.unwrap();
    b.send(perishable("X/B/late", 2, from_now(200 * DAY))).await.unwrap();
    a.send(stock_up(&[("X/C/late", 2)])).await.unwrap();
    let fresh = |id| {
        reserve(id, &[("X", 2)])
            .with(|r| r.lines[0].min_shelf_life = lasting(Duration::from_hours(180 * 24)))
    };
    b.send(fresh("first")).await.unwrap();
    a.send(fresh("second")).await.unwrap();

    let from =
        |batch: &str| commit_part("first", "1", 2).with(|r| r.lines[0].batch_no = some(batch));
    is_refused(&b, from("soon"), "CONSTRAINT_NOT_MET", "location \"A\", batch \"soon\"").await;
    assert_eq!(
        refused(&a, pick("first", "X/A/soon", "TOTE", 1)).await,
        "FailedPrecondition CONSTRAINT_NOT_MET"
    );
    is_refused(
        &b,
        pick("first", "X/A/late", "TOTE", 1),
        "INSUFFICIENT_STOCK",
        "5 in another batch",
    )
    .await;

    let swap = a.send(pick("second", "X/B/late", "TOTE", 2)).await.unwrap();
    assert_eq!(swap.affected_reservation_ids, ["first"]);
    assert_eq!(holdings(&b, "first").await, ["C/late 2"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_pallet_moves_with_all_of_its_claims_and_is_no_pick() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 50)])).await.unwrap();
    for n in 0..40 {
        b.send(cart(&format!("o{n}"), &[("X", 1)], HOUR)).await.unwrap();
    }
    a.send(lock("wet", "X", 3)).await.unwrap();
    let part = pallet("X/A", "B").with(|r| r.lines[0].quantity = "49".into());
    is_refused(&b, part, "INVALID_FIELD", "has 50, not 49").await;
    a.send(pallet("X/A", "B")).await.unwrap();
    assert_eq!(positions(&b, "X").await, ["B/ 50/40/3"]);
    assert_eq!(holdings(&a, "o0").await, ["B/ 1"]);
    assert!(reservation(&b, "o39").await.expire_time.is_some());
    stack.finish().await;
}

#[tokio::test]
async fn a_pick_list_goes_by_zone_and_then_by_location_as_people_read_it() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("V/old", 9), ("W/A-10", 9), ("X/A-2", 9), ("Y/Z-1", 9), ("Z/A-3", 1)]))
        .await
        .unwrap();
    b.send(layout(&[("Z", ZoneUse::Pick), ("A", ZoneUse::Reserve), ("TOTE", ZoneUse::NotForSale)]))
        .await
        .unwrap();
    for id in ["o1", "o2"] {
        let order = reserve(id, &[("V", 1), ("W", 2), ("X", 3), ("Y", 4), ("Z", 1)]);
        a.send(order.with(|r| {
            (r.biz_no, r.policy) = ("wave".into(), ShortagePolicy::AsAvailable.into());
        }))
        .await
        .unwrap();
    }
    b.send(pick("o1", "Y/Z-1", "TOTE-1", 4)).await.unwrap();

    let wave =
        message!(ListPicksRequest { owner_id: OWNER, warehouse_id: WAREHOUSE, biz_no: "wave" });
    let named = ListPicksRequest {
        biz_no: String::new(),
        reservation_ids: vec!["o2".into(), "o1".into()],
        ..wave.clone()
    };
    let picks = rows(&a, &wave, 3).await;
    let walk: Vec<_> = picks
        .iter()
        .map(|p| format!("{} {} {}", p.location_id, p.reservation_id, p.quantity))
        .collect();
    assert_eq!(
        walk,
        [
            "Z-1 o2 4",
            "A-2 o1 3",
            "A-2 o2 3",
            "A-3 o1 1",
            "A-10 o1 2",
            "A-10 o2 2",
            "old o1 1",
            "old o2 1"
        ]
    );
    let page = b.send(named.clone()).await.unwrap();
    assert_eq!(
        (page.picks, page.picked, page.to_pick, page.short),
        (picks, "4".into(), "17".into(), "1".into())
    );

    is_refused(
        &a,
        named.clone().with(|r| r.reservation_ids.push("o3".into())),
        "RESERVATION_NOT_FOUND",
        "o3",
    )
    .await;
    is_refused(&b, named.with(|r| r.biz_no = "wave".into()), "INVALID_FIELD", "exactly one").await;
    stack.finish().await;
}
