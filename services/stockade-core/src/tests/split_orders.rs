//! One reservation in several warehouses, returns, and drawing on another reservation.

use std::sync::Arc;

use super::{commands::*, store::Store, table::stories};
use crate::{
    ChangeKind, Command, Grant, Reason, ShortagePolicy,
    rules::{Amend, Authorize, Commit, ReturnAs},
    sourcing::Sourcing,
};

fn commit_in(warehouse: &str, reservation: &str) -> Commit {
    commit(reservation).with(|commit| commit.target.warehouse_id = Some(id(warehouse)))
}

fn move_to(warehouse: &str, reservation: &str) -> Amend {
    let sourcing = Sourcing { warehouse_ids: vec![id(warehouse)], ..Sourcing::default() };
    Amend { sourcing: Some(sourcing.into()), ..amend(reservation, &[] as &[(_, _, u32)]) }
}

fn source_again(reservation: &str, lines: &[(usize, &str, u32)]) -> Amend {
    Amend { sourcing: Some(Box::default()), ..amend(reservation, lines) }
}

fn draw(reservation: &str, source: &str, quantity: u32) -> Authorize {
    Authorize { from_reservation_id: Some(id(source)), ..reserve(reservation, &[("X", quantity)]) }
}

stories! {
    a_line_is_split_when_no_warehouse_has_all_of_it:
        [receive("X", 2), receive_in("west", "X", 2), sourced("r", &[("X", 3)])]
        => "ok", "X 2/2/0, west:X 2/1/0, r 2/0/0/0 west:1/0/0/0";
    one_part_ships_once:
        [receive("X", 1), receive_in("west", "X", 1), sourced("r", &[("X", 2)]), commit_in("west", "r"), commit_in("west", "r")]
        => "ReservationClosed", "X 1/1/0, r 1/0/0/0 west:0/1/0/0";
    the_books_do_not_guess_which_warehouse_shipped:
        [receive("X", 1), receive_in("west", "X", 1), sourced("r", &[("X", 2)]), commit_part("r", &[(1, "X", 1)])]
        => "InvalidField(\"warehouse_id\")", "X 1/1/0, west:X 1/1/0, r 1/0/0/0 west:1/0/0/0";
    a_release_of_a_split_line_gives_up_what_is_short_first:
        [receive("X", 2), receive_in("west", "X", 1), sourced("r", &[("X", 3)]), count(&[("X", 1)]), release_part("r", 1, 1)]
        => "ok", "X 1/1/0, west:X 1/1/0, r 1/0/1/0 west:1/0/0/0";
    a_loss_is_not_replaced_from_another_warehouse:
        [receive("X", 1), receive_in("west", "X", 1), sourced("r", &[("X", 1)]), count(&[("X", 0)])]
        => "ok r", "west:X 1/0/0, r 0/0/0/1~1";
    an_amendment_moves_what_is_not_picked:
        [receive("X/A", 3), receive_in("west", "X", 5), reserve("r", &[("X", 3)]), pick("r", &[("X/A", "T", 1)]), move_to("west", "r")]
        => "ok", "X/A 2/0/0, X/T 1/1/0, west:X 5/2/0, r 1/0/0/0 west:2/0/0/0";
    a_move_that_cannot_be_made_leaves_the_old_hold:
        [receive("X", 2), receive_in("west", "X", 1), reserve("r", &[("X", 2)]), move_to("west", "r")]
        => "InsufficientStock", "X 2/2/0, west:X 1/0/0, r 2/0/0/0";
    sourcing_again_leaves_a_loss_waiting_where_it_was:
        [receive("X", 2), receive_in("west", "Y", 1), as_available("r", &[("X", 2)]), count(&[("X", 0)]),
         source_again("r", &[(2, "Y", 1)]), receive("X", 2)]
        => "ok", "X 2/2/0, west:Y 1/1/0, r 2/0/0/0 west:1/0/0/0";
    a_loss_moves_with_its_line:
        [receive("X", 3), receive_in("west", "X", 1), as_available("r", &[("X", 3)]), count(&[("X", 1)]), move_to("west", "r")]
        => "ok", "X 1/0/0, west:X 1/1/0, r west:1/0/0/2~2";
    sourcing_gives_one_line_what_another_lets_go_of:
        [receive("X", 5), reserve("r", &[("X", 5)]), source_again("r", &[(1, "X", 2), (2, "X", 3)])]
        => "ok", "X 5/5/0, r 2/0/3/0 3/0/0/0";
    sourcing_takes_only_whole_units_beside_an_old_fraction:
        [receive("X", 9), reserve("r", &[("X", "1.5")]), product("X", |p| p.whole_units = true), source_again("r", &[(1, "X", 3)])]
        => "InsufficientStock", "X 9/1.5/0, r 1.5/0/0/0";
    sourcing_backorders_nothing_of_a_disabled_product:
        [backorder_limit(5), receive("X", 1), as_available("r", &[("X", 3)]), product("X", |p| p.disabled = true),
         Amend { policy: Some(ShortagePolicy::Backorder), ..source_again("r", &[]) }]
        => "ProductUnavailable", "X 1/1/0, r 1/0/0/2";
    a_pin_moves_one_line:
        [receive("X", 2), receive_in("west", "X", 2), reserve("r", &[("X", 2)]),
         amend("r", &[(1, "X", 2)]).with(|amend| amend.lines[0].warehouse_id = Some(id("west")))]
        => "ok", "X 2/0/0, west:X 2/2/0, r west:2/0/0/0";
    a_return_goes_on_sale:
        [receive("X", 5), reserve("r", &[("X", 5)]), commit("r"), reverse("r", 2, ReturnAs::ForSale)]
        => "ok", "X/R 2/0/0, r committed 0/5/0/0";
    no_more_comes_back_than_was_shipped:
        [receive("X", 5), reserve("r", &[("X", 5)]), commit("r"), reverse("r", 2, ReturnAs::Locked(id("qa"))), reverse("r", 4, ReturnAs::ForSale)]
        => "ExceedsCommitted", "X/R 2/0/2, r committed 0/5/0/0";
    an_undone_shipment_reopens_the_order_before_any_waiting_line:
        [receive("X", 1), backorder_limit(1), cart("r", &[("X", 1)]), backorder("w", &[("X", 1)]), commit("r"), reverse("r", 1, ReturnAs::Reserved)]
        => "ok", "X/R 1/1/0, r 1/0/0/0, w 0/0/0/1~1";
    a_recalled_batch_comes_back_locked:
        [receive("X//p", 1), reserve("r", &[("X", 1)]), commit("r"), recall("k", "p"), reverse("r", 1, ReturnAs::Reserved)]
        => "ok r", "X/R/p 1/0/1, r 0/0/0/1~1";
    an_order_draws_on_an_allotment:
        [receive("X", 9), reserve("pool", &[("X", 3)]), draw("r", "pool", 2)]
        => "ok", "X 9/3/0, pool 1/0/2/0, r 2/0/0/0";
    and_on_nothing_else:
        [receive("X", 9), reserve("pool", &[("X", 3)]), draw("r", "pool", 4)]
        => "InsufficientStock", "X 9/3/0, pool 3/0/0/0";
}

