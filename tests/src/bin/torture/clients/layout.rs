//! Gives the warehouses their zones, and keeps changing them under the other writes.

use std::time::Duration;

use fastrand::Rng;
use stockade_api::v1::{PutWarehouseRequest, Zone, ZoneUse};
use stockade_tests::harness::{OWNER, request_id};
use tokio::time::sleep;

use super::attempt;
use crate::{
    cluster::REPLICAS,
    items::{DOCK, LOCATIONS, WAREHOUSES},
    run::Run,
};

/// The dock is never for sale, and the other locations always are, so no layout changes a quantity.
pub fn layout(warehouse: &str, rng: &mut Rng) -> PutWarehouseRequest {
    let zones = LOCATIONS.map(|location| {
        let zone_use = if rng.bool() { ZoneUse::Pick } else { ZoneUse::Reserve };
        Zone {
            zone_id: location.into(),
            location_prefixes: vec![location.into()],
            r#use: if location == DOCK { ZoneUse::NotForSale } else { zone_use }.into(),
            sequence: 0,
        }
    });
    let (owner_id, warehouse_id) = (OWNER.into(), warehouse.into());
    PutWarehouseRequest {
        request_id: request_id(),
        owner_id,
        warehouse_id,
        zones: zones.into(),
        ..Default::default()
    }
}

pub async fn change_layouts(run: &Run, mut rng: Rng) {
    while run.is_going() {
        let request = layout(WAREHOUSES[rng.usize(..WAREHOUSES.len())], &mut rng);
        let client = run.cluster.nodes[rng.usize(..REPLICAS)].client.clone();
        if attempt(client, request, Duration::from_secs(1)).await.is_ok() {
            run.count("layouts changed");
        }
        sleep(Duration::from_secs(1)).await;
    }
}
