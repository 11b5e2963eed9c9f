//! The flags of `stockade reservation` that say which warehouses an order comes from.

use std::env;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args};
use stockade_api::v1::{Point, RequestedLine, Sourcing};

use crate::{arguments::occurrences, printable::printable};

const WAREHOUSE_VARIABLE: &str = "STOCKADE_WAREHOUSE";

// The flag conflicts with sourcing, while the variable only gives way to it. clap would treat the
// two alike, so it is not told of the variable. An empty list of exceptions requires nothing.
#[derive(Args)]
pub struct OneWarehouse {
    #[arg(
        long,
        help = format!("Take everything from this warehouse [env: {WAREHOUSE_VARIABLE}]"),
        required_unless_present_any = match env::var_os(WAREHOUSE_VARIABLE) {
            Some(_) => Vec::new(),
            None => vec!["from", "from_any"],
        },
        conflicts_with_all = ["from", "from_any", "destination", "max_warehouses"]
    )]
    warehouse: Option<String>,
}

impl OneWarehouse {
    pub fn id(self) -> anyhow::Result<String> {
        self.warehouse.map_or_else(|| env::var(WAREHOUSE_VARIABLE).context(WAREHOUSE_VARIABLE), Ok)
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("candidates").args(["from", "from_any"]))]
pub struct Sources {
    /// Use the fewest of these warehouses that can fill the order; may be repeated
    #[arg(long, value_name = "WAREHOUSE")]
    from: Vec<String>,
    /// Use the fewest of all the warehouses that are not paused
    #[arg(long)]
    from_any: bool,
    /// Among equally few warehouses, prefer those nearest to this point
    #[arg(long, requires = "candidates", allow_hyphen_values = true, value_name = "LATITUDE,LONGITUDE", value_parser = point)]
    destination: Option<Point>,
    /// Use no more warehouses than this
    #[arg(long, requires = "candidates", value_name = "COUNT")]
    max_warehouses: Option<u32>,
}

impl Sources {
    pub fn sourcing(self) -> Option<Sourcing> {
        (self.from_any || !self.from.is_empty()).then_some(Sourcing {
            warehouse_ids: self.from,
            destination: self.destination,
            max_warehouses: self.max_warehouses,
        })
    }
}

#[derive(Args)]
pub struct Pins {
    /// Take a --line from this warehouse, moving there what is not picked; may be repeated
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["LINE_ID", "WAREHOUSE"])]
    pin: Vec<String>,
}

impl Pins {
    /// A line without an id goes by its number, as it does in the service.
    pub fn apply(&self, mut lines: Vec<RequestedLine>) -> anyhow::Result<Vec<RequestedLine>> {
        for [line_id, warehouse] in occurrences(&self.pin) {
            let shown = printable(&line_id);
            let (line, _) = (lines.iter_mut().zip(1_usize..))
                .find(|(line, number)| match &line.line_id {
                    Some(id) => *id == line_id,
                    None => number.to_string() == line_id,
                })
                .with_context(|| format!("--pin names line {shown}, which no --line gives"))?;
            ensure!(line.warehouse_id.is_none(), "--pin names line {shown} twice");
            line.warehouse_id = Some(warehouse);
        }
        Ok(lines)
    }
}

/// A warning if the choice of warehouses may not be the best; otherwise empty.
pub fn search_note(is_sourced: bool, is_exact: bool) -> String {
    if is_sourced && !is_exact {
        "The search reached its bound, so a better choice of warehouses may exist.".to_owned()
    } else {
        String::new()
    }
}

fn point(text: &str) -> Result<Point, &'static str> {
    let parse = || {
        let (latitude, longitude) = text.split_once(',')?;
        Some(Point {
            latitude: latitude.trim().parse().ok()?,
            longitude: longitude.trim().parse().ok()?,
        })
    };
    parse().ok_or("write a latitude and a longitude in degrees, such as 40.71,-74.01")
}