/// A cart of X in the east and Y in the west.
fn split_cart() -> Store {
    let mut store = Store::default();
    store.run(receive("X/A", 1));
    store.run(receive_in("west", "Y", 1));
    let order = Authorize { ttl: Some(seconds(60)), ..sourced("r", &[("X", 1), ("Y", 1)]) };
    let mut order = store.request(order);
    order.0.origin.biz_no = id("SO-1");
    store.run_request(&order).result.unwrap();
    store
}

#[test]
fn work_in_one_warehouse_shows_in_another_only_as_a_confirmation() {
    let steps: [Command; 3] = [
        commit_in("east", "r").into(),
        commit_part("r", &[(1, "X", 1)]).into(),
        pick("r", &[("X/A", "T", 1)]).into(),
    ];
    for step in steps {
        let mut store = split_cart();
        let mut request = store.request(step);
        (request.0.origin.operator_id, request.0.origin.biz_no) = (id("picker-7"), id("WAVE-3"));
        let changes = store.run_request(&request).effects.changes;
        let seen = changes.iter().map(|change| {
            let is_confirmation = change.detail.kind == ChangeKind::Confirm;
            (is_confirmation, change.detail.operator_id.as_str(), change.biz_no.as_str())
        });
        assert_eq!(seen.collect::<Vec<_>>(), [(false, "picker-7", "WAVE-3"), (true, "", "SO-1")]);
    }
}

#[test]
fn the_sku_of_a_hidden_line_cannot_be_guessed() {
    let mut store = split_cart();
    let [right, wrong] = ["Y", "Z"].map(|sku| {
        let mut request = store.request(amend("r", &[(2, sku, 0)]));
        request.0.origin.warehouses = Grant::Only(Arc::new([east()].into()));
        store.run_request(&request).result.unwrap_err()
    });
    assert_eq!((right.reason, &right), (Reason::PermissionDenied, &wrong));
}

#[test]
fn a_plan_made_before_the_allotment_is_outdated() {
    let mut store = Store::default();
    store.run(receive("X", 2));
    let order = Authorize { from_reservation_id: Some(id("pool")), ..sourced("r", &[("X", 1)]) };
    let early = store.request(order);
    store.run(reserve("pool", &[("X", 2)]));
    assert_eq!(store.run_request(&early).result.unwrap_err().reason, Reason::PlanOutdated);
}
