//! A sound history of orders across two warehouses passes, and each way of spoiling it does not.

use stockade_api::v1::{
    self, ChangeKind, ErrorReason,
    ReservationState::{self, Active, Committed, Expired},
};

use super::{Story, assert_each_spoils, broken, change, date, item, lose_a_version};
use crate::{
    history::{
        Answer, ChangeRef, Deadline, Document, DocumentLine, History, Read, SECOND, Standing, Sum,
        Term, Watch, Write, WriteId, digest, request_id,
    },
    items::{Item, ONE, Shelf},
    verdict::Promise,
};

// The story's writes, by their ids.
const REFUSED: WriteId = 2;
const INBOUND: WriteId = 3;
const SPLIT: WriteId = 4;
const DELIVERY: WriteId = 5;
const DRAW: WriteId = 6;
const RETURN: WriteId = 8;
const CART: WriteId = 9;
const EXPIRY: WriteId = 10;

fn east() -> Item {
    item()
}

fn west() -> Item {
    item().in_other_warehouse()
}

/// `on_hand`, `reserved`, `waiting` and `incoming`.
type Totals = [i32; 4];

/// Has a change end at these totals.
fn restate(stated: &mut v1::Change, [on_hand, reserved, waiting, incoming]: Totals) {
    let plain = change(1, stated.kind(), (0, 0), (on_hand, reserved));
    stated.movements[0].after.clone_from(&plain.movements[0].after);
    (stated.on_hand, stated.reserved, stated.available) =
        (plain.on_hand, plain.reserved, plain.available);
    (stated.waiting, stated.incoming) = (waiting.to_string(), incoming.to_string());
    stated.promisable = (on_hand - reserved + incoming - waiting).max(0).to_string();
}

/// Adds changes in the second of their write's id.
fn book(story: &mut Story, kind: ChangeKind, totals: &[(Item, Totals)]) -> Vec<ChangeRef> {
    let id = story.history.writes.len();
    let book = |&(item, totals): &(Item, Totals)| {
        let last = story.changes.iter().rfind(|change| change.warehouse_id == item.warehouse());
        let version = last.map_or(0, |last| last.version) + 1;
        let mut next = v1::Change {
            warehouse_id: item.warehouse().into(),
            request_id: request_id(id),
            create_time: Some(date(id.try_into().unwrap())),
            ..change(version, kind, (0, 0), (0, 0))
        };
        next.movements[0].before = last.and_then(|last| last.movements[0].after.clone());
        restate(&mut next, totals);
        let made = ChangeRef { item, version, event: digest(&next.event_id) };
        story.changes.push(next);
        story.history.watches[0].changes.push((made, 0));
        made
    };
    totals.iter().map(book).collect()
}

fn write(story: &mut Story, kind: ChangeKind, terms: &[(Item, Term)], answer: Answer) {
    let sent = i64::try_from(story.history.writes.len()).unwrap() * SECOND;
    story.history.writes.push(Write {
        kind,
        terms: terms.into(),
        sent,
        answered: sent + 10,
        answer,
    });
}

fn grant(
    story: &mut Story,
    kind: ChangeKind,
    terms: &[(Item, Term)],
    totals: &[(Item, Totals)],
    document: Option<Document>,
) {
    let changes = book(story, kind, totals);
    write(story, kind, terms, Answer::Granted { changes, document });
}

fn standing(id: WriteId, version: u64, state: ReservationState, is_waiting: bool) -> Standing {
    Standing { id, version, state, is_short: is_waiting, is_waiting }
}

/// A part's quantities are `reserved`, `waiting`, `committed` and `returned`.
fn reservation(standing: Standing, parts: &[(Item, [i32; 4])]) -> Document {
    let lines = parts.iter().map(|&(item, quantities)| {
        let [reserved, waiting, settled, returned] = quantities.map(|whole| whole * ONE);
        DocumentLine { item, reserved, waiting, returned, settled }
    });
    let (id, may_backorder) = (standing.id, standing.id == SPLIT);
    let deadline = (id == CART).then_some(Deadline { version: 1, time: Some(10 * SECOND) });
    Document { id, lines: lines.collect(), deadline, standing: Some(standing), may_backorder }
}

