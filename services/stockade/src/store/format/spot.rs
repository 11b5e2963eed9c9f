//! How the index of holders names a position or a queue, in its columns `location_id` and `batch_no`.

use std::borrow::Cow;

use stockade_core::{Constraints, Place, Queue, Spot};

pub struct SpotColumns<'a> {
    pub location: Cow<'a, str>,
    pub batch: Cow<'a, str>,
}

impl<'a> From<&'a Place> for SpotColumns<'a> {
    fn from(place: &'a Place) -> Self {
        Self { location: place.location_id.as_str().into(), batch: place.batch_no.as_str().into() }
    }
}

/// No id starts with a space, so no position has such a location.
impl From<&Queue> for SpotColumns<'_> {
    fn from(
        Queue { is_backorder, constraints: Constraints { scope, min_shelf_life } }: &Queue,
    ) -> Self {
        let kind = if *is_backorder { "backordered" } else { "lost" };
        let shelf_life = min_shelf_life.map_or_default(|life| life.as_secs().to_string());
        let location = scope.location_id.as_ref().map_or_default(|id| format!("={id}"));
        let batch = scope.batch_no.as_ref().map_or_default(|id| format!("={id}"));
        Self { location: format!(" {kind} {shelf_life}{location}").into(), batch: batch.into() }
    }
}

impl<'a> From<&Spot<'a>> for SpotColumns<'a> {
    fn from(spot: &Spot<'a>) -> Self {
        match spot {
            Spot::Nowhere => Self { location: "".into(), batch: "".into() },
            Spot::At(place) => (*place).into(),
            Spot::In(queue) => queue.into(),
        }
    }
}
