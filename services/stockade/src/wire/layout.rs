//! `PutWarehouse`, as a command.

use std::collections::HashMap;

use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{
    Point, Reply, WarehouseFields, Zone, ZoneUse, limits::PREFIXES, rules::PutWarehouse,
};

use super::{
    Failure, Field, Result, field,
    messages::{self, DEGREE},
    write::write_call,
};

fn warehouse(reply: &Reply) -> Option<pb::Warehouse> {
    let (key, record) = reply.subject.as_ref()?;
    Some(messages::warehouse(key, record.warehouse()?))
}

write_call!(PutWarehouseRequest [warehouse_id] => put, |reply| PutWarehouseResponse { warehouse: warehouse(reply) });

fn put(request: &pb::PutWarehouseRequest) -> Result<PutWarehouse> {
    let point =
        request.point.map(|at| point([field("point.latitude"), field("point.longitude")], at));
    Ok(PutWarehouse {
        warehouse_id: field("warehouse_id").parse(&request.warehouse_id)?,
        fields: Box::new(WarehouseFields {
            name: field("name").parse(&request.name)?,
            layout: zones(&request.zones)?.into(),
            priority: request.priority,
            point: point.transpose()?,
            paused: request.paused,
        }),
        expected_version: request.expected_version,
    })
}

pub(super) fn point([latitude, longitude]: [Field; 2], point: pb::Point) -> Result<Point> {
    Ok(Point {
        latitude: degrees(latitude, point.latitude, 90.0)?,
        longitude: degrees(longitude, point.longitude, 180.0)?,
    })
}

#[expect(clippy::cast_possible_truncation, reason = "it is within 180 degrees")]
fn degrees(at: Field, degrees: f64, most: f64) -> Result<i64> {
    if (-most..=most).contains(&degrees) {
        Ok((degrees * DEGREE).round() as i64)
    } else {
        Err(at.invalid(format_args!("is not between -{most} and {most}")))
    }
}

fn zones(zones: &[pb::Zone]) -> Result<Vec<Zone>> {
    let count: usize = zones.iter().map(|zone| zone.location_prefixes.len()).sum();
    if count > PREFIXES {
        let message = format!("zones have {count} location_prefixes, and the limit is {PREFIXES}");
        return Err(Failure::bad_request(ErrorReason::LimitExceeded, "zones", message));
    }
    let mut first_zones = HashMap::new();
    for (index, zone) in zones.iter().enumerate() {
        for prefix in &zone.location_prefixes {
            first_zones.entry(prefix).or_insert(index);
        }
    }
    let parsed = field("zones").each(zones, |at, zone| {
        let prefixes = at.dot("location_prefixes");
        if zone.location_prefixes.is_empty() {
            return Err(prefixes.invalid("is required; \"\" catches every location"));
        }
        let prefix = |text: &String| match (prefixes.prefix(text)?, first_zones[text]) {
            (prefix, first) if first == at.index() => Ok(prefix),
            (prefix, first) => {
                Err(prefixes.invalid(format_args!("has \"{prefix}\", as zones[{first}] does")))
            }
        };
        Ok(Zone {
            zone_id: at.dot("zone_id").parse(&zone.zone_id)?,
            location_prefixes: zone.location_prefixes.iter().map(prefix).collect::<Result<_>>()?,
            zone_use: match at.dot("use").variant(zone.r#use)? {
                pb::ZoneUse::Unspecified => return Err(at.dot("use").invalid("is required")),
                pb::ZoneUse::Pick => ZoneUse::Pick,
                pb::ZoneUse::Reserve => ZoneUse::Reserve,
                pb::ZoneUse::NotForSale => ZoneUse::NotForSale,
            },
            sequence: zone.sequence,
        })
    })?;
    field("zones").distinct(&parsed, "zone_id", |zone| &zone.zone_id)?;
    Ok(parsed)
}