fn sourced(whole: i32) -> Term {
    Term::Sourced { quantity: whole * ONE, is_pinned: false, is_whole: true }
}

fn adds(whole: i32) -> Term {
    Term::Adds(Shelf::named("A", ""), whole * ONE)
}

/// Each warehouse has 2, so an order of 5 is refused. With 4 expected, a backorder of 6 is split and
/// then filled. Another order draws 1 from it, ships it, and has it back. A cart then expires.
fn story() -> Story {
    use ChangeKind::{Commit, Expire, PutInbound, Receive, Reserve, ReverseCommit};
    let (east, west) = (east(), west());
    let feed = [
        standing(SPLIT, 1, Active, true),
        standing(SPLIT, 2, Active, false),
        standing(SPLIT, 3, Active, false),
        standing(DRAW, 1, Active, false),
        standing(DRAW, 2, Committed, false),
        standing(DRAW, 3, Active, false),
        standing(CART, 1, Active, false),
        standing(CART, 2, Expired, false),
    ];
    let watch =
        Watch { reservations: feed.map(|standing| (standing, 0)).into(), ..Watch::default() };
    let (watches, left_open) = (vec![watch], vec![feed[2], feed[5]]);
    let history = History { watches, left_open, ended: 20 * SECOND, ..History::default() };
    let mut story = Story { history, changes: Vec::new() };
    let s = &mut story;

    grant(s, Receive, &[(east, adds(2))], &[(east, [2, 0, 0, 0])], None);
    grant(s, Receive, &[(west, adds(2))], &[(west, [2, 0, 0, 0])], None);
    let refused = Answer::Refused { reason: ErrorReason::InsufficientStock, short: None };
    write(s, Reserve, &[(east, sourced(5))], refused);
    grant(s, PutInbound, &[(east, Term::Expects(INBOUND, 4 * ONE))], &[(east, [2, 0, 0, 4])], None);
    let split = reservation(feed[0], &[(east, [2, 2, 0, 0]), (west, [2, 0, 0, 0])]);
    grant(
        s,
        Reserve,
        &[(east, sourced(6))],
        &[(east, [2, 2, 2, 4]), (west, [2, 2, 0, 0])],
        Some(split),
    );
    let delivery = [(east, adds(3)), (east, Term::Delivers(INBOUND, 3 * ONE))];
    grant(s, Receive, &delivery, &[(east, [5, 4, 0, 1])], None);

    let one_part = |standing, part| Some(reservation(standing, &[(east, part)]));
    let draw = [(east, Term::Reserves(ONE)), (east, Term::DrawsOn(SPLIT))];
    grant(s, Reserve, &draw, &[(east, [5, 4, 0, 1])], one_part(feed[3], [1, 0, 0, 0]));
    grant(s, Commit, &[], &[(east, [4, 3, 0, 1])], one_part(feed[4], [0, 0, 1, 0]));
    let kept = [(east, adds(1)), (east, Term::KeepsReserved)];
    grant(s, ReverseCommit, &kept, &[(east, [5, 4, 0, 1])], one_part(feed[5], [1, 0, 0, 1]));
    grant(s, Reserve, &[], &[(east, [5, 5, 0, 1])], one_part(feed[6], [1, 0, 0, 0]));
    book(s, Expire, &[(east, [5, 4, 0, 1])]);
    made_by(s, EXPIRY).reservation_ids = vec![request_id(CART)];

    // Both are read just after the delivery.
    let (as_of, received) = (5 * SECOND + 20, 5 * SECOND + 30);
    let items = [(east, 0), (west, 0)];
    s.history.sums.push(Sum { items, available: ONE, promisable: 2 * ONE, received, as_of });
    s.history.reads.push(Read {
        shown: ChangeRef { item: east, version: 4, event: 0 },
        totals: digest([ONE, 2 * ONE]),
        is_availability: true,
        sent: as_of,
        received,
        as_of,
        ..super::story().history.reads[0]
    });
    s.history.reads[0].logical_expiry = 6 * SECOND;
    story
}

