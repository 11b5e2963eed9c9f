//! A warehouse's record as people write it: YAML or JSON, with the API's field names.

use std::{fs::File, path::Path};

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Deserializer, de::Error};
use stockade_api::v1::{self, ZoneUse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayoutFile {
    pub warehouse_id: Option<String>,
    #[serde(default)]
    pub name: String,
    /// Required, so that a file that is empty or cut short cannot put every dock on sale.
    pub zones: Vec<Zone>,
    #[serde(default)]
    pub priority: i32,
    pub point: Option<Point>,
    #[serde(default)]
    pub paused: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zone {
    #[serde(rename = "zone_id")]
    id: String,
    location_prefixes: Vec<String>,
    #[serde(rename = "use", deserialize_with = "zone_use")]
    purpose: ZoneUse,
    #[serde(default)]
    sequence: i32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    latitude: f64,
    longitude: f64,
}

impl LayoutFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?);
            anyhow::Ok(serde_norway::from_reader(text)?)
        };
        read().with_context(|| format!("cannot read the layout in {}", path.display()))
    }
}

/// Takes `not_for_sale`, `not for sale` and `ZONE_USE_NOT_FOR_SALE` alike.
fn zone_use<'de, D: Deserializer<'de>>(from: D) -> Result<ZoneUse, D::Error> {
    let text = String::deserialize(from)?;
    let name = text.to_uppercase().replace(['-', ' '], "_");
    ZoneUse::from_str_name(&format!("ZONE_USE_{}", name.trim_start_matches("ZONE_USE_")))
        .ok_or_else(|| {
            D::Error::custom(format!("use is {text:?}, and must be pick, reserve or not_for_sale"))
        })
}

impl From<Zone> for v1::Zone {
    fn from(Zone { id, location_prefixes, purpose, sequence }: Zone) -> Self {
        Self { zone_id: id, location_prefixes, r#use: purpose.into(), sequence }
    }
}

impl From<Point> for v1::Point {
    fn from(Point { latitude, longitude }: Point) -> Self {
        Self { latitude, longitude }
    }
}
