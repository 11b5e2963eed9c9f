//! Zones, the times of counts, whole units and invisible characters.

use super::{commands::*, table::stories};
use crate::{
    Time,
    ZoneUse::{NotForSale, Pick, Reserve},
    rules::{Claim, Count, PutProduct, PutWarehouse},
};

fn site() -> PutWarehouse {
    layout(&[("dock", NotForSale), ("B", Reserve), ("P", Pick), ("P-tote", NotForSale)])
}

fn whole() -> PutProduct {
    product("X", |fields| fields.whole_units = true)
}

/// Counted half a second after the story's step of this number.
fn counted_after(step: i64, position: &str, quantity: u32) -> Count {
    count(&[(position, quantity)])
        .with(|c| c.lines[0].count_time = Some(Time(step * 1_000_000 + 500_000)))
}

stories! {
    pick_zones_come_before_reserve_zones_and_the_dock_is_not_for_sale: [
        site(), receive("X/dock", 5), receive("X/B", 5), receive("X/P", 5), reserve("a", &[("X", 6)]),
    ] => "ok", "X/B 5/1/0, X/P 5/5/0, X/dock 5/0/5, a 6/0/0/0";
    but_the_earliest_expiry_comes_before_both: [
        site(), perishable("X/B/old", 1, 500), perishable("X/P/new", 1, 900), reserve("a", &[("X", 1)]),
    ] => "ok", "X/B/old 1/1/0, X/P/new 1/0/0, a 1/0/0/0";
    the_longest_prefix_decides: [site(), receive("X/P-tote-1", 1), receive("X/P-top", 1)]
        => "ok", "X/P-top 1/0/0, X/P-tote-1 1/0/1";
    a_plain_move_puts_goods_on_sale: [site(), receive("X/dock", 5), carry(&Claim::Free, &[("X/dock", "B", 3)])]
        => "ok", "X/B 3/0/0, X/dock 2/0/2";
    a_new_layout_governs_an_item_that_has_not_followed_it: [receive("X/dock", 5), site(), reserve("a", &[("X", 1)])]
        => "InsufficientStock", "X/dock 5/0/0";
    a_sweep_makes_it_follow: [receive("X/dock", 5), site(), sweep("X")] => "ok", "X/dock 5/0/5";
    and_follow_the_end_of_the_zones: [site(), receive("X/dock", 5), layout(&[]), sweep("X")] => "ok", "X/dock 5/0/0";
    goods_cannot_arrive_outside_the_zones: [site(), receive("X/Z", 1)] => "LocationNotFound", "";
    nor_be_moved_there: [site(), receive("X/B", 1), carry(&Claim::Free, &[("X/B", "Z", 1)])]
        => "LocationNotFound", "X/B 1/0/0";
    those_already_there_sell_and_can_be_counted: [receive("X/Z", 2), site(), count(&[("X/Z", 3)]), reserve("a", &[("X", 3)])]
        => "ok", "X/Z 3/3/0, a 3/0/0/0";
    a_loss_is_not_made_good_from_the_dock: [
        site(), receive("X/dock", 5), receive("X/P", 1), reserve("a", &[("X", 1)]), adjust(&[("X/P", -1)]),
    ] => "ok a", "X/dock 5/0/5, a 0/0/0/1~1";
    a_lock_outlasts_the_way_out_of_the_dock: [
        site(), receive("X/dock", 5), lock("l", "X", 2), pallet("X/dock", "B"),
    ] => "ok", "X/B 5/0/2";

    a_move_there_and_back_spoils_a_count: [
        receive("X/A", 10), carry(&Claim::Free, &[("X/A", "B", 4)]), carry(&Claim::Free, &[("X/B", "A", 4)]),
        counted_after(2, "X/A", 6),
    ] => "CountConflict", "X/A 10/0/0";
    even_within_one_request: [
        receive("X/A", 10), carry(&Claim::Free, &[("X/A", "B", 4), ("X/B", "A", 4)]), counted_after(1, "X/A", 6),
    ] => "CountConflict", "X/A 10/0/0";
    so_does_emptying_the_position: [receive("X/A", 1), adjust(&[("X/A", -1)]), counted_after(1, "X/A", 1)]
        => "CountConflict", "";
    other_positions_and_reservations_do_not: [
        receive("X/A", 5), receive("X/B", 1), reserve("a", &[("X", 1)]), counted_after(1, "X/A", 4), counted_after(1, "X/C", 2),
    ] => "ok", "X/A 4/1/0, X/B 1/0/0, X/C 2/0/0, a 1/0/0/0";
    a_count_cannot_be_from_the_future: [receive("X/A", 1), counted_after(60, "X/A", 2)]
        => "InvalidField(\"lines.count_time\")", "X/A 1/0/0";

    whole_units_refuse_a_fraction: [whole(), receive("X", "1.5")] => "ProductUnavailable", "";
    allocation_never_splits_a_unit: [receive("X/A", "1.5"), receive("X/B", "1.5"), whole(), reserve("a", &[("X", 2)])]
        => "ok", "X/A 1.5/1/0, X/B 1.5/1/0, a 2/0/0/0";
    nor_does_eviction: [
        receive("X/A", 1), receive("X/B", "0.5"), receive("X/C", "0.5"), whole(), reserve("a", &[("X", 1)]), adjust(&[("X/A", -1)]),
    ] => "ok a", "X/B 0.5/0/0, X/C 0.5/0/0, a 0/0/0/1~1";
    even_for_a_line_that_has_lost_half_of_one: [
        receive("X/A", "2.5"), receive("X/B", 5), whole(), reserve("a", &[("X", 2)]), adjust(&[("X/A", -1)]),
    ] => "ok a", "X/A 1.5/1/0, X/B 5/1/0, a 2/0/0/0";
    a_fraction_that_is_there_can_be_written_off: [receive("X", "1.5"), whole(), adjust(&[("X", "-0.5")])] => "ok", "X 1/0/0";
    but_no_other: [receive("X", "1.5"), whole(), adjust(&[("X", "-0.25")])] => "ProductUnavailable", "X 1.5/0/0";

    an_invisible_character_is_refused_in_a_sku: [receive("X\u{200B}", 1)] => "InvalidField(\"sku_id\")", "";
    in_a_location: [receive("X/A\u{2060}", 1)] => "InvalidField(\"location_id\")", "";
    and_in_a_batch: [receive("X/A/\u{FEFF}b", 1)] => "InvalidField(\"batch_no\")", "";
}
