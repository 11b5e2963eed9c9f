//! Keeps each item's positions in step with its warehouse's layout.
//!
//! A position stores its zone's use, so that an item alone says what is for sale. Every decision on an
//! item also reads the warehouse, and so a new layout governs even items that have not followed it yet.

use crate::{
    Item, Key, Need, Warehouse,
    tx::{Stop, Tx},
};

impl Item {
    /// Whether the layout gives any of its positions another use than it has.
    pub fn lags(&self, warehouse: &Warehouse) -> bool {
        let layout = &warehouse.fields.layout;
        self.layout_version != warehouse.layout_version
            && self.positions.iter().any(|p| p.zone_use != layout.use_of(&p.place.location_id))
    }

    pub(crate) fn follow(&mut self, warehouse: &Warehouse) {
        for position in &mut self.positions {
            position.zone_use = warehouse.fields.layout.use_of(&position.place.location_id);
        }
        self.layout_version = warehouse.layout_version;
    }
}

impl<'a> Tx<'a> {
    /// The record of the warehouse that the item is in.
    pub fn warehouse_of(&self, item: &Key) -> Result<Option<&'a Warehouse>, Stop> {
        let key = Key::warehouse(&item.owner_id, &item.warehouse_id);
        let has_layout = self.get::<Item>(item)?.is_some_and(|item| item.layout_version > 0);
        self.require([if has_layout { Need::Record } else { Need::Vacancy }(key.clone())])?;
        Ok(self.before(&key)?.and_then(|record| record.warehouse()))
    }

    /// It edits the item only if it lags.
    pub fn follow_layout(&mut self, key: &Key) -> Result<(), Stop> {
        let Some(warehouse) = self.warehouse_of(key)? else { return Ok(()) };
        if self.get::<Item>(key)?.is_some_and(|item| item.lags(warehouse)) {
            self.edit::<Item>(key)?.follow(warehouse);
        }
        Ok(())
    }
}
