//! Bad input is refused by the name of its field and changes nothing. Odd text stays text.

use std::time::Duration;

use tonic::Code;
use tonic_types::StatusExt;

use super::calls::*;

type Table = Vec<(&'static str, AnyCall)>;

macro_rules! table {
    ($($field:literal: $($request:expr),+;)*) => { vec![$($(($field, AnyCall::from($request))),+),*] };
}

fn with_id(bad: &str) -> Table {
    let order = || reserve("o", &[("X", 1)]);
    table! {
        "lines[0].sku_id": receive(bad, 1), reserve("o", &[(bad, 1)]), amend("order", "1", bad, 1), adjust(bad, 1),
            count(bad, 0, 1), carry(bad, "B", 1), dispatch("t", bad, 1), deliver("truck", bad, 1);
        "sku_id": lock("l", bad, 1), unlock("damage").with(|r| r.sku_id = some(bad)), safety_stock(bad, 1),
            put_product(bad), delete_product(bad), get_product(bad), get_stock(bad), display(bad),
            message!(DisplayProductRequest { owner_id: OWNER, sku_id: bad }),
            message!(ListStockRequest { sku_id: some(bad) }), list_locks().with(|r| r.sku_id = some(bad)),
            list_reservations().with(|r| r.sku_id = some(bad)), list_changes(bad);
        "items[0].sku_id": message!(BatchDisplayStockRequest {
            owner_id: OWNER, warehouse_id: WAREHOUSE, items: [message!(DisplayItem { sku_id: bad })],
        });
        "reservation_id": reserve(bad, &[("X", 1)]), commit(bad), release(bad), confirm(bad), extend(bad, HOUR),
            amend(bad, "1", "X", 1), short_pick(bad, "B"), get_reservation(bad);
        "lines[0].line_id": order().with(|r| r.lines[0].line_id = some(bad)), commit_part("order", bad, 1),
            release_part("order", bad, 1);
        "line_id": short_pick("order", "B").with(|r| r.line_id = bad.into());
        "warehouse_id": order().with(|r| r.warehouse_id = bad.into()), receive("X", 1).with(|r| r.warehouse_id = bad.into()),
            get_stock("X").with(|r| r.warehouse_id = bad.into()), list_locks().with(|r| r.warehouse_id = bad.into());
        "owner_id": get_stock("X").with(|r| r.owner_id = bad.into()), list_changes("X").with(|r| r.owner_id = bad.into()),
            list_reservations().with(|r| r.owner_id = bad.into()), message!(ListStockRequest { owner_id: some(bad) });
        "lock_id": lock(bad, "X", 1), unlock(bad);
        "lines[0].lock_id": quarantine("X", 1, bad), carry("X/A", "B", 1).with(|r| r.lines[0].lock_id = some(bad));
        "transfer_id": dispatch(bad, "X/A", 1), deliver(bad, "X", 1), get_transfer(bad);
        "to_warehouse_id": dispatch("t", "X/A", 1).with(|r| r.to_warehouse_id = bad.into());
    }
}

/// Ids that may be empty.
fn with_label(bad: &str) -> Table {
    table! {
        "lines[0].location_id": receive_at("X", bad, "", 1),
            reserve("o", &[("X", 1)]).with(|r| r.lines[0].location_id = some(bad));
        "lines[0].batch_no": receive_at("X", "", bad, 1), commit_part("order", "1", 1).with(|r| r.lines[0].batch_no = some(bad));
        "lines[0].to_location_id": carry("X/A", bad, 1);
        "location_id": short_pick("order", bad), display("X").with(|r| r.location_id = some(bad));
        "batch_no": recall("l", "X", bad), message!(ListStockRequest { batch_no: some(bad) }),
            list_changes("X").with(|r| r.batch_no = some(bad));
        "biz_no": list_reservations().with(|r| r.biz_no = some(bad)), message!(ListChangesRequest { owner_id: OWNER, biz_no: bad });
        "currency": put_product("X").with(|r| r.currency = bad.into());
    }
}

fn with_positive(bad: &str) -> Table {
    table! {
        "lines[0].quantity": receive("X", bad), commit_part("order", "1", bad), release_part("order", "1", bad),
            carry("X/A", "B", bad), dispatch("t", "X/A", bad), deliver("truck", "X", bad), take_back("order", "A", bad);
        "lines[1].quantity": reserve("o", &[("X", "1"), ("X", bad)]);
        "quantity": lock("l", "X", bad), unlock_part("damage", bad);
    }
}

/// Quantities that may be 0.
fn with_quantity(bad: &str) -> Table {
    table! {
        "lines[0].quantity": amend("order", "1", "X", bad), put_inbound("po", &[("X", bad)], from_now(DAY));
        "lines[0].counted_quantity": count("X/A", 15, bad);
        "lines[0].expected_on_hand": count("X/A", bad, 1);
        "quantity": safety_stock("X", bad), backorder_limit("X", bad);
    }
}

fn contradictions() -> Table {
    let order = || reserve("o", &[("X", 1), ("X", 1)]);
    let span = |seconds, nanos| Some(prost_types::Duration { seconds, nanos });
    let time = |seconds, nanos| prost_types::Timestamp { seconds, nanos };
    let pick = || carry("X/B", "C", 1);
    table! {
        "lines": commit("order").with(|r| r.all = false), release("order").with(|r| r.all = false),
            commit_part("order", "1", 1).with(|r| r.all = true), release_part("order", "1", 1).with(|r| r.all = true),
            order().with(|r| r.lines.clear()), receive("X", 1).with(|r| r.lines.clear()),
            amend("order", "1", "X", 1).with(|r| r.lines.clear()), adjust("X", 1).with(|r| r.lines.clear()),
            count("X", 0, 1).with(|r| r.lines.clear()), pick().with(|r| r.lines.clear()),
            dispatch("t", "X/A", 1).with(|r| r.lines.clear()), deliver("truck", "X", 1).with(|r| r.lines.clear());
        "quantity": lock("l", "X", 1).with(|r| r.all = true), unlock_part("damage", 1).with(|r| r.all = true);
        "lines[1].line_id": order().with(|r| r.lines[0].line_id = some("2"));
        "lines[1]": count("X/A", 15, 1).with(|r| r.lines.push(r.lines[0].clone()));
        "lines[0].delta": adjust("X/A", ""), adjust("X/A", "-0"), adjust("X/A", "--1"), adjust("X/A", "-0.00001");
        "ttl": cart("o", &[("X", 1)], Duration::ZERO), order().with(|r| r.ttl = span(-1, 0)),
            order().with(|r| r.ttl = span(i64::MAX, i32::MAX)), order().with(|r| r.ttl = span(i64::MIN, i32::MIN)),
            extend("order", HOUR).with(|r| r.ttl = None);
        "max_staleness": display("X").with(|r| r.max_staleness = span(i64::MIN, 0));
        "lines[0].min_shelf_life": order().with(|r| r.lines[0].min_shelf_life = span(0, -1));
        "lines[0].expire_time": perishable("X//b", 1, time(i64::MAX, 0)), perishable("X//b", 1, time(0, -1));
        "start_time": list_changes("X").with(|r| r.start_time = Some(time(i64::MIN, 0)));
        "policy": order().with(|r| r.policy = 9);
        "status": put_product("X").with(|r| r.status = -1);
        "state": list_reservations().with(|r| r.state = Some(9));
        "price": put_product("X").with(|r| r.price = "-1".into()), put_product("X").with(|r| r.price = "1.00001".into());
        "name": put_product("X").with(|r| r.name = "n".repeat(1025)), put_product("X").with(|r| r.name = "a\0".into());
        "reason": adjust("X/A", 1).with(|r| r.reason = " ".into()), lock("l", "X", 1).with(|r| r.reason.clear()),
            lock("l", "X", 1).with(|r| r.reason = "\x1b[2J".into());
        "lines[0].to_location_id": carry("X/A", "A", 1);
        "lines[0].reservation_id": pick().with(|r| r.lines[0].line_id = some("1"));
        "lines[0].lock_id": pick().with(|r| (r.lines[0].reservation_id, r.lines[0].lock_id) = (some("order"), some("damage")));
        "to_warehouse_id": dispatch("t", "X/A", 1).with(|r| r.to_warehouse_id = WAREHOUSE.into());
        "event_id": message!(ListChangesRequest { owner_id: OWNER, event_id: "a\0" });
    }
}

/// Bad ids in the fields for sourcing, inbounds and returns.
fn with_order_id(bad: &str) -> Table {
    let (order, due) = (|| sourced("o", &[("X", 1)]), from_now(DAY));
    table! {
        "sourcing.warehouse_ids[1]": order().with(|r| r.sourcing = among(&[WEST, bad])),
            amend_terms("order").with(|r| r.sourcing = among(&[WEST, bad]));
        "lines[0].warehouse_id": order().with(|r| r.lines[0].warehouse_id = some(bad)),
            amend("order", "1", "X", 1).with(|r| r.lines[0].warehouse_id = some(bad));
        "warehouse_id": commit("order").with(|r| r.warehouse_id = some(bad)), release("order").with(|r| r.warehouse_id = some(bad)),
            short_pick("order", "B").with(|r| r.warehouse_id = some(bad)), take_back("order", "A", 1).with(|r| r.warehouse_id = some(bad)),
            list_inbounds().with(|r| r.warehouse_id = some(bad));
        "from_reservation_id": order().with(|r| r.from_reservation_id = some(bad));
        "reservation_id": take_back(bad, "A", 1);
        "lock_id": take_back("order", "A", 1).with(|r| r.lock_id = some(bad));
        "inbound_id": put_inbound(bad, &[("X", 1)], due), close_inbound(bad), get_inbound(bad), receive_inbound(bad, "X", 1);
        "lines[0].sku_id": put_inbound("po", &[(bad, 1)], due);
        "sku_id": backorder_limit(bad, 1);
        "sku_ids[1]": availability(&["X", bad]);
        "warehouse_ids[0]": availability(&["X"]).with(|r| r.warehouse_ids = vec![bad.into()]);
    }
}

fn order_contradictions() -> Table {
    let order = || sourced("o", &[("X", 1), ("X", 1)]);
    let pinned = || {
        order().with(|r| {
            (r.lines[0].warehouse_id, r.lines[1].warehouse_id) = (some(WAREHOUSE), some(WEST));
        })
    };
    let at_most = |count| Some(Sourcing { max_warehouses: Some(count), ..Sourcing::default() });
    let to = |latitude, longitude| {
        order().with(|r| {
            r.sourcing.as_mut().unwrap().destination = Some(Point { latitude, longitude });
        })
    };
    let never = prost_types::Timestamp { seconds: i64::MAX, nanos: 0 };
    let inbound = || put_inbound("po", &[("X", 1)], from_now(DAY));
    table! {
        "sourcing": order().with(|r| r.warehouse_id = WAREHOUSE.into());
        "warehouse_id": order().with(|r| r.sourcing = None);
        "sourcing.max_warehouses": order().with(|r| r.sourcing = at_most(0)), pinned().with(|r| r.sourcing = at_most(1)),
            amend_terms("order").with(|r| r.sourcing = at_most(0));
        "sourcing.warehouse_ids[1]": order().with(|r| r.sourcing = among(&[WEST, WEST]));
        "sourcing.destination.latitude": to(90.1, 0.0), to(f64::NAN, 0.0);
        "sourcing.destination.longitude": to(0.0, -180.1), to(0.0, f64::INFINITY);
        "lines[1].warehouse_id": pinned().with(|r| r.sourcing = among(&[WAREHOUSE])),
            pinned().with(|r| (r.warehouse_id, r.sourcing) = (WAREHOUSE.into(), None));
        "lines[0].expected_version": order().with(|r| r.lines[0].expected_version = Some(1));
        "lines[0].need_time": backorder("o", "X", 1).with(|r| r.lines[0].need_time = Some(never));
        "from_reservation_id": backorder("o", "X", 1).with(|r| r.from_reservation_id = some("order")),
            order().with(|r| r.from_reservation_id = some("o"));
        "policy": amend_terms("order").with(|r| r.policy = Some(9));
        "lock_id": take_back("order", "A", 1).with(|r| (r.keep_reserved, r.lock_id) = (true, some("l")));
        "lines": take_back("order", "A", 1).with(|r| r.lines.clear()), inbound().with(|r| r.lines.clear());
        "expect_time": inbound().with(|r| r.expect_time = None), inbound().with(|r| r.expect_time = Some(never)),
            dispatch("t", "X/A", 1).with(|r| r.expect_time = Some(never));
        "warehouse_ids[1]": availability(&["X"]).with(|r| r.warehouse_ids = vec![WEST.into(); 2]);
        "max_staleness": availability(&["X"]).with(|r| r.max_staleness = Some(prost_types::Duration { seconds: -1, nanos: 0 }));
    }
}

#[tokio::test]
async fn bad_input_is_refused_by_its_field_and_changes_nothing() {
    let (stack, a) = one_replica().await;
    let mut table = contradictions();
    table.extend(order_contradictions());
    let too_long = "仓".repeat(43);
    let bad_ids = [too_long.as_str(), " a", "a\u{3000}", "a\0", "a\nb"];
    table.extend(bad_ids.into_iter().chain([""]).flat_map(with_id));
    table.extend(bad_ids.into_iter().chain([""]).flat_map(with_order_id));
    table.extend(bad_ids.into_iter().flat_map(with_label));
    let bad_quantities = ["", "-1", "0.00001", "100000000000000", "1e3", "NaN", "1,5", " 1", "５"];
    table.extend(bad_quantities.into_iter().chain(["0", "0.0"]).flat_map(with_positive));
    table.extend(bad_quantities.into_iter().flat_map(with_quantity));
    for (write, _) in every_write() {
        write.send(&a).await.unwrap();
        for (field, bad) in [
            ("request_id", ""),
            ("owner_id", ""),
            ("biz_no", "\0"),
            ("biz_type", " "),
            ("operator_id", &too_long),
        ] {
            table.push((field, write.with_field(field, bad)));
        }
    }

    let (before, mut wrong) = (facts(&stack).await, Vec::new());
    for (field, call) in table {
        let status = call.send(&a).await.err();
        let is_right = status.as_ref().is_some_and(|status| {
            let named =
                status.get_details_bad_request().map(|bad| bad.field_violations[0].field.clone());
            (status.code(), reason(status).as_str()) == (Code::InvalidArgument, "INVALID_FIELD")
                && named.as_deref() == Some(field)
                && status.message().contains(field)
        });
        if !is_right {
            wrong.push(format!(
                "{} {field}: {:?}",
                call.name,
                status.as_ref().map(tonic::Status::message)
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    for ambiguous in [
        message!(ListChangesRequest { owner_id: OWNER }),
        list_changes("X").with(|r| r.biz_no = "SO-1".into()),
        changes_of("order").with(|r| r.biz_no = "SO-1".into()),
        message!(ListChangesRequest { owner_id: OWNER, biz_no: "SO-1", batch_no: some("b") }),
    ] {
        assert_eq!(refused(&a, ambiguous).await, "InvalidArgument INVALID_FIELD");
    }
    assert_eq!(facts(&stack).await, before);
    stack.finish().await;
}

#[tokio::test]
async fn text_that_means_something_elsewhere_stays_text() {
    let (stack, a, b) = two_replicas().await;
    let longest = "🙂".repeat(32);
    let texts = [
        "'; DROP TABLE stockade.items; --",
        r#"","sku_id":"x"#,
        r"\",
        r"\u0000",
        r"\\u0000",
        "{a,b}",
        "NULL",
        "%",
        "_",
        "$1",
        "a:b",
        "=1+1",
        "007",
        "7",
        "x",
        "X",
        "é",
        "e\u{301}",
        "a\u{2028}b",
        "仓库",
        &longest,
    ];
    for (quantity, text) in (2..).zip(texts) {
        let id = || text.to_owned();
        let receipt = receive_at(text, text, text, quantity);
        a.send(receipt.with(|r| (r.request_id, r.biz_no) = (id(), id()))).await.unwrap();
        let order = reserve(text, &[(text, 1)])
            .with(|r| (r.biz_no, r.lines[0].line_id) = (id(), some(text)));
        b.send(order).await.unwrap();
        a.send(lock(text, text, 1).with(|r| r.reason = id())).await.unwrap();
        b.send(put_product(text).with(|r| r.name = id())).await.unwrap();
        a.send(receive(text, 1).with(|r| (r.owner_id, r.warehouse_id) = (id(), id())))
            .await
            .unwrap();
    }

    for (quantity, text) in (2..).zip(texts) {
        assert_eq!(positions(&b, text).await, [format!("{text}/{text} {quantity}/1/1")]);
        eventually_eq((quantity, 1, quantity - 2), async || b.displayed(text).await).await;
        assert_eq!(a.send(get_product(text)).await.unwrap().product.unwrap().name, text);
        let short = a.send(reserve("o", &[(text, 99)])).await.unwrap_err();
        assert!(short.message().contains(text), "{short:?}");

        let by_batch = rows(&b, &message!(ListStockRequest { batch_no: some(text) }), 1).await;
        assert_eq!(by_batch.iter().map(|stock| &stock.sku_id).collect::<Vec<_>>(), [text]);
        for biz_no in [None, some(text)] {
            let list =
                ListReservationsRequest { sku_id: some(text), biz_no, ..list_reservations() };
            assert_eq!(rows(&b, &list, 1).await, [reservation(&a, text).await]);
        }
        assert_eq!(
            rows(&b, &message!(ListChangesRequest { owner_id: OWNER, biz_no: text }), 1)
                .await
                .len(),
            2
        );
    }
    // Pages of one put each text into a token.
    assert_eq!(rows(&b, &ListStockRequest::default(), 1).await.len(), 2 * texts.len());
    assert_eq!(rows(&b, &list_reservations(), 1).await.len(), texts.len());
    assert_eq!(rows(&b, &list_locks(), 1).await.len(), texts.len());
    for text in texts {
        a.send(commit_part(text, text, 1)).await.unwrap();
        b.send(unlock(text)).await.unwrap();
    }
    stack.finish().await;
}
