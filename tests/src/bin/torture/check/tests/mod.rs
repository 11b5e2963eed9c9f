//! A short sound history passes, and each way of spoiling it breaks the promise that it should.

mod orders;

use prost_types::Timestamp;
use stockade_api::v1::{self, ChangeKind, ErrorReason, Source};

use super::{Ledger, check};
use crate::{
    history::{
        Answer, ChangeRef, DeadEnd, Deadline, Document, DocumentLine, History, Loss, Read, SECOND,
        Supply, Term, Watch, Write, digest, request_id,
    },
    items::{DOCK, ITEMS, Item, LOT, ONE, Shelf, expiring_batch},
    verdict::{Promise, Verdict},
};

struct Story {
    history: History,
    changes: Vec<v1::Change>,
}

fn item() -> Item {
    Item::named("east", "sku-1")
}

fn version(version: u64) -> ChangeRef {
    ChangeRef { item: item(), version, event: digest(format!("event-{version}")) }
}

fn date(seconds: i64) -> Timestamp {
    Timestamp { seconds, nanos: 0 }
}

/// The quantities are `(on_hand, reserved)`. Each version is made in the second of its number.
fn change(version: u64, kind: ChangeKind, before: (i32, i32), after: (i32, i32)) -> v1::Change {
    let quantities = |(on_hand, reserved): (i32, i32)| v1::PositionQuantities {
        on_hand: on_hand.to_string(),
        available: (on_hand - reserved).to_string(),
        reserved: reserved.to_string(),
        locked: "0".into(),
    };
    let v1::PositionQuantities { on_hand, available, reserved, locked } = quantities(after);
    let [buffered, in_transit, safety_stock, incoming, waiting, backorder_limit] =
        ["0"; 6].map(String::from);
    let (before, after) = (Some(quantities(before)), Some(quantities(after)));
    v1::Change {
        event_id: format!("event-{version}"),
        warehouse_id: item().warehouse().into(),
        sku_id: item().sku(),
        version,
        kind: kind.into(),
        create_time: Some(date(version.cast_signed())),
        request_id: request_id(usize::try_from(version).unwrap() - 1),
        on_hand,
        promisable: available.clone(),
        available,
        reserved,
        locked,
        buffered,
        in_transit,
        safety_stock,
        incoming,
        waiting,
        backorder_limit,
        movements: vec![v1::Movement {
            location_id: "A".into(),
            before,
            after,
            ..Default::default()
        }],
        ..Default::default()
    }
}

/// Receive 5, reserve 3, be refused 3 more, and read the result; a second for each.
fn story() -> Story {
    let write = |second: i64, kind, term, answer| Write {
        kind,
        terms: vec![(item(), term)],
        sent: second * SECOND,
        answered: second * SECOND + 10,
        answer,
    };
    let granted = |made, document| Answer::Granted { changes: vec![version(made)], document };
    let lines =
        vec![DocumentLine { item: item(), reserved: 3 * ONE, waiting: 0, returned: 0, settled: 0 }];
    let deadline = Some(Deadline { version: 1, time: Some(5 * SECOND) });
    let refused =
        Answer::Refused { reason: ErrorReason::InsufficientStock, short: Some((item(), 2)) };
    let writes = vec![
        write(1, ChangeKind::Receive, Term::Adds(Shelf::named("A", ""), 5 * ONE), granted(1, None)),
        write(
            2,
            ChangeKind::Reserve,
            Term::Reserves(3 * ONE),
            granted(2, Some(Document { id: 1, lines, deadline, ..Document::default() })),
        ),
        write(3, ChangeKind::Reserve, Term::Needs(Supply::Available, None, 3 * ONE), refused),
    ];
    let read = Read {
        shown: version(2),
        totals: digest([5, 2, 3, 0, 0, 2, 0, 0, 0, 0, 0].map(|whole| whole * ONE)),
        is_availability: false,
        replica: 0,
        source: Source::Local,
        sent: 4 * SECOND,
        received: 4 * SECOND + 10,
        as_of: 3 * SECOND,
        logical_expiry: 5 * SECOND,
        stale: false,
        min_version: 0,
        max_staleness: None,
        own_version: 0,
    };
    let changes = vec![(version(1), 0), (version(2), SECOND)];
    let watch = Watch { changes, ..Watch::default() };
    Story {
        history: History {
            writes,
            reads: vec![read],
            watches: vec![watch],
            ended: 9 * SECOND,
            ..History::default()
        },
        changes: vec![
            change(1, ChangeKind::Receive, (0, 0), (5, 0)),
            change(2, ChangeKind::Reserve, (5, 0), (5, 3)),
        ],
    }
}

