//! The records that rules read and write, and the keys that name them.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    Batch, BatchIndex, BatchNo, EventId, Inbound, InboundId, Item, Line, Lock, LockId, OwnerId,
    Place, Product, Recall, Reservation, ReservationId, SkuId, Transfer, TransferId, Version,
    Warehouse, WarehouseId,
};

/// The kinds of record, in the order in which a commit locks them.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Item,
    Reservation,
    Batch,
    BatchIndex,
    Inbound,
    Lock,
    Product,
    Recall,
    Transfer,
    Warehouse,
}

impl Kind {
    /// Its name where it is stored, and in messages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Item => "item",
            Self::Reservation => "reservation",
            Self::Batch => "batch",
            Self::Lock => "lock",
            Self::Product => "product",
            Self::Transfer => "transfer",
            Self::BatchIndex => "batch_index",
            Self::Inbound => "inbound",
            Self::Recall => "recall",
            Self::Warehouse => "warehouse",
        }
    }
}

/// Names a record. The parts that its kind does not use are empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub owner_id: OwnerId,
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
    /// The reservation's, lock's, recall's, transfer's, inbound's or batch's own id.
    pub id: SmolStr,
}

/// Every request hashes dozens of keys, so the parts that a kind does not use are passed over.
impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let parts = [&self.owner_id.0, &self.warehouse_id.0, &self.sku_id.0, &self.id];
        hasher.write_usize(
            parts.iter().fold(self.kind as usize, |shape, part| shape << 8 | part.len()),
        );
        parts.iter().filter(|part| !part.is_empty()).for_each(|part| hasher.write(part.as_bytes()));
    }
}

impl Key {
    fn of_owner(kind: Kind, owner: &OwnerId, id: &SmolStr) -> Self {
        let (warehouse_id, sku_id) = Default::default();
        Self { kind, owner_id: owner.clone(), warehouse_id, sku_id, id: id.clone() }
    }

    pub fn item(owner: &OwnerId, warehouse: &WarehouseId, sku: &SkuId) -> Self {
        Self { kind: Kind::Item, warehouse_id: warehouse.clone(), ..Self::product(owner, sku) }
    }

    pub fn product(owner: &OwnerId, sku: &SkuId) -> Self {
        Self { sku_id: sku.clone(), ..Self::of_owner(Kind::Product, owner, &SmolStr::default()) }
    }

    pub fn reservation(owner: &OwnerId, id: &ReservationId) -> Self {
        Self::of_owner(Kind::Reservation, owner, &id.0)
    }

    pub fn transfer(owner: &OwnerId, id: &TransferId) -> Self {
        Self::of_owner(Kind::Transfer, owner, &id.0)
    }

    pub fn lock(owner: &OwnerId, warehouse: &WarehouseId, id: &LockId) -> Self {
        Self { warehouse_id: warehouse.clone(), ..Self::of_owner(Kind::Lock, owner, &id.0) }
    }

    pub fn inbound(owner: &OwnerId, warehouse: &WarehouseId, id: &InboundId) -> Self {
        Self { warehouse_id: warehouse.clone(), ..Self::of_owner(Kind::Inbound, owner, &id.0) }
    }

    pub fn batch(item: &Self, batch: &BatchNo) -> Self {
        Self { kind: Kind::Batch, id: batch.0.clone(), ..item.clone() }
    }

    pub fn batch_index(owner: &OwnerId, sku: &SkuId, batch: &BatchNo) -> Self {
        Self { sku_id: sku.clone(), ..Self::of_owner(Kind::BatchIndex, owner, &batch.0) }
    }

    pub fn recall(owner: &OwnerId, id: &LockId) -> Self {
        Self::of_owner(Kind::Recall, owner, &id.0)
    }

    pub fn warehouse(owner: &OwnerId, warehouse: &WarehouseId) -> Self {
        let key = Self::of_owner(Kind::Warehouse, owner, &SmolStr::default());
        Self { warehouse_id: warehouse.clone(), ..key }
    }

    pub fn reservation_id(&self) -> ReservationId {
        ReservationId(self.id.clone())
    }
}

/// The SKUs that a lock is in force on. What it holds is in those items.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockIndex {
    pub sku_ids: Vec<SkuId>,
}

