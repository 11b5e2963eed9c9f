//! What an owner's SKU is, in every warehouse.

use serde::{Deserialize, Serialize};

use crate::{EventId, Label, Quantity, RequestId, Text, Time, Version};

/// The part of a product that callers set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProductFields {
    pub name: Text,
    pub unit: Label,
    pub price: Option<Quantity>,
    pub currency: Label,
    pub disabled: bool,
    pub whole_units: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    /// Absent once it is deleted. The record stays, so that its versions never start again.
    pub fields: Option<ProductFields>,
    pub version: Version,
    pub last_event_id: EventId,
    pub last_request_id: RequestId,
    pub update_time: Time,
}

impl Product {
    /// Whether a line may take more of it.
    pub fn is_on_sale(&self) -> bool {
        self.fields.as_ref().is_some_and(|fields| !fields.disabled)
    }

    pub(crate) fn has_whole_units(&self) -> bool {
        self.fields.as_ref().is_some_and(|fields| fields.whole_units)
    }
}
