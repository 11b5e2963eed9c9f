//! The fields that name a position, or select several.

use stockade_core::{Place, Scope};

use super::{Field, Result};

pub(super) fn scope(at: Field, location: Option<&String>, batch: Option<&String>) -> Result<Scope> {
    Ok(Scope {
        location_id: at.dot("location_id").optional(location)?,
        batch_no: at.dot("batch_no").optional(batch)?,
    })
}

pub(super) fn place(at: Field, location: &str, batch: &str) -> Result<Place> {
    Ok(Place::new(at.dot("location_id").parse(location)?, at.dot("batch_no").parse(batch)?))
}