/// The write's first change.
fn made_by(story: &mut Story, id: WriteId) -> &mut v1::Change {
    story.changes.iter_mut().find(|change| change.request_id == request_id(id)).unwrap()
}

fn answer(story: &mut Story, id: WriteId) -> (&mut Vec<ChangeRef>, &mut Document) {
    match &mut story.history.writes[id].answer {
        Answer::Granted { changes, document: Some(document) } => (changes, document),
        other => panic!("{other:?} has no document"),
    }
}

fn feed(story: &mut Story) -> &mut Vec<(Standing, i64)> {
    &mut story.history.watches[0].reservations
}

/// The sum as it was before the delivery.
fn show_old_sum(story: &mut Story) -> &mut Sum {
    let sum = &mut story.history.sums[0];
    sum.available = 0;
    sum
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(broken(story()), []);

    let mut old_but_honest = story();
    show_old_sum(&mut old_but_honest).as_of = 5 * SECOND;
    assert_eq!(broken(old_but_honest), []);
}

#[test]
fn availability_may_show_a_void_version_while_its_primary_lives() {
    let mut story = super::story();
    lose_a_version(&mut story).reads[0].is_availability = true;
    assert_eq!(broken(story), []);
}

#[test]
fn serving_a_newcomer_first_breaks_a_promise() {
    use Promise::WaitingFirst;
    assert_each_spoils(
        story,
        &[
            ("a delivery put on sale", WaitingFirst, |s| {
                restate(made_by(s, DELIVERY), [5, 2, 2, 1]);
            }),
            ("an order that takes what was kept for waiting lines", WaitingFirst, |s| {
                s.changes.retain(|change| change.version <= 4);
                s.history.writes.truncate(DRAW);
                let delivery = made_by(s, DELIVERY);
                restate(delivery, [4, 2, 2, 2]);
                (delivery.available, delivery.buffered) = ("0".into(), "2".into());
                let cart = reservation(standing(DRAW, 1, Active, false), &[(east(), [2, 0, 0, 0])]);
                grant(s, ChangeKind::Reserve, &[], &[(east(), [4, 4, 2, 2])], Some(cart));
            }),
        ],
    );
}

#[test]
fn half_an_order_breaks_a_promise() {
    use Promise::{TrueRefusals, WholeOrders};
    assert_each_spoils(
        story,
        &[
            ("a part that was never held", WholeOrders, |s| _ = answer(s, SPLIT).0.pop()),
            ("a part that is missing", WholeOrders, |s| _ = answer(s, SPLIT).1.lines.pop()),
            ("a move that keeps the old part", WholeOrders, |s| {
                let moved =
                    reservation(standing(DRAW, 4, Active, false), &[(west(), [1, 0, 0, 0])]);
                grant(s, ChangeKind::Amend, &[], &[(west(), [3, 3, 0, 0])], Some(moved));
            }),
            ("an ignored max_warehouses", WholeOrders, |s| {
                s.history.writes[SPLIT].terms.push((east(), Term::OneWarehouse));
            }),
            ("an ignored pin", WholeOrders, |s| {
                let pinned = Term::Sourced { quantity: 4 * ONE, is_pinned: true, is_whole: true };
                s.history.writes[SPLIT].terms[0].1 = pinned;
            }),
            ("a refusal of what two warehouses had", TrueRefusals, |s| {
                s.history.writes[REFUSED].terms[0].1 = sourced(4);
            }),
        ],
    );
}

