//! `AdjustStock`: a signed correction or write-off.

use super::arrival::Arrival;
use crate::{
    ChangeKind, Item, Quantity, Text, Version, WarehouseId,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Adjust {
    pub warehouse_id: WarehouseId,
    pub reason: Text,
    pub lines: Vec<AdjustLine>,
}

#[derive(Clone, Debug)]
pub struct AdjustLine {
    pub at: At,
    pub delta: Quantity,
    pub expected_version: Option<Version>,
}

impl Rule for Adjust {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Adjust);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.require_arrivals(&self.warehouse_id, self.lines.iter().map(|line| &line.at))?;
        tx.require_units(self.lines.iter().map(|line| (&line.at.sku_id, line.delta)))?;
        tx.reason = self.reason.clone();
        for (index, &AdjustLine { ref at, delta, expected_version }) in
            self.lines.iter().enumerate()
        {
            let (key, place) = (tx.item_key(&self.warehouse_id, &at.sku_id), &at.place);
            tx.expect_item_version(&key, expected_version)?;
            let on_hand = tx.edit::<Item>(&key)?.counts_at(place).on_hand;
            if delta.is_positive() {
                tx.check_units(&at.sku_id, delta)?;
                let arrival = Arrival::new(place, delta, tx.moment.now);
                tx.arrive(&key, Arrival { was_there: on_hand.is_positive(), ..arrival })?;
            } else {
                tx.check_units_of(&at.sku_id, -delta, on_hand)?;
                tx.check_covered_at(index, (&key, place), -delta, on_hand)?;
                tx.edit::<Item>(&key)?.lose(place, -delta);
            }
        }
        Ok(())
    }
}
