//! A short sound history passes, and each way of spoiling it breaks the promise that it should.

use stockade_api::v1::{self, ChangeKind, ErrorReason, Source};

use super::{Ledger, check};
use crate::{
    history::{
        Answer, ChangeRef, Document, DocumentLine, History, Read, SECOND, Supply, Term, Watch,
        Write, digest, request_id,
    },
    items::{Item, ONE, Shelf},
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

/// The quantities are `(on_hand, reserved)`.
fn change(version: u64, kind: ChangeKind, before: (i32, i32), after: (i32, i32)) -> v1::Change {
    let quantities = |(on_hand, reserved): (i32, i32)| v1::PositionQuantities {
        on_hand: on_hand.to_string(),
        available: (on_hand - reserved).to_string(),
        reserved: reserved.to_string(),
        locked: "0".into(),
    };
    let v1::PositionQuantities { on_hand, available, reserved, locked } = quantities(after);
    let [buffered, in_transit, safety_stock] = ["0"; 3].map(String::from);
    let (before, after) = (Some(quantities(before)), Some(quantities(after)));
    v1::Change {
        event_id: format!("event-{version}"),
        version,
        kind: kind.into(),
        request_id: request_id(usize::try_from(version).unwrap() - 1),
        on_hand,
        available,
        reserved,
        locked,
        buffered,
        in_transit,
        safety_stock,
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
    let lines = vec![DocumentLine { item: item(), reserved: 3 * ONE, settled: 0 }];
    let refused =
        Answer::Refused { reason: ErrorReason::InsufficientStock, short: Some((item(), 2)) };
    let writes = vec![
        write(1, ChangeKind::Receive, Term::Adds(Shelf::named("A", ""), 5 * ONE), granted(1, None)),
        write(
            2,
            ChangeKind::Reserve,
            Term::Reserves(3 * ONE),
            granted(2, Some(Document { id: 1, lines })),
        ),
        write(3, ChangeKind::Reserve, Term::Needs(Supply::Available, None, 3 * ONE), refused),
    ];
    let read = Read {
        shown: version(2),
        totals: digest([5, 2, 3, 0, 0, 0, 0].map(|whole| whole * ONE)),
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
    let watch = Watch { warehouse: None, changes: vec![(version(1), 0), (version(2), SECOND)] };
    Story {
        history: History { writes, reads: vec![read], watches: vec![watch] },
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
        ledgers[item().index()].append(change, &mut verdict);
    }
    check(&story.history, &mut ledgers, &mut verdict);
    verdict.broken().collect()
}

fn show_first_version(story: &mut Story) -> &mut Read {
    let read = &mut story.history.reads[0];
    (read.shown, read.totals) =
        (version(1), digest([5, 5, 0, 0, 0, 0, 0].map(|whole| whole * ONE)));
    read
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(broken(story()), []);

    let mut old_but_honest = story();
    show_first_version(&mut old_but_honest).as_of = 2 * SECOND;
    assert_eq!(broken(old_but_honest), []);
}

#[test]
fn each_fault_breaks_its_promise() {
    use Promise::*;
    type Spoil = fn(&mut Story);
    let cases: &[(&str, Promise, Spoil)] = &[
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
    ];
    for (fault, promise, spoil) in cases {
        let mut story = story();
        spoil(&mut story);
        let broken = broken(story);
        assert!(broken.contains(promise), "{fault} should break {promise:?}, but broke {broken:?}");
    }
}
