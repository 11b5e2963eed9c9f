//! A token for one warehouse sees and acts on its own part of an order, and learns nothing of the rest.
//!
//! Every id in the other warehouse has `HIDDEN` in it, and every quantity there ends in `.0777`.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

use std::{fmt::Debug, time::Duration};

use tonic::Status;

use super::{EVERY_ROLE, Tokens};
use crate::{stock::calls::*, sync::probe::Watch};

const ELSEWHERE: &str = "HIDDEN-warehouse";

/// Makes a request that has a guessed name in it.
type Guess = fn(&str) -> AnyCall;

fn is_telling(answer: &impl Debug) -> bool {
    let text = format!("{answer:?}");
    text.contains("HIDDEN") || text.contains(".0777")
}

struct Scene {
    stack: Stack,
    root: Replica,
    /// The token for the east, on the other replica.
    tenant: Client,
    /// The request that made the reservation `split`.
    order: AuthorizeReservationRequest,
    _tokens: Tokens,
}

impl Scene {
    /// Stocks both warehouses. The order's first line is in the east, its second is in both, and its
    /// third is partly on backorder in the other.
    async fn stocked() -> Self {
        let tokens = Tokens::new();
        let token =
            tokens.create(&format!("tenant {EVERY_ROLE} --owner acme --warehouse east")).await;
        let stack = tokens.stack().await.replicas(2).start().await;
        let (root, tenant) = (stack.replica(0), stack.replica(1).with_token(Some(&token)));
        root.send(stock_up(&[("OWN/A", 10), ("BOTH/A", 2)])).await.unwrap();
        let theirs =
            [("BOTH/HIDDEN-bin/HIDDEN-lot", "3.0777"), ("HIDDEN-sku/HIDDEN-bin", "5.0777")];
        root.send(stock_in(ELSEWHERE, &theirs)).await.unwrap();
        let inbound =
            put_inbound("HIDDEN-po", &[("HIDDEN-sku", "9.0777"), ("OWN", "1.0777")], from_now(DAY));
        root.send(inbound.with(|r| r.warehouse_id = ELSEWHERE.into())).await.unwrap();

        let order = sourced("split", &[("OWN", "4"), ("BOTH", "5.0777"), ("HIDDEN-sku", "8.0777")])
            .with(|r| {
                (r.biz_no, r.ttl, r.lines[2].line_id) =
                    ("wave".into(), lasting(HOUR), some("HIDDEN-line"));
                r.set_policy(ShortagePolicy::Backorder);
            });
        Self { stack, root, tenant, order, _tokens: tokens }
    }

    async fn start() -> Self {
        let scene = Self::stocked().await;
        scene.root.send(scene.order.clone()).await.unwrap();
        scene
    }

    /// The tenant's answer or refusal, which must tell nothing of the other warehouse.
    async fn ask<C: Call<Response: Debug> + Clone + Debug>(
        &self,
        request: C,
    ) -> Result<C::Response, Status> {
        let answer = self.tenant.send(request.clone()).await;
        assert!(!is_telling(&answer), "{request:?} leaks: {answer:?}");
        answer
    }

    /// The same, for a read that does tell root something.
    async fn read<C: Call<Response: Debug> + Clone + Debug>(&self, request: C) -> C::Response {
        assert!(
            is_telling(&self.root.send(request.clone()).await.unwrap()),
            "{request:?} finds nothing to hide"
        );
        self.ask(request).await.unwrap()
    }

    /// The reservation's parts in the other warehouse, as root sees them.
    async fn other_parts(&self) -> Vec<LinePart> {
        let parts =
            reservation(&self.root, "split").await.lines.into_iter().flat_map(|line| line.parts);
        parts.filter(|part| part.warehouse_id == ELSEWHERE).collect()
    }
}

