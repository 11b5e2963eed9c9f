//! `PutWarehouse`. Its items follow a new layout as they are decided on or swept.

use crate::{
    ChangeKind, EventId, Key, Version, Warehouse, WarehouseFields, WarehouseId,
    rules::Rule,
    tx::{Stop, Tx, expect_version},
};

#[derive(Clone, Debug)]
pub struct PutWarehouse {
    pub warehouse_id: WarehouseId,
    pub fields: Box<WarehouseFields>,
    pub expected_version: Option<Version>,
}

impl Rule for PutWarehouse {
    const KIND: Option<ChangeKind> = None;

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, moment) = (Key::warehouse(&tx.origin.owner_id, &self.warehouse_id), tx.moment);
        let warehouse = tx.edit::<Warehouse>(&key)?;
        let what = format_args!("warehouse {}", self.warehouse_id);
        expect_version(&what, warehouse.version, self.expected_version)?;
        warehouse.version += 1;
        if warehouse.fields.layout != self.fields.layout {
            warehouse.layout_version = warehouse.version;
        }
        warehouse.fields.clone_from(&self.fields);
        warehouse.last_event_id = EventId::random(moment.entropy);
        warehouse.update_time = moment.now;
        tx.subject = Some(key);
        Ok(())
    }
}