fn broken(story: Story) -> Vec<Promise> {
    let (mut verdict, mut ledgers) =
        (Verdict::default(), Item::all().map(Ledger::new).collect::<Vec<_>>());
    for change in story.changes {
        ledgers[Item::named(&change.warehouse_id, &change.sku_id).index()]
            .append(change, &mut verdict);
    }
    check(&story.history, &mut ledgers, &mut verdict);
    verdict.broken().collect()
}

fn show_first_version(story: &mut Story) -> &mut Read {
    let read = &mut story.history.reads[0];
    (read.shown, read.totals) =
        (version(1), digest([5, 5, 0, 0, 0, 5, 0, 0, 0, 0, 0].map(|whole| whole * ONE)));
    read
}

/// The service ends the story with a third change of its own, in this second.
fn end_with(story: &mut Story, change: v1::Change, second: i64) {
    story.changes.push(v1::Change {
        request_id: "expiry".into(),
        create_time: Some(date(second)),
        ..change
    });
    story.history.watches[0].changes.push((version(3), 2 * SECOND));
}

/// The reservation is due in second 5.
fn expire_reservation(story: &mut Story, second: i64) {
    let expiry = change(3, ChangeKind::Expire, (5, 3), (5, 0));
    end_with(story, v1::Change { reservation_ids: vec![request_id(1)], ..expiry }, second);
}

/// The stock is of a batch that expires in second 5.
fn expire_batch(story: &mut Story, second: i64) {
    let mut expiry = change(3, ChangeKind::ExpireBatch, (5, 3), (5, 0));
    (expiry.available, expiry.promisable, expiry.locked) = ("0".into(), "0".into(), "5".into());
    expiry.waiting = "3".into();
    let after = expiry.movements[0].after.as_mut().unwrap();
    (after.available, after.locked) = ("0".into(), "5".into());
    end_with(story, expiry, second);
    story.history.writes[0].terms[0].1 = Term::Adds(None, 5 * ONE);
    for change in &mut story.changes {
        change.movements[0].batch_no = expiring_batch(5);
    }
}

const VOID_EVENT: u64 = 7;

/// Between the story's first two writes, a primary that is then lost shows another version 2 to the
/// reader and the watcher.
fn lose_a_version(story: &mut Story) -> &mut History {
    let (mut kept, mut reached) = ([0; ITEMS], [0; ITEMS]);
    (kept[item().index()], reached[item().index()]) = (1, 2);
    let (history, void) = (&mut story.history, ChangeRef { event: VOID_EVENT, ..version(2) });
    let during = SECOND + SECOND / 2;
    history.losses.push(Loss { from: during - 100, until: during + 100, kept, reached });
    let read = &mut history.reads[0];
    *read = Read { shown: void, sent: during, received: during + 10, as_of: during, ..*read };
    history.watches[0].dead_ends.push(DeadEnd { loss: 0, after: 1, changes: vec![(void, SECOND)] });
    history
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(broken(story()), []);

    let mut old_but_honest = story();
    show_first_version(&mut old_but_honest).as_of = 2 * SECOND;
    assert_eq!(broken(old_but_honest), []);
}

#[test]
fn expiries_on_time_pass() {
    for expire in [expire_reservation, expire_batch] {
        let mut story = story();
        expire(&mut story, 5);
        assert_eq!(broken(story), []);
    }
}

#[test]
fn a_void_version_may_be_shown_while_its_primary_lives() {
    let mut story = story();
    lose_a_version(&mut story);
    assert_eq!(broken(story), []);
}