#[tokio::test]
async fn reads_show_a_reservation_as_if_it_had_only_the_tokens_part() {
    let scene = Scene::start().await;
    let own = scene.read(get_reservation("split")).await.reservation.unwrap();
    assert_eq!((&*own.warehouse_id, &*own.warehouse_ids.join(" ")), (WAREHOUSE, WAREHOUSE));
    assert_eq!(lines(&own), ["4 = 4+0+0+0", "2 = 2+0+0+0"]);
    assert!(own.lines.iter().all(|line| line.parts.is_empty() && line.expect_time.is_none()));

    let list = list_reservations;
    for list in [
        list(),
        list().with(|r| r.warehouse_id = some(WAREHOUSE)),
        list().with(|r| r.biz_no = some("wave")),
        list().with(|r| r.sku_id = some("BOTH")),
        list().with(|r| r.set_state(ReservationState::Active)),
    ] {
        assert_eq!(scene.read(list).await.reservations, std::slice::from_ref(&own));
    }
    // That a filter matches would itself tell something.
    for list in [
        list().with(|r| r.sku_id = some("HIDDEN-sku")),
        list().with(|r| r.waiting_only = true),
        list().with(|r| (r.waiting_only, r.biz_no) = (true, some("wave"))),
        list().with(|r| (r.waiting_only, r.sku_id) = (true, some("HIDDEN-sku"))),
        list().with(|r| (r.biz_no, r.sku_id) = (some("wave"), some("HIDDEN-sku"))),
    ] {
        assert_eq!(scene.read(list).await, ListReservationsResponse::default());
    }

    for list in [
        changes_of("split"),
        message!(ListChangesRequest { owner_id: OWNER, biz_no: "wave" }),
        message!(ListChangesRequest { owner_id: OWNER, request_id: &*scene.order.request_id }),
    ] {
        let changes = scene.read(list.clone()).await.changes;
        assert_eq!((changes.len(), rows(&scene.tenant, &list, 1).await), (2, changes));
    }
    let picks = || message!(ListPicksRequest { owner_id: OWNER, warehouse_id: WAREHOUSE });
    for list in [
        picks().with(|r| r.biz_no = "wave".into()),
        picks().with(|r| r.reservation_ids = vec!["split".into()]),
    ] {
        let page = scene.ask(list).await.unwrap();
        assert_eq!((page.picks.len(), &*page.to_pick, &*page.short), (2, "6", "0"));
    }

    let shown = scene.read(availability(&["OWN", "BOTH"])).await.results;
    let sums: Vec<_> =
        shown.iter().map(|r| (&*r.promisable, r.next_supply_time, r.warehouses.len())).collect();
    assert_eq!(sums, [("6", None, 1), ("0", None, 1)]);
    assert_eq!(scene.read(list_inbounds()).await.inbounds, []);
    assert_eq!(scene.read(ListStockRequest::default()).await.stocks.len(), 2);
    scene
        .ask(message!(ExplainStockRequest {
            owner_id: OWNER,
            warehouse_id: WAREHOUSE,
            sku_id: "BOTH"
        }))
        .await
        .unwrap();
    assert_eq!(scene.ask(VerifyLedgerRequest::default()).await.unwrap().discrepancies, []);
    scene.stack.finish().await;
}