/// A type that [`Record`] can hold.
pub trait Stored: Clone + Default {
    fn of(record: &Record) -> Option<&Arc<Self>>;
    fn of_mut(record: &mut Record) -> Option<&mut Arc<Self>>;
    fn wrap(self) -> Record;
}

macro_rules! records {
    ($($variant:ident($type:ty) as $getter:ident),*) => {
        /// Any record. Cloning one is cheap, and editing copies it first.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        #[serde(untagged)]
        pub enum Record {
            $($variant(Arc<$type>)),*
        }

        impl Record {
            /// Reads back what `Serialize` wrote for a record of this kind.
            pub fn deserialize<'de, D: serde::Deserializer<'de>>(kind: Kind, from: D) -> Result<Self, D::Error> {
                match kind {
                    $(Kind::$variant => <$type>::deserialize(from).map(Stored::wrap)),*
                }
            }

            $(pub fn $getter(&self) -> Option<&$type> {
                <$type>::of(self).map(Arc::as_ref)
            })*
        }

        $(impl Stored for $type {
            fn of(record: &Record) -> Option<&Arc<Self>> {
                if let Record::$variant(value) = record { Some(value) } else { None }
            }

            fn of_mut(record: &mut Record) -> Option<&mut Arc<Self>> {
                if let Record::$variant(value) = record { Some(value) } else { None }
            }

            fn wrap(self) -> Record {
                Record::$variant(Arc::new(self))
            }
        })*
    };
}

impl Record {
    /// The version and last event of an item, product or warehouse, which the feed and the caches go by.
    pub fn published(&self) -> Option<(Version, EventId)> {
        match self {
            Self::Item(item) => Some((item.version(), item.last_event_id)),
            Self::Product(product) => Some((product.version, product.last_event_id)),
            Self::Warehouse(warehouse) => Some((warehouse.version, warehouse.last_event_id)),
            _ => None,
        }
    }

    /// 0 for any other record.
    pub fn published_version(&self) -> Version {
        self.published().map_or(0, |(version, _)| version)
    }

    /// About how much memory it takes, which is also about the length of its stored form.
    pub fn rough_bytes(&self) -> usize {
        let at = |Place { location_id: location, batch_no: batch }: &Place| {
            100 + location.0.len() + batch.0.len()
        };
        let of_lock = |lock: &Lock| {
            let places = lock.holdings.iter().map(|(place, _)| at(place));
            200 + lock.lock_id.0.len() + lock.reason.as_str().len() + places.sum::<usize>()
        };
        let of_line = |line: &Line| {
            let places = line.allocations.iter().chain(&line.committed_from).map(|a| at(&a.place));
            let ids = line.line_id.0.len() + line.sku_id.0.len();
            200 + ids + 25 * line.trail.len() + places.sum::<usize>()
        };
        300 + match self {
            Self::Item(item) => {
                let displaced = item.displaced.iter().map(|(place, _)| place);
                let displaced = displaced.chain(item.emptied.iter().map(|(place, _)| place));
                let places = item.positions.iter().map(|position| &position.place).chain(displaced);
                let promises = item.queues.len() + item.claimants.len() + item.expected.len();
                places.map(at).chain(item.locks.iter().map(of_lock)).sum::<usize>() + 60 * promises
            }
            Self::Reservation(reservation) => reservation.lines.iter().map(of_line).sum(),
            Self::Transfer(transfer) => {
                transfer.lines.iter().map(|line| 200 + 200 * line.parcels.len()).sum()
            }
            Self::Inbound(inbound) => 80 * inbound.lines.len(),
            Self::Lock(index) => 50 * index.sku_ids.len(),
            Self::Product(product) => product.fields.iter().map(|f| f.name.as_str().len()).sum(),
            Self::Warehouse(warehouse) => 150 * warehouse.fields.layout.prefix_count(),
            Self::BatchIndex(index) => 50 * (index.warehouse_ids.len() + index.transfer_ids.len()),
            Self::Batch(_) | Self::Recall(_) => 0,
        }
    }
}

records!(
    Item(Item) as item,
    Reservation(Reservation) as reservation,
    Batch(Batch) as batch,
    Lock(LockIndex) as lock_index,
    Product(Product) as product,
    Transfer(Transfer) as transfer,
    BatchIndex(BatchIndex) as batch_index,
    Inbound(Inbound) as inbound,
    Recall(Recall) as recall,
    Warehouse(Warehouse) as warehouse
);
