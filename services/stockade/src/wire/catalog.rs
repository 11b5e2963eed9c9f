//! The writes of `CatalogService`, as commands.

use stockade_api::v1 as pb;
use stockade_core::{
    ProductFields, Reply,
    rules::{DeleteProduct, PutProduct},
};

use super::{Result, field, messages, write::write_call};

fn product(reply: &Reply) -> Option<pb::Product> {
    let (key, record) = reply.subject.as_ref()?;
    Some(messages::product(key, record.product()?))
}

write_call!(PutProductRequest [] => put, |reply| PutProductResponse { product: product(reply) });

fn put(request: &pb::PutProductRequest) -> Result<PutProduct> {
    Ok(PutProduct {
        sku_id: field("sku_id").parse(&request.sku_id)?,
        fields: ProductFields {
            name: field("name").parse(&request.name)?,
            unit: field("unit").parse(&request.unit)?,
            price: field("price").unless_empty(&request.price)?,
            currency: field("currency").parse(&request.currency)?,
            disabled: pb::ProductStatus::Disabled == field("status").variant(request.status)?,
            whole_units: request.whole_units,
        },
        expected_version: request.expected_version,
    })
}

write_call!(DeleteProductRequest [] => delete, |reply| DeleteProductResponse { product: product(reply) });

fn delete(request: &pb::DeleteProductRequest) -> Result<DeleteProduct> {
    Ok(DeleteProduct {
        sku_id: field("sku_id").parse(&request.sku_id)?,
        expected_version: request.expected_version,
    })
}