#[tokio::test]
async fn the_state_that_a_token_sees_and_filters_by_is_that_of_its_part() {
    use ReservationState::{Active, Committed, Released};
    let scene = Scene::start().await;
    let listed_as = async || {
        let mut states = Vec::new();
        for state in [Active, Committed, Released] {
            for (sku, biz_no) in [(None, None), (some("BOTH"), None), (None, some("wave"))] {
                let list = list_reservations()
                    .with(|r| (r.state, r.sku_id, r.biz_no) = (Some(state.into()), sku, biz_no));
                let found = scene.ask(list).await.unwrap().reservations;
                assert!(found.iter().all(|reservation| reservation.state() == state), "{found:?}");
                states.extend(found.iter().map(Reservation::state));
            }
        }
        states
    };
    assert_eq!(listed_as().await, [Active; 3]);

    let theirs = scene.other_parts().await;
    let released = scene.ask(release("split")).await.unwrap();
    assert_eq!((released.reservation.unwrap().state(), released.freed.len()), (Released, 2));
    assert_eq!(scene.other_parts().await, theirs);
    assert_eq!(reservation(&scene.root, "split").await.state(), Active);
    assert_eq!(listed_as().await, [Released; 3]);
    assert_eq!(refusal(scene.ask(commit("split")).await), "RESERVATION_CLOSED");

    let whole =
        scene.root.send(commit("split").with(|r| r.release_remainder = true)).await.unwrap();
    assert_eq!(whole.reservation.unwrap().state(), Committed);
    assert_eq!(listed_as().await, [Released; 3]);
    scene.stack.finish().await;
}

#[tokio::test]
async fn writes_act_on_the_tokens_part_and_their_replies_and_replays_show_no_more() {
    let scene = Scene::start().await;
    let theirs = scene.other_parts().await;
    let afresh = amend_terms("split").with(|r| r.sourcing = among(&[]));
    let drawn = sourced("drawn", &[("OWN", 1)]).with(|r| r.from_reservation_id = some("split"));
    macro_rules! each_twice {
        ($($request:expr),*) => {$({
            let request = $request;
            let mut first = scene.ask(request.clone()).await.unwrap();
            first.outcome.as_mut().unwrap().replayed = true;
            assert_eq!(scene.ask(request).await.unwrap(), first);
            assert_eq!(scene.other_parts().await, theirs);
        })*};
    }
    each_twice!(
        afresh,
        amend("split", "2", "BOTH", 1),
        drawn,
        // This removes the deadline, which the other part shares.
        pick("split", "OWN/A", "TOTE", 1),
        commit_part("split", "2", 1),
        take_back("split", "B", 1)
            .with(|r| (r.lines[0].line_id, r.keep_reserved) = ("2".into(), true)),
        release_part("split", "1", 1),
        short_pick("split", "A"),
        receive("OWN", 2),
        commit("split")
    );

    let own = reservation(&scene.tenant, "split").await;
    assert_eq!(own.state(), ReservationState::Committed);
    assert_eq!(lines(&own), ["4 = 0+2+2+0", "2 = 0+1+1+0"]);
    let whole = reservation(&scene.root, "split").await;
    assert_eq!((whole.state(), whole.version), (ReservationState::Active, own.version));
    scene.stack.finish().await;
}

