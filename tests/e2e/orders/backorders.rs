//! Promising stock that is not on the shelf, and saying when it will be.

use futures_util::future::join_all;
use prost_types::Timestamp;

use super::*;

/// The times that are this many days from now.
fn days<const N: usize>(counts: [i64; N]) -> [Timestamp; N] {
    counts.map(|count| from_now(count * DAY))
}

fn needed_by(time: Timestamp, id: &str, quantity: u32) -> AuthorizeReservationRequest {
    backorder(id, "X", quantity).with(|r| r.lines[0].need_time = Some(time))
}

async fn date(client: &Client, id: &str) -> Option<Timestamp> {
    reservation(client, id).await.lines[0].expect_time
}

#[tokio::test]
async fn backorders_are_dated_by_the_supply_that_covers_them() {
    let (stack, a, b) = two_replicas().await;
    let [day_3, day_5, day_6] = days([3, 5, 6]);
    a.send(receive("X", 20)).await.unwrap();
    b.send(put_inbound("second", &[("X", 4)], day_6)).await.unwrap();
    a.send(put_inbound("first", &[("X", 10)], day_3)).await.unwrap();

    let early = grant(&b, backorder("early", "X", 25)).await.lines.remove(0);
    assert_eq!((&*early.reserved, &*early.waiting, early.expect_time), ("20", "5", Some(day_3)));
    let late = grant(&a, backorder("late", "X", 7)).await.lines.remove(0);
    assert_eq!((&*late.reserved, &*late.waiting, late.expect_time), ("0", "7", Some(day_6)));
    let figures = item(&b, "X").await;
    assert_eq!(
        [&figures.available, &figures.incoming, &figures.waiting, &figures.promisable],
        ["0", "14", "12", "2"]
    );
    assert_eq!(refusal(a.send(needed_by(day_5, "o", 1)).await), "INSUFFICIENT_STOCK");
    assert_eq!(refusal(b.send(backorder("o", "X", 3)).await), "INSUFFICIENT_STOCK");
    assert_eq!(refusal(a.send(reserve("o", &[("X", 1)])).await), "INSUFFICIENT_STOCK");
    assert_eq!(grant(&b, needed_by(day_6, "o", 1)).await.lines[0].expect_time, Some(day_6));

    assert_eq!(refusal(a.send(commit("early")).await), "RESERVATION_SHORT");
    assert_eq!(refusal(b.send(commit_part("late", "1", 1)).await), "EXCEEDS_RESERVATION");
    let confirmed = a.send(confirm("late")).await.unwrap().reservation.unwrap();
    assert_eq!(confirmed.lines[0].expect_time, Some(day_6));
    assert!(
        rows(&b, &list_reservations(), 9).await.iter().all(|r| r.lines[0].expect_time.is_none())
    );

    b.send(receive_inbound("first", "X", 10)).await.unwrap();
    assert_eq!((standing(&a, "early").await, date(&a, "early").await), ((25, 0), None));
    assert_eq!((standing(&a, "late").await, date(&a, "late").await), ((5, 2), Some(day_6)));
    b.send(commit("early")).await.unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn supply_that_is_late_or_cut_moves_dates_and_cancels_no_order() {
    let (stack, a, b) = two_replicas().await;
    let [past, day_2, day_4, day_9] = days([-1, 2, 4, 9]);
    a.send(put_inbound("one", &[("X", 3)], day_2)).await.unwrap();
    a.send(put_inbound("two", &[("X", 3)], day_4)).await.unwrap();
    for id in ["first", "second"] {
        b.send(needed_by(day_4, id, 3)).await.unwrap();
    }
    let dates = async || [date(&b, "first").await, date(&b, "second").await];
    assert_eq!(dates().await, [Some(day_2), Some(day_4)]);

    a.send(put_inbound("one", &[("X", 3)], day_9)).await.unwrap();
    assert_eq!(dates().await, [Some(day_4), Some(day_9)]);
    a.send(amend_terms("second").with(|r| r.priority = Some(1))).await.unwrap();
    assert_eq!(dates().await, [Some(day_9), Some(day_4)]);
    a.send(put_inbound("one", &[("X", 2)], day_9)).await.unwrap();
    assert_eq!(dates().await, [None, Some(day_4)]);
    assert_eq!(item(&b, "X").await.promisable, "0");
    a.send(close_inbound("two")).await.unwrap();
    assert_eq!(dates().await, [None, None]);

    // Overdue goods may still come, so they can be promised, though not by any date.
    a.send(put_inbound("one", &[("X", 7)], past)).await.unwrap();
    assert_eq!((dates().await, &*item(&b, "X").await.promisable), ([None, None], "1"));
    assert_eq!(refusal(b.send(needed_by(day_9, "third", 1)).await), "INSUFFICIENT_STOCK");
    b.send(backorder("third", "X", 1)).await.unwrap();
    assert_eq!((standing(&a, "first").await, standing(&a, "second").await), ((0, 3), (0, 3)));
    stack.finish().await;
}

#[tokio::test]
async fn a_need_time_counts_only_the_lines_that_are_ahead() {
    let (stack, a, b) = two_replicas().await;
    let [day_1, day_2, day_8] = days([1, 2, 8]);
    a.send(put_inbound("soon", &[("X", 2)], day_2)).await.unwrap();
    a.send(put_inbound("late", &[("X", 9)], day_8)).await.unwrap();
    b.send(backorder("cart", "X", 2).with(|r| r.ttl = lasting(HOUR))).await.unwrap();
    assert_eq!(refusal(a.send(needed_by(day_1, "paid", 1)).await), "INSUFFICIENT_STOCK");
    let another_cart = needed_by(day_2, "another", 1).with(|r| r.ttl = lasting(HOUR));
    assert_eq!(refusal(b.send(another_cart).await), "INSUFFICIENT_STOCK");

    assert_eq!(grant(&a, needed_by(day_2, "paid", 2)).await.lines[0].expect_time, Some(day_2));
    assert_eq!(date(&b, "cart").await, Some(day_8));
    stack.finish().await;
}

#[tokio::test]
async fn a_transfer_can_be_promised_and_dates_the_lines_that_wait_for_it() {
    let (stack, a, b) = two_replicas().await;
    let [day_2, day_3] = days([2, 3]);
    let in_west = |order: AuthorizeReservationRequest| order.with(|r| r.warehouse_id = WEST.into());
    a.send(receive("X", 9)).await.unwrap();
    let sent =
        b.send(dispatch("dated", "X", 4).with(|r| r.expect_time = Some(day_2))).await.unwrap();
    assert_eq!(sent.transfer.unwrap().expect_time, Some(day_2));
    a.send(dispatch("undated", "X", 2)).await.unwrap();
    let west = item_in(&b, WEST, "X").await;
    assert_eq!([&west.in_transit, &west.incoming, &west.promisable], ["6", "0", "6"]);

    assert_eq!(refusal(b.send(in_west(needed_by(day_3, "o", 5))).await), "INSUFFICIENT_STOCK");
    assert_eq!(
        grant(&a, in_west(needed_by(day_3, "o", 4))).await.lines[0].expect_time,
        Some(day_2)
    );
    assert_eq!(grant(&b, in_west(backorder("next", "X", 2))).await.lines[0].expect_time, None);

    a.send(deliver("dated", "X", 1)).await.unwrap();
    assert_eq!((standing(&b, "o").await, date(&b, "o").await), ((1, 3), Some(day_2)));
    b.send(cancel_transfer("dated")).await.unwrap();
    assert_eq!((standing(&a, "o").await, date(&a, "o").await), ((1, 3), None));
    stack.finish().await;
}

#[tokio::test]
async fn a_limit_allows_that_many_pre_orders_however_many_ask_at_once() {
    let (stack, a, b) = two_replicas().await;
    assert_eq!(refusal(a.send(backorder("o", "X", 1)).await), "INSUFFICIENT_STOCK");
    b.send(backorder_limit("X", 10)).await.unwrap();
    assert_eq!(refusal(a.send(needed_by(from_now(99 * DAY), "o", 1)).await), "INSUFFICIENT_STOCK");
    let with_unknown = backorder("o", "X", 1).with(|r| r.lines.push(requested_line("unknown", 1)));
    assert_eq!(refusal(b.send(with_unknown).await), "INSUFFICIENT_STOCK");
    let twice = backorder("o", "X", 6).with(|r| r.lines.push(requested_line("X", 5)));
    assert_eq!(refusal(a.send(twice).await), "INSUFFICIENT_STOCK");

    let orders = (0..40).map(|n| [&a, &b][n % 2].send(backorder(&format!("o{n}"), "X", 1)));
    let refusals = join_all(orders).await.into_iter().filter_map(Result::err);
    assert_eq!(
        refusals.map(|status| reason(&status)).collect::<Vec<_>>(),
        ["INSUFFICIENT_STOCK"; 30]
    );
    let first = waiters(&a).await.remove(0);
    assert_eq!(refusal(b.send(amend(&first, "1", "X", 2)).await), "INSUFFICIENT_STOCK");

    a.send(backorder_limit("X", 4)).await.unwrap();
    let figures = item(&b, "X").await;
    assert_eq!([&figures.backorder_limit, &figures.waiting, &figures.promisable], ["4", "10", "0"]);
    assert_eq!((waiters(&a).await.len(), date(&a, &first).await), (10, None));
    stack.finish().await;
}

#[tokio::test]
async fn safety_stock_makes_up_for_a_loss_and_not_for_a_backorder() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 1), ("X/B", 3)])).await.unwrap();
    a.send(safety_stock("X", 3)).await.unwrap();
    a.send(backorder_limit("X", 2)).await.unwrap();
    b.send(reserve("paid", &[("X", 1)])).await.unwrap();
    a.send(backorder("later", "X", 2)).await.unwrap();
    assert_eq!(standing(&b, "later").await, (0, 2));

    b.send(adjust("X/A", -1)).await.unwrap();
    assert_eq!((standing(&a, "paid").await, standing(&a, "later").await), ((1, 0), (0, 2)));
    a.send(receive("X", 2)).await.unwrap();
    assert_eq!((standing(&b, "later").await, &*item(&b, "X").await.buffered), ((2, 0), "2"));
    stack.finish().await;
}

