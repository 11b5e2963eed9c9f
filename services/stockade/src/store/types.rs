//! Core types as PostgreSQL's.

use serde::{
    Deserialize, Serialize,
    de::value::{self, StrDeserializer},
};
use sqlx::{
    Decode, Encode, Postgres, Row, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgHasArrayType, PgRow, PgTypeInfo, PgValueRef, types::Oid},
};
use stockade_core::{Grant, Key, Kind, OwnerId, SkuId, Time, WarehouseId};

/// A [`Time`] as a `timestamptz`, which counts microseconds from the year 2000.
#[derive(Clone, Copy)]
pub struct At(pub Time);

const YEAR_2000: i64 = 946_684_800_000_000;

impl Type<Postgres> for At {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(1184))
    }
}

impl PgHasArrayType for At {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(1185))
    }
}

impl Encode<'_, Postgres> for At {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.0.0.saturating_sub(YEAR_2000), buffer)
    }
}

impl Decode<'_, Postgres> for At {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self(Time(<i64 as Decode<Postgres>>::decode(value)?.saturating_add(YEAR_2000))))
    }
}

/// Values as `text`, one line of JSON each, written straight into the statement's buffer.
pub struct JsonLines<'a, T>(pub &'a [T]);

impl<'a, T> JsonLines<'a, T> {
    pub fn one(value: &'a T) -> Self {
        Self(std::slice::from_ref(value))
    }
}

impl<T> Type<Postgres> for JsonLines<'_, T> {
    fn type_info() -> PgTypeInfo {
        <str as Type<Postgres>>::type_info()
    }
}

impl<T> PgHasArrayType for JsonLines<'_, T> {
    fn array_type_info() -> PgTypeInfo {
        <&str>::array_type_info()
    }
}

impl<T: Serialize> Encode<'_, Postgres> for JsonLines<'_, T> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        for (index, value) in self.0.iter().enumerate() {
            if index > 0 {
                buffer.push(b'\n');
            }
            serde_json::to_writer(&mut **buffer, value)?;
        }
        Ok(IsNull::No)
    }
}

/// An item's key, from its three columns.
pub fn item_key(owner: &str, warehouse: &str, sku: &str) -> Key {
    Key::item(&OwnerId::trusted(owner), &WarehouseId::trusted(warehouse), &SkuId::trusted(sku))
}

/// Any key, from its columns `kind`, `owner_id`, `warehouse_id`, `sku_id` and `id`.
pub fn key(row: &PgRow) -> sqlx::Result<Key> {
    let kind = Kind::deserialize(StrDeserializer::<value::Error>::new(row.try_get("kind")?));
    let (owner, warehouse) = (row.try_get("owner_id")?, row.try_get("warehouse_id")?);
    Ok(Key {
        kind: kind.map_err(|error| sqlx::Error::Decode(error.into()))?,
        id: row.try_get::<&str, _>("id")?.into(),
        ..item_key(owner, warehouse, row.try_get("sku_id")?)
    })
}

/// A grant as a `text[]`, which is NULL for all.
pub fn granted<T>(grant: &Grant<T>) -> Option<Vec<String>>
where
    for<'a> &'a T: Into<String>,
{
    match grant {
        Grant::All => None,
        Grant::Only(ids) => Some(ids.iter().map(Into::into).collect()),
    }
}

/// One column of `rows`, to bind as an array.
pub fn column<'a, R, T>(rows: &'a [R], of: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(of).collect()
}

pub fn serialize(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have only string keys")
}