#[tokio::test]
async fn refusals_tell_nothing_of_the_other_part() {
    let scene = Scene::start().await;
    let before = facts(&scene.stack).await;
    let drawn = |quantity| {
        sourced("new", &[("BOTH", quantity)]).with(|r| r.from_reservation_id = some("split"))
    };
    macro_rules! refused_as {
        ($($expected:literal: $($request:expr),+;)*) => {$($(
            assert_eq!(refusal(scene.ask($request).await), $expected, stringify!($request));
        )+)*};
    }
    refused_as! {
        "PERMISSION_DENIED": confirm("split"), extend("split", HOUR),
            amend_terms("split").with(|r| r.priority = Some(1)),
            amend_terms("split").with(|r| r.set_policy(ShortagePolicy::AsAvailable));
        "EXCEEDS_RESERVATION": commit_part("split", "2", 3), release_part("split", "2", 3);
        "EXCEEDS_COMMITTED": take_back("split", "A", 1).with(|r| r.lines[0].line_id = "2".into());
        "INSUFFICIENT_STOCK": amend("split", "2", "BOTH", 3), sourced("new", &[("OWN", 7)]), drawn(3),
            sourced("new", &[("OWN", 7)]).with(|r| r.set_policy(ShortagePolicy::Backorder));
        "RESERVATION_EXISTS": reserve("split", &[("OWN", 1)]);
        "VERSION_CONFLICT": commit("split").with(|r| r.expected_version = Some(9));
    }

    // A name that the token guesses rightly gets the same answer as one that it guesses wrongly.
    let guesses: [(&str, Guess); 11] = [
        ("HIDDEN-line", |line| commit_part("split", line, 1).into()),
        ("HIDDEN-line", |line| release_part("split", line, 1).into()),
        ("HIDDEN-line", |line| {
            take_back("split", "A", 1).with(|r| r.lines[0].line_id = line.into()).into()
        }),
        ("HIDDEN-bin", |bin| short_pick("split", bin).with(|r| r.line_id = "2".into()).into()),
        ("HIDDEN-sku", |sku| sourced("new", &[(sku, 1)]).into()),
        ("HIDDEN-sku", |sku| pick("split", sku, "TOTE", 1).into()),
        ("HIDDEN-po", |id| get_inbound(id).into()),
        (ELSEWHERE, |there| commit("split").with(|r| r.warehouse_id = some(there)).into()),
        (ELSEWHERE, |there| {
            amend("split", "1", "OWN", 4).with(|r| r.lines[0].warehouse_id = some(there)).into()
        }),
        (ELSEWHERE, |there| {
            sourced("new", &[("OWN", 1)]).with(|r| r.sourcing = among(&[WAREHOUSE, there])).into()
        }),
        (ELSEWHERE, |there| {
            availability(&["OWN"]).with(|r| r.warehouse_ids = vec![there.into()]).into()
        }),
    ];
    for (right, call) in guesses {
        let mut told = Vec::new();
        for guess in [right, "unknown"] {
            let status = call(guess).send(&scene.tenant).await.unwrap_err();
            told.push((reason(&status), status.message().replace(guess, "?")));
        }
        assert_eq!(told[0], told[1], "{}", call(right).name);
    }
    assert_eq!(facts(&scene.stack).await, before);

    // Line ids are shared, so a token can tell that one is taken, but not what for.
    let taken = scene.tenant.send(amend("split", "HIDDEN-line", "OWN", 1)).await;
    assert!(!is_telling(&format!("{taken:?}").replace("HIDDEN-line", "?")), "{taken:?}");
    scene.stack.finish().await;
}

#[tokio::test]
async fn the_token_may_confirm_once_no_other_part_is_open() {
    let scene = Scene::start().await;
    scene.root.send(release("split").with(|r| r.warehouse_id = some(ELSEWHERE))).await.unwrap();
    scene.ask(extend("split", 2 * HOUR)).await.unwrap();
    scene.ask(amend_terms("split").with(|r| r.priority = Some(1))).await.unwrap();
    let confirmed = scene.ask(confirm("split")).await.unwrap().reservation.unwrap();
    assert_eq!((confirmed.priority, confirmed.expire_time), (1, None));
    scene.stack.finish().await;
}

#[tokio::test]
async fn an_answer_that_showed_more_is_not_replayed_to_the_token() {
    let scene = Scene::start().await;
    let in_east = commit_part("split", "1", 1).with(|r| r.warehouse_id = some(WAREHOUSE));
    let only_theirs =
        sourced("theirs", &[("HIDDEN-sku", 1)]).with(|r| r.set_policy(ShortagePolicy::Backorder));
    let calls: [(AnyCall, bool); 7] = [
        (scene.order.clone().into(), true),
        (only_theirs.into(), true),
        (in_east.into(), true),
        (commit("split").into(), false),
        (release_part("split", "2", 9).into(), false),
        (sourced("large", &[("BOTH", 99)]).into(), false),
        (
            sourced("large", &[("OWN", 99)])
                .with(|r| r.set_policy(ShortagePolicy::Backorder))
                .into(),
            false,
        ),
    ];
    for (call, is_granted) in calls {
        let first = call.send(&scene.root).await;
        assert_eq!(first.is_ok(), is_granted, "{}", call.name);
        let status = call.send(&scene.tenant).await.expect_err(call.name);
        assert!(
            reason(&status) == "PERMISSION_DENIED" && !is_telling(&status),
            "{first:?} replays as {status:?}"
        );
    }
    assert_eq!(refusal(scene.ask(get_reservation("theirs")).await), "PERMISSION_DENIED");
    let drawn = reserve("new", &[("OWN", 1)]).with(|r| r.from_reservation_id = some("theirs"));
    assert_eq!(refusal(scene.ask(drawn).await), "PERMISSION_DENIED");
    assert_eq!(scene.read(changes_of("theirs")).await, ListChangesResponse::default());
    scene.stack.finish().await;
}