#[tokio::test]
async fn a_sourced_backorder_takes_the_shelves_first_and_waits_where_supply_is_due() {
    let (stack, a, b) = two_replicas().await;
    let [day_2, day_5] = days([2, 5]);
    a.send(stock_in(WAREHOUSE, &[("X", 2)])).await.unwrap();
    for (warehouse, time) in [(NORTH, day_5), (WEST, day_2)] {
        a.send(put_inbound("po", &[("X", 9)], time).with(|r| r.warehouse_id = warehouse.into()))
            .await
            .unwrap();
    }
    caught_up(&stack).await;
    let order = |quantity| {
        sourced("o", &[("X", quantity)]).with(|r| r.set_policy(ShortagePolicy::Backorder))
    };
    assert_eq!(refusal(b.send(order(21)).await), "INSUFFICIENT_STOCK");

    let line =
        grant(&b, order(5).with(|r| r.lines[0].need_time = Some(day_2))).await.lines.remove(0);
    let parts: Vec<_> = line
        .parts
        .iter()
        .map(|p| (&*p.warehouse_id, &*p.reserved, &*p.waiting, p.expect_time))
        .collect();
    assert_eq!(parts, [(WAREHOUSE, "2", "0", None), (WEST, "0", "3", Some(day_2))]);
    assert_eq!(line.expect_time, Some(day_2));
    a.send(receive_inbound("po", "X", 9).with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    assert_eq!(sources(&reservation(&b, "o").await), ["east 2, west 3"]);
    stack.finish().await;
}
