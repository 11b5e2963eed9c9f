//! A warehouse: what its locations are for, and where it stands among the owner's.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{EventId, LocationId, Text, Time, Version, ZoneId};

/// What a zone is for, in the order in which allocation prefers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ZoneUse {
    /// A location that is in no zone counts as this too.
    #[default]
    Pick,
    Reserve,
    NotForSale,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    pub zone_id: ZoneId,
    pub location_prefixes: Vec<LocationId>,
    #[serde(rename = "use")]
    pub zone_use: ZoneUse,
    /// Its place in a picker's round.
    pub sequence: i32,
}

/// A warehouse's zones, indexed so that finding a location's costs the same however many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Zone>", into = "Vec<Zone>")]
pub struct Layout {
    zones: Vec<Zone>,
    by_prefix: HashMap<SmolStr, usize>,
}

impl From<Vec<Zone>> for Layout {
    fn from(zones: Vec<Zone>) -> Self {
        let prefixes = zones.iter().enumerate().flat_map(|(index, zone)| {
            zone.location_prefixes.iter().map(move |prefix| (prefix.0.clone(), index))
        });
        Self { by_prefix: prefixes.collect(), zones }
    }
}

impl From<Layout> for Vec<Zone> {
    fn from(layout: Layout) -> Self {
        layout.zones
    }
}

impl Layout {
    pub fn zones(&self) -> &[Zone] {
        &self.zones
    }

    pub(crate) fn prefix_count(&self) -> usize {
        self.by_prefix.len()
    }

    /// The zone with the longest prefix of `location`.
    pub fn zone_of(&self, location: &LocationId) -> Option<&Zone> {
        let mut prefixes = (0..=location.0.len()).rev().filter_map(|end| location.0.get(..end));
        prefixes.find_map(|prefix| self.by_prefix.get(prefix)).map(|index| &self.zones[*index])
    }

    pub fn use_of(&self, location: &LocationId) -> ZoneUse {
        self.zone_of(location).map_or_default(|zone| zone.zone_use)
    }
}

/// A place on Earth, in billionths of a degree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub latitude: i64,
    pub longitude: i64,
}

/// The part of a warehouse that callers set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarehouseFields {
    pub name: Text,
    pub layout: Layout,
    pub priority: i32,
    pub point: Option<Point>,
    pub paused: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warehouse {
    pub fields: WarehouseFields,
    pub version: Version,
    /// The version that last changed the zones; 0 if there never were any.
    pub layout_version: Version,
    pub last_event_id: EventId,
    pub update_time: Time,
}
