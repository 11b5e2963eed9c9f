//! `PutInbound` and `CloseInbound`, and a receipt's effect on its inbound.

use std::collections::BTreeSet;

use crate::{
    ChangeKind, Inbound, InboundId, Key, Need, Quantity, SkuId, Time, Version, WarehouseId, limits,
    refusal::{check_total, refuse},
    rules::Rule,
    tx::{Stop, Tx, expect_version},
};

#[derive(Clone, Debug)]
pub struct PutInbound {
    pub warehouse_id: WarehouseId,
    pub inbound_id: InboundId,
    pub expect_time: Time,
    /// All that was ordered, including what has been received.
    pub lines: Vec<(SkuId, Quantity)>,
    pub expected_version: Option<Version>,
}

#[derive(Clone, Debug)]
pub struct CloseInbound {
    pub warehouse_id: WarehouseId,
    pub inbound_id: InboundId,
}

impl Rule for PutInbound {
    const KIND: Option<ChangeKind> = Some(ChangeKind::PutInbound);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let id = &self.inbound_id;
        let key = Key::inbound(&tx.origin.owner_id, &self.warehouse_id, id);
        let items = self.lines.iter().map(|(sku, _)| tx.item_key(&self.warehouse_id, sku));
        tx.require(items.chain([key.clone()]).map(Need::Record))?;
        tx.require_units(self.lines.iter().map(|(sku, quantity)| (sku, *quantity)))?;
        let new = || Inbound { create_time: tx.moment.now, ..Inbound::default() };
        let mut inbound = tx.get::<Inbound>(&key)?.cloned().unwrap_or_else(new);
        expect_version(&format_args!("inbound {id}"), inbound.version, self.expected_version)?;
        if inbound.is_closed {
            refuse!(InboundClosed, "inbound {id} has been closed: use another inbound_id");
        }
        inbound.expect_time = self.expect_time;
        inbound.lines.values_mut().for_each(|line| line.quantity = Quantity::ZERO);
        for (sku, quantity) in &self.lines {
            tx.check_units(sku, *quantity)?;
            inbound.lines.entry(sku.clone()).or_default().quantity += *quantity;
        }
        inbound.lines.retain(|_, line| (line.quantity + line.received).is_positive());
        tx.subject = Some(key.clone());
        tx.put_inbound(key, inbound)
    }
}

impl Rule for CloseInbound {
    const KIND: Option<ChangeKind> = Some(ChangeKind::CloseInbound);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, inbound) = tx.inbound(&self.warehouse_id, &self.inbound_id)?;
        tx.subject = Some(key.clone());
        if inbound.is_closed {
            return Ok(());
        }
        tx.put_inbound(key, Inbound { is_closed: true, ..inbound })
    }
}

impl Tx<'_> {
    fn inbound(&self, warehouse: &WarehouseId, id: &InboundId) -> Result<(Key, Inbound), Stop> {
        let key = Key::inbound(&self.origin.owner_id, warehouse, id);
        match self.get::<Inbound>(&key)? {
            Some(inbound) => Ok((key, inbound.clone())),
            None => refuse!(InboundNotFound, "warehouse {warehouse} has no inbound {id}"),
        }
    }

    /// The goods are there, so they count even if they were not ordered, or came too late.
    pub(super) fn receive_inbound<'s>(
        &mut self,
        warehouse: &WarehouseId,
        id: &InboundId,
        received: impl Iterator<Item = (&'s SkuId, Quantity)>,
    ) -> Result<(), Stop> {
        let (key, mut inbound) = self.inbound(warehouse, id)?;
        for (sku, quantity) in received {
            inbound.lines.entry(sku.clone()).or_default().received += quantity;
        }
        self.put_inbound(key, inbound)
    }

    /// Stores a step of an inbound, and keeps what its items expect in step.
    fn put_inbound(&mut self, key: Key, mut new: Inbound) -> Result<(), Stop> {
        if new.lines.len() > limits::LINES {
            refuse!(
                LimitExceeded,
                "inbound {} would have more than {} SKUs",
                key.id,
                limits::LINES
            );
        }
        for (sku, line) in &new.lines {
            check_total(sku, line.quantity.max(line.received))?;
        }
        let old = self.get::<Inbound>(&key)?.cloned().unwrap_or_default();
        let expectation = |of: &Inbound, sku| {
            Some((of.incoming(sku), of.expect_time)).filter(|(quantity, _)| quantity.is_positive())
        };
        let skus = old.lines.keys().chain(new.lines.keys());
        let changed: BTreeSet<_> =
            skus.filter(|sku| expectation(&old, sku) != expectation(&new, sku)).collect();
        self.require_items(&key.warehouse_id, changed.iter().copied())?;
        for sku in changed {
            let item = self.awaiting(&self.item_key(&key.warehouse_id, sku))?;
            item.expect_inbound(-old.incoming(sku), old.expect_time);
            item.expect_inbound(new.incoming(sku), new.expect_time);
        }
        new.is_open = new.lines.keys().any(|sku| new.incoming(sku).is_positive());
        new.version += 1;
        self.inbound_id = InboundId::trusted(&key.id);
        self.put(key, new);
        Ok(())
    }
}
