//! Purchase orders that have not arrived.

use super::*;

/// Each line, as `SKU quantity/received/incoming`.
async fn expected(client: &Client, id: &str) -> Vec<String> {
    let describe =
        |l: &InboundLine| format!("{} {}/{}/{}", l.sku_id, l.quantity, l.received, l.incoming);
    client
        .send(get_inbound(id))
        .await
        .unwrap()
        .inbound
        .unwrap()
        .lines
        .iter()
        .map(describe)
        .collect()
}

#[tokio::test]
async fn an_inbound_is_received_replaced_and_closed() {
    let (stack, a, b) = two_replicas().await;
    let (soon, later) = (from_now(DAY), from_now(2 * DAY));
    let put = a
        .send(put_inbound("po", &[("Y", 4), ("X", 7), ("X", 3)], soon))
        .await
        .unwrap()
        .inbound
        .unwrap();
    assert_eq!((put.version, put.closed, put.expect_time), (1, false, Some(soon)));
    assert_eq!(b.send(get_inbound("po")).await.unwrap().inbound.unwrap(), put);
    assert_eq!(expected(&b, "po").await, ["X 10/0/10", "Y 4/0/4"]);
    let awaited = item(&b, "X").await;
    assert_eq!(
        [&awaited.on_hand, &awaited.available, &awaited.incoming, &awaited.promisable],
        ["0", "0", "10", "10"]
    );

    b.send(receive_inbound("po", "X", 4)).await.unwrap();
    a.send(receive("X", 1)).await.unwrap();
    assert_eq!(expected(&a, "po").await, ["X 10/4/6", "Y 4/0/4"]);

    let replace = |version| {
        put_inbound("po", &[("X", 6), ("Z", 2)], later).with(|r| r.expected_version = Some(version))
    };
    assert_eq!(refusal(a.send(replace(1)).await), "VERSION_CONFLICT");
    assert_eq!(b.send(replace(2)).await.unwrap().inbound.unwrap().expect_time, Some(later));
    assert_eq!(expected(&a, "po").await, ["X 6/4/2", "Z 2/0/2"]);
    assert_eq!(item(&a, "Y").await.incoming, "0");

    a.send(receive_inbound("po", "X", 5)).await.unwrap();
    assert!(b.send(close_inbound("po")).await.unwrap().inbound.unwrap().closed);
    assert_eq!(expected(&a, "po").await, ["X 6/9/0", "Z 2/0/0"]);
    assert_eq!(
        refused(&a, put_inbound("po", &[("Z", 2)], later)).await,
        "FailedPrecondition INBOUND_CLOSED"
    );
    b.send(receive_inbound("po", "Z", 1)).await.unwrap();
    assert_eq!((a.stock("Z").await, &*item(&a, "Z").await.incoming), ((1, 0, 1), "0"));

    let steps = |changes: Vec<Change>| {
        let describe =
            |c: &Change| format!("{:?} {} {}+{}", c.kind(), c.inbound_id, c.on_hand, c.incoming);
        changes.iter().map(describe).collect::<Vec<_>>()
    };
    assert_eq!(
        steps(history(&b, "X").await)[..5],
        [
            "PutInbound po 0+10",
            "Receive po 4+6",
            "Receive  5+6",
            "PutInbound po 5+2",
            "Receive po 10+0"
        ]
    );
    assert_eq!(
        steps(history(&b, "Z").await),
        ["PutInbound po 0+2", "CloseInbound po 0+0", "Receive po 1+0"]
    );
    stack.finish().await;
}

#[tokio::test]
async fn an_inbound_belongs_to_one_warehouse() {
    let (stack, a, b) = two_replicas().await;
    for (warehouse, id) in
        [(WEST, "a"), (WAREHOUSE, "c"), (WAREHOUSE, "b"), (WAREHOUSE, "a"), (WEST, "d")]
    {
        let put = put_inbound(id, &[("X", 2)], from_now(DAY));
        a.send(put.with(|r| (r.warehouse_id, r.expected_version) = (warehouse.into(), Some(0))))
            .await
            .unwrap();
    }
    a.send(put_inbound("e", &[("X", 2)], from_now(DAY)).with(|r| r.owner_id = "globex".into()))
        .await
        .unwrap();
    b.send(close_inbound("a")).await.unwrap();
    b.send(receive_inbound("c", "X", 2)).await.unwrap();

    for (warehouse, open_only, expected) in [
        (None, false, "east/a east/b east/c west/a west/d"),
        (None, true, "east/b west/a west/d"),
        (some(WAREHOUSE), true, "east/b"),
        (some(WEST), false, "west/a west/d"),
        (some(NORTH), false, ""),
    ] {
        let list = list_inbounds().with(|r| (r.warehouse_id, r.open_only) = (warehouse, open_only));
        let listed = rows(&a, &list, 2).await;
        let names: Vec<_> =
            listed.iter().map(|i| format!("{}/{}", i.warehouse_id, i.inbound_id)).collect();
        assert_eq!(names.join(" "), expected, "{list:?}");
    }

    let before = facts(&stack).await;
    assert_eq!(refused(&a, get_inbound("d")).await, "NotFound INBOUND_NOT_FOUND");
    assert_eq!(refused(&b, close_inbound("d")).await, "NotFound INBOUND_NOT_FOUND");
    assert_eq!(refused(&a, receive_inbound("d", "X", 1)).await, "NotFound INBOUND_NOT_FOUND");
    assert_eq!(facts(&stack).await, before);

    // One that only arrived whole was not closed by anybody, so more can be ordered on it.
    b.send(put_inbound("c", &[("X", 5)], from_now(DAY))).await.unwrap();
    assert_eq!(expected(&a, "c").await, ["X 5/2/3"]);
    stack.finish().await;
}

#[tokio::test]
async fn receipts_at_once_on_two_replicas_are_each_taken_off_once() {
    let (stack, a, b) = two_replicas().await;
    a.send(put_inbound("po", &[("X", 30), ("Y", 50)], from_now(DAY))).await.unwrap();
    let receipts = |sku| (0..20).map(move |_| receive_inbound("po", sku, 1));
    tokio::join!(
        send_all(&a, receipts("X").chain(receipts("Y"))),
        send_all(&b, receipts("Y").chain(receipts("X")))
    );
    assert_eq!(expected(&b, "po").await, ["X 30/40/0", "Y 50/40/10"]);
    assert_eq!([item(&a, "X").await.incoming, item(&a, "Y").await.incoming], ["0", "10"]);
    stack.finish().await;
}
