//! Precedence, waiting lines, and supply that has not arrived.

use super::{
    commands::*,
    store::{Store, items},
    table::stories,
};
use crate::{
    Quantity, Time,
    rules::{Authorize, CloseInbound, Confirm, Receive},
};

fn with_priority(priority: i32, order: Authorize) -> Authorize {
    Authorize { priority, ..order }
}

fn needed_by(second: u64, order: Authorize) -> Authorize {
    order.with(|order| order.lines[0].need_time = Some(Time(0) + seconds(second)))
}

stories! {
    a_paid_order_takes_a_carts_stock_elsewhere:
        [receive("X/A", 1), receive("X/B", 1), reserve("paid", &[("X", 1)]), cart("cart", &[("X", 1)]), count(&[("X/A", 0)])]
        => "ok cart paid", "X/B 1/1/0, cart 0/0/0/1~1, paid 1/0/0/0";
    a_loss_passes_down_the_order_within_each_lines_constraints:
        [receive("X/A/p", 1), receive("X/B/p", 1), receive("X/C/q", 1), reserve("a", &[("X/*/p", 1)]), reserve("b", &[("X", 1)]),
         reserve("c", &[("X", 1)]), count(&[("X/A/p", 0)])]
        => "ok a b c", "X/B/p 1/1/0, X/C/q 1/1/0, a 1/0/0/0, b 1/0/0/0, c 0/0/0/1~1";
    the_lower_priority_gives_way_although_it_is_older:
        [receive("X", 2), reserve("old", &[("X", 1)]), with_priority(1, reserve("new", &[("X", 1)])), count(&[("X", 1)])]
        => "ok old", "X 1/1/0, new 1/0/0/0, old 0/0/0/1~1";
    no_priority_puts_a_cart_before_a_paid_order:
        [receive("X", 2), with_priority(9, cart("cart", &[("X", 1)])), reserve("paid", &[("X", 1)]), count(&[("X", 1)])]
        => "ok cart", "X 1/1/0, cart 0/0/0/1~1, paid 1/0/0/0";
    a_new_order_takes_nothing_that_another_holds:
        [receive("X", 1), backorder_limit(5), cart("cart", &[("X", 1)]), with_priority(9, backorder("new", &[("X", 1)]))]
        => "ok", "X 1/1/0, cart 1/0/0/0, new 0/0/0/1~1";
    what_arrives_fills_part_of_a_loss:
        [receive("X", 5), reserve("r", &[("X", 5)]), count(&[("X", 2)]), receive("X", 2)]
        => "ok", "X 4/4/0, r 4/0/0/1~1";
    what_a_policy_left_short_does_not_wait:
        [receive("X", 2), as_available("r", &[("X", 5)]), count(&[("X", 1)]), receive("X", 9)]
        => "ok", "X 10/2/0, r 2/0/0/3";
    a_release_fills_a_waiting_line:
        [receive("X", 1), backorder_limit(1), cart("cart", &[("X", 1)]), backorder("r", &[("X", 1)]), release("cart")]
        => "ok", "X 1/1/0, cart released 0/0/1/0, r 1/0/0/0";
    stock_that_no_waiting_line_accepts_is_for_sale:
        [receive("X//p", 1), reserve("r", &[("X/*/p", 1)]), count(&[("X//p", 0)]), receive("X//q", 1), cart("cart", &[("X", 1)])]
        => "ok", "X//q 1/1/0, cart 1/0/0/0, r 0/0/0/1~1";
    a_hold_that_lost_stock_is_not_confirmed:
        [receive("X", 1), cart("r", &[("X", 1)]), count(&[("X", 0)]), confirm("r")]
        => "ReservationShort", "r 0/0/0/1~1";
    unless_that_is_allowed:
        [receive("X", 1), cart("r", &[("X", 1)]), count(&[("X", 0)]), Confirm { allow_short: true, ..confirm("r") }]
        => "ok", "r 0/0/0/1~1";
    a_backorder_is_confirmed:
        [backorder_limit(1), backorder("r", &[("X", 1)]), confirm("r")] => "ok", "r 0/0/0/1~1";
    a_disabled_product_is_neither_filled_nor_amended:
        [receive("X", 1), reserve("r", &[("X", 1)]), count(&[("X", 0)]), product("X", |p| p.disabled = true), receive("X", 1),
         amend("r", &[(1, "X", 1)])]
        => "ok", "X 1/0/0, r 0/0/0/1~1";
    a_new_loss_of_a_disabled_product_fills_no_older_one:
        [receive("X/A", 3), reserve("r", &[("X", 3)]), count(&[("X/A", 1)]), product("X", |p| p.disabled = true), receive("X/B", 9),
         count(&[("X/A", 0)])]
        => "ok r", "X/B 9/1/0, r 1/0/0/2~2";
    enabling_it_fills_its_lines:
        [receive("X", 1), reserve("r", &[("X", 1)]), count(&[("X", 0)]), product("X", |p| p.disabled = true), receive("X", 1),
         product("X", |_| ())]
        => "ok", "X 1/1/0, r 1/0/0/0";
    a_backorder_leaves_the_safety_stock_on_the_shelf_and_takes_what_arrives:
        [receive("X", 3), safety_stock("X", 2), backorder_limit(9), backorder("r", &[("X", 5)]), receive("X", 1)]
        => "ok", "X 4/2/0, r 2/0/0/3~3";
    what_was_promised_does_not_become_safety_stock:
        [safety_stock("X", 2), inbound("po", 5, 900), backorder("r", &[("X", 5)]), receive("X", 5)]
        => "ok", "X 5/5/0, r 5/0/0/0";
    a_backorder_past_what_is_promisable_refuses_all:
        [receive("Y", 1), inbound("po", 2, 900), backorder("r", &[("Y", 1), ("X", 3)])]
        => "InsufficientStock", "Y 1/0/0";
    a_need_time_counts_only_supply_that_is_left_by_then:
        [inbound("a", 2, 300), inbound("b", 2, 600), backorder("r", &[("X", 2)]), needed_by(500, backorder("s", &[("X", 1)]))]
        => "InsufficientStock", "r 0/0/0/2~2";
    those_behind_in_the_queue_do_not_count_against_it:
        [inbound("a", 2, 300), inbound("b", 2, 600), backorder("r", &[("X", 2)]),
         with_priority(1, needed_by(500, backorder("s", &[("X", 1)])))]
        => "ok", "r 0/0/0/2~2, s 0/0/0/1~1";
    closing_an_inbound_cancels_no_order:
        [inbound("po", 2, 900), backorder("r", &[("X", 2)]), CloseInbound { warehouse_id: east(), inbound_id: id("po") }]
        => "ok", "r 0/0/0/2~2";
}

