//! `PutProduct` and `DeleteProduct`.

use crate::{
    ChangeKind, EventId, Key, Product, ProductFields, SkuId, Version,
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
    const KIND: Option<ChangeKind> = None;

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        replace(tx, &self.sku_id, Some(self.fields.clone()), self.expected_version)
    }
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
