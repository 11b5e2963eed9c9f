//! Which warehouses an order is given.

use super::*;

fn at_most(count: u32, order: AuthorizeReservationRequest) -> AuthorizeReservationRequest {
    order.with(|r| r.sourcing.as_mut().unwrap().max_warehouses = Some(count))
}

fn ones(skus: &str) -> Vec<(&str, u32)> {
    skus.split(' ').map(|sku| (sku, 1)).collect()
}

#[tokio::test]
async fn an_order_ships_twice_where_a_greedy_choice_ships_three_times() {
    let (stack, a, b) = two_replicas().await;
    for (warehouse, skus) in [(WAREHOUSE, "a b c d"), (NORTH, "a b e"), (WEST, "c d f")] {
        a.send(stock_in(warehouse, &ones(skus))).await.unwrap();
    }
    caught_up(&stack).await;
    let order = || sourced("o", &ones("a b c d e f"));
    is_refused(&a, at_most(1, order()), "INSUFFICIENT_STOCK", "max_warehouses").await;

    let order = at_most(2, order());
    let reply = b.send(order.clone()).await.unwrap();
    let granted = reply.reservation.unwrap();
    assert!(reply.sourcing_is_exact);
    assert_eq!(sources(&granted), ["north 1", "north 1", "west 1", "west 1", "north 1", "west 1"]);
    assert_eq!((&*granted.warehouse_id, &*granted.warehouse_ids.join(" ")), ("", "north west"));
    assert_eq!(reservation(&a, "o").await, granted);

    // The retry is not planned again, though the stock that it had is gone.
    let again = a.send(order).await.unwrap();
    assert!(again.outcome.unwrap().replayed && again.sourcing_is_exact);
    assert_eq!(again.reservation.unwrap(), granted);

    let single = grant(&b, sourced("single", &ones("a d"))).await;
    assert_eq!((&*single.warehouse_id, &*single.warehouse_ids.join(" ")), ("east", "east"));
    assert!(single.lines.iter().all(|line| line.parts.is_empty()));
    stack.finish().await;
}

#[tokio::test]
async fn ties_go_to_distance_then_to_priority_then_to_the_order_given() {
    let (stack, a, b) = two_replicas().await;
    let point = |latitude, longitude| Some(Point { latitude, longitude });
    for (id, priority, point) in [
        ("auckland", 0, point(-36.8, 174.8)),
        ("berlin", 1, point(52.5, 13.4)),
        ("berlin-2", 2, point(52.5, 13.4)),
        ("lima", 0, point(-12.0, -77.0)),
        ("unmapped", 9, None),
    ] {
        a.send(put_warehouse(id).with(|r| (r.priority, r.point) = (priority, point)))
            .await
            .unwrap();
        b.send(stock_in(id, &[("X", 100)])).await.unwrap();
    }
    a.send(stock_in("lima", &[("Y", 1)])).await.unwrap();
    caught_up(&stack).await;

    let (paris, tonga) = (point(48.9, 2.4), point(-21.1, -175.2));
    let cases: [(&[&str], _, _); 8] = [
        (&[], paris, "berlin-2"),
        (&["lima", "berlin"], paris, "berlin"),
        // The way across the date line is the shorter one.
        (&[], tonga, "auckland"),
        (&["unmapped", "auckland"], paris, "auckland"),
        (&[], None, "unmapped"),
        (&["lima", "berlin", "auckland"], None, "berlin"),
        (&["lima", "auckland"], None, "lima"),
        (&["auckland", "lima"], None, "auckland"),
    ];
    for (n, (warehouses, destination, expected)) in cases.into_iter().enumerate() {
        let sourcing = among(warehouses).map(|sourcing| Sourcing { destination, ..sourcing });
        let order = sourced(&format!("o{n}"), &[("X", 1)]).with(|r| r.sourcing = sourcing);
        let granted = grant([&a, &b][n % 2], order).await;
        assert_eq!(granted.warehouse_id, expected, "{warehouses:?} to {destination:?}");
    }

    let both =
        sourced("both", &ones("X Y")).with(|r| r.sourcing.as_mut().unwrap().destination = paris);
    assert_eq!(grant(&b, both).await.warehouse_id, "lima", "one far parcel beats two");
    stack.finish().await;
}