#[test]
fn each_backorder_gets_the_date_of_the_supply_that_covers_it() {
    let mut store = Store::default();
    store.run(receive("X", 20));
    store.run(inbound("a", 10, 300));
    store.run(inbound("b", 4, 600));
    store.run(backorder_limit(9));
    let mut expected = |order: Authorize| store.run(order).result.unwrap().expect_times[0];
    let at = |second| Some(Time(0) + seconds(second));
    assert_eq!(expected(backorder("r", &[("X", 25)])), at(300));
    assert_eq!(expected(backorder("s", &[("X", 7)])), at(600));
    assert_eq!(expected(backorder("t", &[("X", 3)])), None);
    assert_eq!(expected(with_priority(1, backorder("u", &[("X", 1)]))), at(300));
    store.run(Receive { inbound_id: Some(id("a")), ..receive("X", 12) });
    let totals = items(&store.records).next().unwrap().1.totals();
    assert_eq!(
        [totals.incoming, totals.waiting, totals.promisable()],
        [4, 4, 9].map(Quantity::from)
    );
}

#[test]
fn a_fill_that_takes_several_steps_lets_no_newcomer_in_and_reads_only_those_it_can_serve() {
    let mut store = Store::default();
    store.eviction_bytes = Some(20 << 10);
    store.run(backorder_limit(500));
    for number in 0..120 {
        let wanted = if number % 2 == 0 { "X/*/p" } else { "X" };
        store.run(backorder(&format!("r{number:03}"), &[(wanted, 1)]));
    }
    store.run(receive("X//q", 61));
    let totals = |store: &Store| items(&store.records).next().unwrap().1.totals();
    assert_eq!((totals(&store).owed, totals(&store).available()), (amount(44), amount(1)));
    assert!(store.run(cart("greedy", &[("X", 2)])).result.is_err());
    assert!(store.run(cart("modest", &[("X", 1)])).result.is_ok());
    while totals(&store).owed.is_positive() {
        store.run(sweep("X"));
        assert!(store.reads.reservations <= 16, "{:?}", store.reads);
    }
    assert_eq!((totals(&store).waiting, totals(&store).counts.reserved), (amount(60), amount(61)));
    store.run(release("modest"));
    assert_eq!(store.reads.reservations, 1, "those who wait for another batch are not read");
}

#[test]
fn an_order_that_waits_for_many_items_is_filled_by_one_receipt() {
    let skus: Vec<_> = (0..200).map(|number| format!("S{number}")).collect();
    let lines = |quantity| skus.iter().map(|sku| (sku.as_str(), quantity)).collect::<Vec<_>>();
    let mut store = Store::default();
    let arrival = |quantity: u32| Receive {
        lines: skus.iter().flat_map(|sku| receive(sku, quantity).lines).collect(),
        ..receive("X", 1)
    };
    store.run(arrival(2));
    store.run(reserve("first", &lines(1)));
    store.run(reserve("second", &lines(1)));
    store.run(count(&lines(0)));
    store.eviction_bytes = Some(200_000);
    store.run(arrival(1));
    let waiting =
        |store: &Store| items(&store.records).map(|(_, item)| item.totals().waiting).sum();
    assert_eq!(amount(200), waiting(&store));
    assert!(items(&store.records).all(|(_, item)| !item.is_behind()));
}

#[test]
fn many_queues_are_filled_in_few_round_trips() {
    let mut store = Store::default();
    store.run(backorder_limit(100));
    for number in 1..=100 {
        let order = backorder(&format!("r{number}"), &[("X", 1)]);
        store.run(
            order.with(|order| order.lines[0].constraints.min_shelf_life = Some(seconds(number))),
        );
    }
    store.run(receive("X", 100));
    assert_eq!(items(&store.records).next().unwrap().1.totals().counts.reserved, amount(100));
    assert!(store.reads.round_trips <= 6, "{:?}", store.reads);
}
