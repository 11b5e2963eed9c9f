//! `PutProduct` and `DeleteProduct`.

use crate::{
    ChangeKind, EventId, Item, Key, Kind, Need, Product, ProductFields, Question, SkuId, Version,
    refusal::refuse,
    rules::Rule,
    tx::{Stop, Tx, expect_version},
};

#[derive(Clone, Debug)]
pub struct PutProduct {
    pub sku_id: SkuId,
    pub fields: ProductFields,
    pub expected_version: Option<Version>,
}

#[derive(Clone, Debug)]
pub struct DeleteProduct {
    pub sku_id: SkuId,
    pub expected_version: Option<Version>,
}

impl Rule for PutProduct {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Fill);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let Self { sku_id, fields, expected_version } = self;
        let old = tx.get::<Product>(&Key::product(&tx.origin.owner_id, sku_id))?;
        let allows_more = old.is_some_and(|old| {
            !fields.disabled && (!old.is_on_sale() || old.has_whole_units() && !fields.whole_units)
        });
        replace(tx, sku_id, Some(fields.clone()), *expected_version)?;
        if allows_more { fill_everywhere(tx, sku_id) } else { Ok(()) }
    }
}

/// Lines were not filled while the product stood in their way, so they are now.
fn fill_everywhere(tx: &mut Tx, sku: &SkuId) -> Result<(), Stop> {
    let owner = &tx.origin.owner_id;
    let stored =
        tx.probe(Question::ItemOf(sku.clone()))?.iter().map(|id| Key::item(owner, id, sku));
    let in_group = tx.working_set.slots().filter(|(key, slot)| {
        slot.is_changed && (key.kind, &key.owner_id, &key.sku_id) == (Kind::Item, owner, sku)
    });
    let mut items: Vec<_> = stored.chain(in_group.map(|(key, _)| key.clone())).collect();
    items.sort_unstable();
    tx.require(items.iter().cloned().map(Need::Record))?;
    tx.for_all(&items, |tx, key| {
        let has_queues = tx.get::<Item>(key)?.is_some_and(|item| !item.queues.is_empty());
        if has_queues { tx.apply_losses(key) } else { Ok(()) }
    })
}

impl Rule for DeleteProduct {
    const KIND: Option<ChangeKind> = None;

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let product = tx.get::<Product>(&Key::product(&tx.origin.owner_id, &self.sku_id))?;
        if product.is_none_or(|product| product.fields.is_none()) {
            refuse!(ProductNotFound, "there is no product {}", self.sku_id);
        }
        replace(tx, &self.sku_id, None, self.expected_version)
    }
}

fn replace(
    tx: &mut Tx,
    sku: &SkuId,
    fields: Option<ProductFields>,
    expected: Option<Version>,
) -> Result<(), Stop> {
    let key = Key::product(&tx.origin.owner_id, sku);
    let version = tx.get::<Product>(&key)?.map_or(0, |product| product.version);
    expect_version(&format_args!("product {sku}"), version, expected)?;
    let product = Product {
        fields,
        version: version + 1,
        last_event_id: EventId::random(tx.moment.entropy),
        last_request_id: tx.origin.request_id.clone(),
        update_time: tx.moment.now,
    };
    tx.subject = Some(key.clone());
    tx.put(key, product);
    Ok(())
}
