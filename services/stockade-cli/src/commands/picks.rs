//! `stockade reservation picks`: a wave's pick list.

use clap::Args;
use stockade_api::v1::{ListPicksRequest, Pick};

use crate::{
    api::{Api, FULL_PAGE, Inventory},
    arguments::Place,
    output::{Output, Tabular, table},
    tables::{cells, time},
};

#[derive(Args)]
pub struct Picks {
    /// The wave's reservations
    #[arg(required_unless_present = "biz_no")]
    reservation_ids: Vec<String>,
    /// Or else all of this document's
    #[arg(long, conflicts_with = "reservation_ids")]
    biz_no: Option<String>,
    #[command(flatten)]
    place: Place,
}

impl Picks {
    pub async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let request = ListPicksRequest {
            owner_id: self.place.owner.id,
            warehouse_id: self.place.warehouse,
            reservation_ids: self.reservation_ids,
            biz_no: self.biz_no.unwrap_or_default(),
            page_size: FULL_PAGE,
            page_token: String::new(),
        };
        let mut all = api.inventory.call(Inventory::list_picks, request.clone()).await?;
        while !all.next_page_token.is_empty() {
            let request = ListPicksRequest { page_token: all.next_page_token, ..request.clone() };
            let page = api.inventory.call(Inventory::list_picks, request).await?;
            all.picks.extend(page.picks);
            all.next_page_token = page.next_page_token;
        }
        output.show(&all, |wave| {
            [
                table(&wave.picks),
                format!("Picked {}, to pick {}, short {}.", wave.picked, wave.to_pick, wave.short),
            ]
        })
    }
}

impl Tabular for Pick {
    const HEADER: &[&str] =
        &["ZONE", "LOCATION", "SKU", "BATCH", "QUANTITY", "EXPIRES", "RESERVATION", "LINE"];

    fn cells(&self) -> Vec<String> {
        cells![
            self.zone_id,
            self.location_id,
            self.sku_id,
            self.batch_no,
            self.quantity,
            time(self.expire_time),
            self.reservation_id,
            self.line_id
        ]
    }
}