#[tokio::test]
async fn a_line_is_split_only_as_far_as_it_must_be() {
    let (stack, a, b) = two_replicas().await;
    for (warehouse, quantity) in [(WAREHOUSE, 2), (NORTH, 4), (WEST, 5)] {
        a.send(stock_in(warehouse, &[("X", quantity), ("Y", quantity)])).await.unwrap();
    }
    caught_up(&stack).await;
    assert_eq!(refusal(b.send(sourced("o", &[("X", 12)])).await), "INSUFFICIENT_STOCK");
    is_refused(&a, at_most(2, sourced("o", &[("X", 10)])), "INSUFFICIENT_STOCK", "max_warehouses")
        .await;

    let granted = grant(&b, sourced("o", &[("X", 9)])).await;
    assert_eq!(
        (sources(&granted), lines(&granted)),
        (vec!["north 4, west 5".into()], vec!["9 = 9+0+0+0".into()])
    );
    let parts: Vec<_> =
        granted.lines[0].parts.iter().map(|p| [&p.warehouse_id, &p.reserved, &p.waiting]).collect();
    assert_eq!(parts, [[NORTH, "4", "0"], [WEST, "5", "0"]]);

    // Lines for one SKU draw on the same stock, so the east cannot fill these, nor can the north.
    let twice = grant(&a, sourced("twice", &[("Y", 2), ("Y", 2), ("Y", 1)])).await;
    assert_eq!(sources(&twice), ["west 2", "west 2", "west 1"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_pinned_line_stays_where_it_is_put_and_draws_the_others_there() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 9), ("Y", 9), ("Z", 9)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 2), ("Y", 9)])).await.unwrap();
    caught_up(&stack).await;
    let pinned = |id, lines: &[(&str, u32)]| {
        sourced(id, lines).with(|r| r.lines[0].warehouse_id = some(WEST))
    };

    assert_eq!(sources(&grant(&b, pinned("near", &ones("X Y"))).await), ["west 1", "west 1"]);
    assert_eq!(refusal(a.send(pinned("more", &[("X", 2)])).await), "INSUFFICIENT_STOCK");
    is_refused(&b, at_most(1, pinned("far", &ones("X Z"))), "INSUFFICIENT_STOCK", "max_warehouses")
        .await;
    assert_eq!(sources(&grant(&a, pinned("far", &ones("X Z"))).await), ["west 1", "east 1"]);
    stack.finish().await;
}

#[tokio::test]
async fn only_stock_that_a_line_could_take_counts() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("locked", 1), ("safety", 1), ("batch//old", 1), ("docked/DOCK", 1)]))
        .await
        .unwrap();
    a.send(perishable("fresh//soon", 1, from_now(DAY))).await.unwrap();
    a.send(lock("wet", "locked", 1)).await.unwrap();
    a.send(safety_stock("safety", 1)).await.unwrap();
    a.send(layout(&[("", ZoneUse::Pick), ("DOCK", ZoneUse::NotForSale)])).await.unwrap();
    a.send(stock_in(WEST, &ones("locked safety batch//new docked fresh"))).await.unwrap();
    caught_up(&stack).await;

    let order = |sku| sourced(sku, &[(sku, 1)]);
    for order in [
        order("locked"),
        order("safety"),
        order("docked"),
        order("batch").with(|r| r.lines[0].batch_no = some("new")),
        order("fresh").with(|r| r.lines[0].min_shelf_life = lasting(48 * HOUR)),
    ] {
        let granted = grant(&b, order).await;
        assert_eq!(granted.warehouse_id, WEST, "{}", granted.reservation_id);
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_policy_that_allows_shortage_first_grants_all_that_it_can() {
    use ShortagePolicy::{AllOrNothing, AsAvailable, WholeLines};
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 2), ("Y", 1)])).await.unwrap();
    a.send(stock_in(NORTH, &[("Y", 2)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 4)])).await.unwrap();
    let order = |id: &str, policy| {
        sourced(id, &[("X", 5), ("Y", 9), ("unknown", 1)]).with(|r| r.set_policy(policy))
    };
    assert_eq!(refusal(b.send(order("o", AllOrNothing)).await), "INSUFFICIENT_STOCK");

    for (order, warehouses, reserved) in [
        (order("whole", WholeLines), "east west", ["5", "0", "0"]),
        (order("most", AsAvailable), "east north west", ["5", "3", "0"]),
        (at_most(2, order("two", AsAvailable)), "east west", ["5", "1", "0"]),
        (at_most(1, order("one", AsAvailable)), "west", ["4", "0", "0"]),
    ] {
        caught_up(&stack).await;
        let granted = grant(&b, order).await;
        let id = &granted.reservation_id;
        assert_eq!(granted.warehouse_ids.join(" "), warehouses, "{id}");
        let quantities =
            granted.lines.iter().map(|line| [&*line.requested, &line.reserved, &line.waiting]);
        let expected =
            ["5", "9", "1"].into_iter().zip(reserved).map(|(asked, got)| [asked, got, "0"]);
        assert_eq!(quantities.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{id}");
        a.send(release(id)).await.unwrap();
    }
    let nothing = sourced("nothing", &[("unknown", 1)]).with(|r| r.set_policy(AsAvailable));
    assert_eq!(refusal(a.send(nothing).await), "INSUFFICIENT_STOCK");
    stack.finish().await;
}