#[test]
fn totals_that_differ_from_the_documents_break_a_promise() {
    use Promise::{ClaimsAddUp, DoesWhatWasAsked, IncomingAddsUp, LedgerAddsUp, NoOversell};
    assert_each_spoils(
        story,
        &[
            ("a backorder that the item omits", ClaimsAddUp, |s| {
                restate(made_by(s, SPLIT), [2, 2, 0, 4]);
            }),
            ("a fill that goes on waiting", ClaimsAddUp, |s| {
                restate(made_by(s, DELIVERY), [5, 4, 2, 1]);
            }),
            ("a draw on free stock", ClaimsAddUp, |s| restate(made_by(s, DRAW), [5, 5, 0, 1])),
            ("a draw on what holds nothing", ClaimsAddUp, |s| {
                s.history.writes[DRAW].terms[1].1 = Term::DrawsOn(REFUSED);
            }),
            ("an expiry that frees too much", ClaimsAddUp, |s| {
                restate(made_by(s, EXPIRY), [5, 3, 0, 1]);
            }),
            ("a delivery that is still expected", IncomingAddsUp, |s| {
                restate(made_by(s, DELIVERY), [5, 4, 0, 4]);
            }),
            ("a closed inbound that is still expected", IncomingAddsUp, |s| {
                s.history.writes[DELIVERY].terms.push((east(), Term::ClosesInbound(INBOUND)));
            }),
            ("a wrong promisable", LedgerAddsUp, |s| made_by(s, SPLIT).promisable = "4".into()),
            ("a backorder beyond all supply", NoOversell, |s| {
                restate(made_by(s, INBOUND), [2, 0, 0, 1]);
            }),
            ("a backorder under another policy", NoOversell, |s| {
                answer(s, SPLIT).1.may_backorder = false;
            }),
            ("a backorder of less than was asked", DoesWhatWasAsked, |s| {
                s.history.writes[SPLIT].terms.push((east(), Term::Backorders(5 * ONE)));
            }),
            ("an ignored backorder limit", DoesWhatWasAsked, |s| {
                s.history.writes[INBOUND].terms.push((east(), Term::BackorderLimit(ONE)));
            }),
            ("a return that is not counted", DoesWhatWasAsked, |s| {
                answer(s, RETURN).1.lines[0].returned = 0;
            }),
            ("a return of more than was shipped", DoesWhatWasAsked, |s| {
                let again =
                    reservation(standing(DRAW, 4, Active, false), &[(east(), [1, 0, 0, 2])]);
                let (terms, totals) = ([(east(), adds(1))], [(east(), [6, 4, 0, 1])]);
                grant(s, ChangeKind::ReverseCommit, &terms, &totals, Some(again));
            }),
        ],
    );
}

#[test]
fn wrong_availability_breaks_a_promise() {
    use Promise::Freshness;
    assert_each_spoils(
        story,
        &[
            ("a wrong share", Freshness, |s| s.history.reads[0].totals = digest([ONE, ONE])),
            ("a warehouse left out", Freshness, |s| s.history.reads[0].shown.version = 0),
            ("a wrong sum", Freshness, |s| s.history.sums[0].promisable = ONE),
            ("an old sum shown as fresh", Freshness, |s| _ = show_old_sum(s)),
            ("a sum without the replica's own write", Freshness, |s| {
                let sum = show_old_sum(s);
                (sum.as_of, sum.items[0].1) = (5 * SECOND, 4);
            }),
        ],
    );
}

#[test]
fn a_feed_that_misses_a_reservations_version_breaks_a_promise() {
    use Promise::ReservationFeed;
    assert_each_spoils(
        story,
        &[
            ("a fill left out", ReservationFeed, |s| _ = feed(s).remove(1)),
            ("two versions swapped", ReservationFeed, |s| feed(s).swap(3, 4)),
            ("a repeat", ReservationFeed, |s| feed(s).extend_from_within(7..)),
            ("a wrong flag", ReservationFeed, |s| feed(s)[0].0.is_waiting = false),
            ("a late version", ReservationFeed, |s| feed(s)[0].1 = 5 * SECOND),
            ("an open order's last version left out", ReservationFeed, |s| _ = feed(s).remove(2)),
            ("an expiry left out", ReservationFeed, |s| _ = feed(s).pop()),
            ("a warehouse's part left out", ReservationFeed, |s| {
                s.history.watches[0].warehouse = Some(west().warehouse());
                feed(s).clear();
            }),
        ],
    );
}
