//! Orders that draw on another reservation's hold, as on a marketplace's allotment.

use futures_util::future::join_all;

use super::*;

fn drawn(order: AuthorizeReservationRequest) -> AuthorizeReservationRequest {
    order.with(|r| r.from_reservation_id = some("allotment"))
}

#[tokio::test]
async fn an_order_takes_what_the_allotment_holds_and_no_free_or_picked_stock() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 20), ("Y/A", 1)])).await.unwrap();
    let draw = |id, quantity| drawn(reserve(id, &[("X", quantity)]));
    assert_eq!(refusal(b.send(draw("o", 1)).await), "RESERVATION_NOT_FOUND");
    a.send(reserve("allotment", &[("X", 10)])).await.unwrap();

    assert_eq!(lines(&grant(&b, draw("o", 3)).await), ["3 = 3+0+0+0"]);
    let source = reservation(&a, "allotment").await;
    assert_eq!((lines(&source), source.version), (vec!["10 = 7+0+3+0".into()], 2));
    assert_eq!(a.stock("X").await, (20, 10, 10));
    let change = rows(&b, &changes_of("allotment"), 9).await.pop().unwrap();
    assert_eq!(change.reservation_ids.with(|ids| ids.sort()), ["allotment", "o"]);

    a.send(pick("allotment", "X/A", "TOTE", 2)).await.unwrap();
    assert_eq!(refusal(b.send(draw("large", 6)).await), "INSUFFICIENT_STOCK");
    assert_eq!(refusal(a.send(drawn(reserve("other", &[("Y", 1)]))).await), "INSUFFICIENT_STOCK");
    let rest = draw("large", 6).with(|r| r.set_policy(ShortagePolicy::AsAvailable));
    assert_eq!(lines(&grant(&b, rest).await), ["6 = 5+0+0+1"]);
    assert_eq!(holdings(&a, "allotment").await, ["TOTE/ 2 picked"]);

    b.send(release("o")).await.unwrap();
    assert_eq!((a.stock("X").await, standing(&a, "allotment").await), ((20, 7, 13), (2, 0)));
    a.send(commit("allotment")).await.unwrap();
    assert_eq!(refusal(b.send(draw("late", 1)).await), "RESERVATION_CLOSED");
    stack.finish().await;
}

#[tokio::test]
async fn buyers_share_an_allotment_exactly_and_nobody_else_gets_any_on_the_way() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 10)).await.unwrap();
    a.send(backorder_limit("X", 1)).await.unwrap();
    b.send(reserve("allotment", &[("X", 10)])).await.unwrap();
    a.send(backorder("waiting", "X", 1).with(|r| r.priority = 9)).await.unwrap();

    let buyers = (0..30).map(async |n| {
        let own = [&a, &b][n % 2].send(drawn(reserve(&format!("o{n}"), &[("X", 1)])));
        let (own, outsider) =
            tokio::join!(own, [&b, &a][n % 2].send(reserve("outsider", &[("X", 1)])));
        assert_eq!(refusal(outsider), "INSUFFICIENT_STOCK");
        own.err().map(|status| reason(&status))
    });
    let refusals: Vec<_> = join_all(buyers).await.into_iter().flatten().collect();
    assert_eq!(refusals, ["RESERVATION_CLOSED"; 20]);
    assert_eq!(reservation(&b, "allotment").await.state(), ReservationState::Released);
    assert_eq!((a.stock("X").await, standing(&a, "waiting").await), ((10, 10, 0), (0, 1)));
    stack.finish().await;
}

#[tokio::test]
async fn sourcing_chooses_among_the_warehouses_of_the_allotment() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(NORTH, &[("X", 2)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 5)])).await.unwrap();
    b.send(sourced("allotment", &[("X", 7)])).await.unwrap();
    a.send(stock_in(WAREHOUSE, &[("X", 99)])).await.unwrap();
    assert_eq!(refusal(b.send(drawn(reserve("o", &[("X", 1)]))).await), "RESERVATION_NOT_FOUND");
    assert_eq!(sources(&grant(&a, drawn(sourced("one", &[("X", 3)]))).await), ["west 3"]);
    assert_eq!(refusal(b.send(drawn(sourced("two", &[("X", 5)]))).await), "INSUFFICIENT_STOCK");
    assert_eq!(sources(&grant(&b, drawn(sourced("two", &[("X", 4)]))).await), ["north 2, west 2"]);
    assert_eq!(a.stock("X").await, (99, 0, 99));
    stack.finish().await;
}

#[tokio::test]
async fn an_allotment_past_its_deadline_gives_nothing() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 5)).await.unwrap();
    hide_deadlines(stack.postgres()).await;
    b.send(cart("allotment", &[("X", 5)], std::time::Duration::from_micros(1))).await.unwrap();
    assert_eq!(refusal(b.send(drawn(reserve("o", &[("X", 1)]))).await), "RESERVATION_EXPIRED");
    assert_eq!(a.stock("X").await, (5, 0, 5));
    stack.finish().await;
}