#[tokio::test]
async fn an_expiry_that_the_token_sets_off_shows_it_only_its_own_part() {
    let scene = Scene::stocked().await;
    hide_deadlines(scene.stack.postgres()).await;
    let brief = |id: &str| {
        let ttl = lasting(Duration::from_micros(1));
        scene
            .order
            .clone()
            .with(|r| (r.request_id, r.reservation_id, r.ttl) = (request_id(), some(id), ttl))
    };
    scene.root.send(brief("released")).await.unwrap();
    let reply = scene.ask(release("released")).await.unwrap();
    assert_eq!(reply.reservation.unwrap().state(), ReservationState::Expired);
    assert_eq!(reply.outcome.unwrap().changes.len(), 2);

    scene.root.send(brief("shipped")).await.unwrap();
    let late = commit("shipped");
    for _ in 0..2 {
        assert_eq!(refusal(scene.ask(late.clone()).await), "RESERVATION_EXPIRED");
    }
    for id in ["released", "shipped"] {
        assert_eq!(reservation(&scene.root, id).await.state(), ReservationState::Expired);
    }
    scene.stack.finish().await;
}

#[tokio::test]
async fn the_feed_tells_a_token_only_of_its_part() {
    let scene = Scene::stocked().await;
    let (mut roots, live) = tokio::join!(Watch::all(&scene.root), Watch::all(&scene.tenant));
    let cursor = roots.cursor.clone();
    scene.root.send(scene.order.clone()).await.unwrap();
    let only_theirs = sourced("HIDDEN-order", &[("HIDDEN-sku", 1)])
        .with(|r| r.set_policy(ShortagePolicy::Backorder));
    scene.root.send(only_theirs).await.unwrap();
    scene.root.send(commit("split").with(|r| r.warehouse_id = some(WAREHOUSE))).await.unwrap();
    scene.root.send(release("HIDDEN-never").with(|r| r.allow_missing = true)).await.unwrap();
    assert!(is_telling(&roots.until_now().await));

    let resumed = async |skus: &[&str]| {
        let sku_ids = skus.iter().map(ToString::to_string).collect();
        let request = WatchChangesRequest { cursor: some(&cursor), sku_ids, ..Default::default() };
        Watch::open(&scene.tenant, request).await.unwrap()
    };
    let own = [(1, ReservationState::Active), (2, ReservationState::Committed)];
    let streams = [
        (live, &own[..]),
        (resumed(&[]).await, &own),
        (resumed(&["BOTH"]).await, &own),
        (resumed(&["HIDDEN-sku"]).await, &[]),
    ];
    let checks = streams.map(async |(mut watch, expected)| {
        let messages = watch.until_now().await;
        assert!(!is_telling(&messages), "{messages:?}");
        let told: Vec<_> =
            messages.into_iter().flat_map(|message| message.reservation_changes).collect();
        assert_eq!(
            told.iter().map(|change| (change.version, change.state())).collect::<Vec<_>>(),
            expected
        );
        assert!(
            told.iter().all(|change| !change.short
                && !change.waiting
                && change.warehouse_ids == [WAREHOUSE]),
            "{told:?}"
        );
    });
    futures_util::future::join_all(checks).await;
    scene.stack.finish().await;
}