#[tokio::test]
async fn a_paused_warehouse_is_used_only_when_it_is_named() {
    let (stack, a, b) = two_replicas().await;
    let no_warehouse = b.send(sourced("early", &[("X", 1)])).await;
    assert_eq!(refusal(no_warehouse), "INSUFFICIENT_STOCK");
    a.send(stock_in(WAREHOUSE, &[("X", 10)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 2)])).await.unwrap();
    a.send(stock_in(NORTH, &[("X", 99)]).with(|r| r.owner_id = "globex".into())).await.unwrap();
    caught_up(&stack).await;
    assert_eq!(grant(&b, sourced("before", &[("X", 1)])).await.warehouse_id, WAREHOUSE);

    a.send(put_warehouse(WAREHOUSE).with(|r| r.paused = true)).await.unwrap();
    caught_up(&stack).await;
    assert_eq!(grant(&b, sourced("during", &[("X", 1)])).await.warehouse_id, WEST);
    assert_eq!(refusal(b.send(sourced("large", &[("X", 2)])).await), "INSUFFICIENT_STOCK");
    for named in [
        reserve("direct", &[("X", 2)]),
        sourced("listed", &[("X", 2)]).with(|r| r.sourcing = among(&[WEST, WAREHOUSE])),
        sourced("pinned", &[("X", 2)]).with(|r| r.lines[0].warehouse_id = some(WAREHOUSE)),
    ] {
        assert_eq!(grant(&b, named).await.warehouse_id, WAREHOUSE);
    }

    a.send(put_warehouse(WAREHOUSE)).await.unwrap();
    assert_eq!(grant(&b, sourced("after", &[("X", 2)])).await.warehouse_id, WAREHOUSE);
    stack.finish().await;
}

#[tokio::test]
async fn a_search_that_reaches_its_bound_says_so_and_is_no_worse_than_ranking() {
    let (stack, a, b) = two_replicas().await;
    let mut rng = fastrand::Rng::with_seed(1);
    let skus: Vec<_> = (0..200).map(|n| format!("S{n}")).collect();
    let mut shelves = Vec::new();
    for n in 0..60 {
        let shelf: Vec<_> =
            skus.iter().filter(|_| rng.u8(..10) == 0).map(|sku| (sku.as_str(), 1)).collect();
        a.send(stock_in(&format!("w{n:02}"), &shelf)).await.unwrap();
        shelves.push(shelf);
    }
    caught_up(&stack).await;
    let mut wanted = shelves.concat().with(|all| all.sort_unstable()).with(Vec::dedup);

    let reply = b.send(sourced("o", &wanted)).await.unwrap();
    let granted = reply.reservation.unwrap();
    assert!(!reply.sourcing_is_exact);
    assert!(granted.lines.iter().all(|line| line.reserved == "1"));
    shelves.sort_by_key(|shelf| std::cmp::Reverse(shelf.len()));
    let is_used = |shelf: &&Vec<_>| wanted.extract_if(.., |line| shelf.contains(line)).count() > 0;
    assert!(granted.warehouse_ids.len() <= shelves.iter().filter(is_used).count());
    stack.finish().await;
}
