//! `CatalogService`, and what products mean for reservations.

use super::calls::*;

#[tokio::test]
async fn a_products_versions_run_on_through_its_deletion() {
    let (stack, a, b) = two_replicas().await;
    let shown = async |min_version: Option<u64>| {
        let request = message!(DisplayProductRequest {
            owner_id: OWNER,
            sku_id: "X",
            min_version: min_version
        });
        b.send(request).await.unwrap()
    };
    assert!(!shown(None).await.found);
    assert_eq!(refused(&b, get_product("X")).await, "NotFound PRODUCT_NOT_FOUND");
    assert_eq!(refused(&a, delete_product("X")).await, "NotFound PRODUCT_NOT_FOUND");

    let priced = put_product("X")
        .with(|r| (r.price, r.currency, r.unit) = ("4.50".into(), "EUR".into(), "box".into()));
    let put = a.send(priced).await.unwrap();
    let (product, change) = (put.product.unwrap(), put.outcome.unwrap().changes.remove(0));
    assert_eq!(
        [&product.name, &product.price, &product.currency, &product.unit],
        ["Tea", "4.5", "EUR", "box"]
    );
    assert_eq!((product.status(), product.version), (ProductStatus::Active, 1));
    assert_eq!([&change.warehouse_id, &change.event_id], ["", &product.last_event_id]);
    assert_eq!(b.send(get_product("X")).await.unwrap().product.as_ref(), Some(&product));
    assert_eq!(shown(Some(1)).await.product, Some(product));

    assert_eq!(
        refused(&b, delete_product("X").with(|r| r.expected_version = Some(2))).await,
        "Aborted VERSION_CONFLICT"
    );
    let deleted = a.send(delete_product("X")).await.unwrap().product.unwrap();
    assert_eq!(
        (deleted.version, deleted.delete_time.is_some(), deleted.name.as_str()),
        (2, true, "")
    );
    assert_eq!(refused(&b, get_product("X")).await, "NotFound PRODUCT_NOT_FOUND");
    let gone = shown(Some(2)).await;
    assert_eq!((gone.found, gone.product), (false, Some(deleted)));

    let back = b
        .send(put_product("X").with(|r| r.expected_version = Some(2)))
        .await
        .unwrap()
        .product
        .unwrap();
    assert_eq!((back.version, back.delete_time, back.price.as_str()), (3, None, ""));
    stack.finish().await;
}

#[tokio::test]
async fn a_product_rules_new_reservations_at_once_on_every_replica() {
    let (stack, a, b) = two_replicas().await;
    let unavailable = "FailedPrecondition PRODUCT_UNAVAILABLE";
    a.send(receive("X", 10)).await.unwrap();
    b.send(reserve("early", &[("X", "1.5")])).await.unwrap();

    a.send(put_product("X").with(|r| r.whole_units = true)).await.unwrap();
    assert_eq!(refused(&b, reserve("o", &[("X", "0.5")])).await, unavailable);
    b.send(reserve("whole", &[("X", 2)])).await.unwrap();

    a.send(put_product("X").with(|r| r.set_status(ProductStatus::Disabled))).await.unwrap();
    assert_eq!(refused(&b, reserve("o", &[("X", 1)])).await, unavailable);
    assert_eq!(refused(&b, amend("whole", "1", "X", 3)).await, unavailable);
    b.send(commit("early")).await.unwrap();

    a.send(put_product("X")).await.unwrap();
    b.send(reserve("again", &[("X", "0.5")])).await.unwrap();
    a.send(delete_product("X")).await.unwrap();
    assert_eq!(refused(&b, reserve("o", &[("X", 1)])).await, unavailable);
    assert_eq!(positions(&b, "X").await, ["/ 8.5/2.5/0"]);
    stack.finish().await;
}