#[test]
fn each_fault_breaks_its_promise() {
    use Promise::*;
    assert_each_breaks(&[
        ("a lost write", ExactlyOnce, |s| drop(s.changes.pop())),
        ("a write applied twice", ExactlyOnce, |s| {
            let again = change(3, ChangeKind::Receive, (5, 3), (10, 3));
            s.changes.push(v1::Change { request_id: request_id(0), ..again });
        }),
        ("a refused write applied", RefusalsChangeNothing, |s| {
            s.changes.push(change(3, ChangeKind::Reserve, (5, 3), (5, 4)));
        }),
        ("a lost update", LedgerAddsUp, |s| {
            s.changes[1] = change(2, ChangeKind::Reserve, (4, 0), (5, 3));
        }),
        ("wrong totals", LedgerAddsUp, |s| s.changes[1].available = "3".into()),
        ("a wrong quantity", DoesWhatWasAsked, |s| {
            s.history.writes[0].terms[0].1 = Term::Adds(Shelf::named("A", ""), 6 * ONE);
        }),
        ("an ignored expected_version", DoesWhatWasAsked, |s| {
            s.history.writes[1].terms.push((item(), Term::ExpectsVersion(0)));
        }),
        ("an oversell", NoOversell, |s| {
            s.changes[1] = change(2, ChangeKind::Reserve, (5, 0), (5, 6));
        }),
        ("stock on sale at the dock", Promise::NotForSale, |s| {
            s.changes[0].movements[0].location_id = DOCK.into();
        }),
        ("a recall that leaves stock free", Promise::NotForSale, |s| {
            s.changes[0].movements[0].batch_no = LOT.into();
            s.changes[1].kind = ChangeKind::RecallBatch.into();
        }),
        ("a false refusal", TrueRefusals, |s| {
            s.history.writes[2].terms[0].1 = Term::Needs(Supply::Available, None, 2 * ONE);
        }),
        ("a refusal on an old version", RealTimeOrder, |s| {
            let reason = ErrorReason::InsufficientStock;
            s.history.writes[2].answer = Answer::Refused { reason, short: Some((item(), 0)) };
        }),
        ("versions against the clock", RealTimeOrder, |s| s.history.writes[0].sent = 3 * SECOND),
        ("a gap in the feed", WholeFeed, |s| _ = s.history.watches[0].changes.remove(0)),
        ("a feed that stops short", WholeFeed, |s| _ = s.history.watches[0].changes.pop()),
        ("a late change", WholeFeed, |s| s.history.watches[0].changes[1].1 = 3 * SECOND),
        ("an old value shown as fresh", Freshness, |s| _ = show_first_version(s)),
        ("wrong content", Freshness, |s| s.history.reads[0].totals = 1),
        ("an ignored min_version", Freshness, |s| s.history.reads[0].min_version = 3),
        ("an ignored max_staleness", Freshness, |s| s.history.reads[0].max_staleness = Some(1)),
        ("unmarked staleness", Freshness, |s| s.history.reads[0].logical_expiry = 3 * SECOND),
        ("no answer", Convergence, |s| s.history.writes[2].answer = Answer::Unknown),
    ]);
}

#[test]
fn a_wrong_clock_breaks_a_promise() {
    use Promise::{NoEarlyExpiry, TrueDates};
    assert_each_breaks(&[
        ("a date after the answer", TrueDates, |s| s.changes[0].create_time = Some(date(2))),
        ("a date long before the request", TrueDates, |s| {
            s.changes[0].create_time = Some(date(-600));
        }),
        ("an expiry dated after the run", TrueDates, |s| expire_reservation(s, 10)),
        ("an early expiry", NoEarlyExpiry, |s| expire_reservation(s, 4)),
        ("an early lock of a batch", NoEarlyExpiry, |s| expire_batch(s, 4)),
        ("an expiry after a confirmation", NoEarlyExpiry, |s| {
            expire_reservation(s, 5);
            let deadline = Some(Deadline { version: 2, time: None });
            let document = Some(Document { id: 1, deadline, ..Document::default() });
            s.history.writes[2].answer = Answer::Granted { changes: Vec::new(), document };
        }),
    ]);
}

#[test]
fn a_loss_excuses_nothing_but_its_void_versions() {
    use Promise::{ExactlyOnce, Freshness, WholeFeed};
    assert_each_breaks(&[
        ("a void version before the loss", Freshness, |s| lose_a_version(s).losses[0].from += 200),
        ("a void version vouched for after the loss", Freshness, |s| {
            lose_a_version(s).reads[0].as_of += 200;
        }),
        ("a version that the old primary never had", Freshness, |s| {
            lose_a_version(s).reads[0].shown.version = 3;
        }),
        ("another event as a kept version", Freshness, |s| {
            lose_a_version(s).reads[0].shown.version = 1;
        }),
        ("a void version for one that its replica acknowledged", Freshness, |s| {
            lose_a_version(s).reads[0].own_version = 2;
        }),
        ("a void version below the min_version", Freshness, |s| {
            lose_a_version(s).reads[0].min_version = 3;
        }),
        ("a void change under a cursor that goes on", WholeFeed, |s| {
            lose_a_version(s).watches[0].changes[1].0.event = VOID_EVENT;
        }),
        ("a gap before a cursor expired", WholeFeed, |s| {
            lose_a_version(s).watches[0].dead_ends[0].after = 0;
        }),
        ("a void change that was acknowledged", ExactlyOnce, |s| {
            let changes = vec![ChangeRef { event: VOID_EVENT, ..version(2) }];
            lose_a_version(s).writes[2].answer = Answer::Granted { changes, document: None };
        }),
    ]);
}

type Spoil = fn(&mut Story);

fn assert_each_breaks(cases: &[(&str, Promise, Spoil)]) {
    assert_each_spoils(story, cases);
}

fn assert_each_spoils(story: fn() -> Story, cases: &[(&str, Promise, Spoil)]) {
    for (fault, promise, spoil) in cases {
        let mut story = story();
        spoil(&mut story);
        let broken = broken(story);
        assert!(broken.contains(promise), "{fault} should break {promise:?}, but broke {broken:?}");
    }
}
