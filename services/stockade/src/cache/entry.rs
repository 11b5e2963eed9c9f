//! A cache entry: the whole state of one item, product or warehouse, and what proves how fresh it is.

use std::fmt::Write;

use bytes::Bytes;
use prost::Message;
use stockade_api::v1 as pb;
use stockade_core::{Key, Kind, Record, Time, Version};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    store::{
        Parsed,
        records::{ReadPoint, Snapshot},
    },
    wire::messages,
};

/// The version, the read time and a checksum, as 16 hexadecimal digits each. Redis's script compares
/// the first two as text, because Lua's numbers would round them.
const HEADER_BYTES: usize = 48;

/// What follows the header. Releases of one format read it side by side, so it only gains fields.
#[derive(Clone, PartialEq, Message)]
pub struct Content {
    /// The feed's head in the snapshot that was read.
    #[prost(int64, tag = "1")]
    pub step: i64,
    /// An encoded `Stock` without positions, `Product` or `Warehouse`; empty if there is none.
    /// Replies are put together from these bytes.
    #[prost(bytes = "bytes", tag = "2")]
    pub message: Bytes,
    /// An encoded `Stock` with nothing but positions, which can be appended to `message`.
    #[prost(bytes = "bytes", tag = "3")]
    pub positions: Bytes,
    /// False for an unknown key, and for a deleted product.
    #[prost(bool, tag = "4")]
    pub found: bool,
    /// The replica, and the part of it, that read the database.
    #[prost(bytes = "bytes", tag = "5")]
    pub written_by: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The history that it was read from. It means nothing in any other.
    pub generation: i64,
    pub version: Version,
    /// When it was read. It ranks two entries of one version, and freshness never rests on it.
    pub read_time: Time,
    pub content: Content,
}

/// Lengths keep the ids apart, so no choice of them makes two items share a key. The generation is
/// random, so it also keeps deployments apart.
pub fn redis_key(
    generation: i64,
    Key { kind, owner_id, warehouse_id, sku_id, .. }: &Key,
) -> String {
    let class = if *kind == Kind::Item { "stock" } else { kind.as_str() };
    let (owner_bytes, warehouse_bytes) = (owner_id.as_str().len(), warehouse_id.as_str().len());
    // `format!` would grow its string three times on the way.
    let mut name =
        String::with_capacity(48 + owner_bytes + warehouse_bytes + sku_id.as_str().len());
    let _ = write!(
        name,
        "stockade:2:{generation:x}:{class}:{owner_bytes}:{owner_id}:{warehouse_bytes}:{warehouse_id}:{sku_id}"
    );
    name
}

impl Content {
    fn of(key: &Key, record: Option<&Record>) -> Self {
        let encoded = |message: Vec<u8>| Bytes::from(message.into_boxed_slice());
        match record {
            Some(Record::Item(item)) => {
                let positions = item.stocked_positions().map(messages::position).collect();
                let positions =
                    encoded(pb::Stock { positions, ..Default::default() }.encode_to_vec());
                let message = encoded(messages::stock(key, item).encode_to_vec());
                Self { message, positions, found: true, ..Self::default() }
            }
            Some(Record::Product(product)) => {
                let message = encoded(messages::product(key, product).encode_to_vec());
                Self { message, found: product.fields.is_some(), ..Self::default() }
            }
            Some(Record::Warehouse(warehouse)) => {
                let message = encoded(messages::warehouse(key, warehouse).encode_to_vec());
                Self { message, found: true, ..Self::default() }
            }
            _ => Self::default(),
        }
    }
}

impl Entry {
    pub(crate) fn of(
        key: &Key,
        record: Option<&Record>,
        read: ReadPoint,
        written_by: &Bytes,
    ) -> Self {
        let ReadPoint { generation, step, read_time } = read;
        Self {
            generation,
            version: record.map_or(0, Record::published_version),
            read_time,
            content: Content { step, written_by: written_by.clone(), ..Content::of(key, record) },
        }
    }

    /// The entries for the first of the `keys` that `snapshot` was read with.
    pub(crate) fn all_of(
        keys: &[Key],
        snapshot: Snapshot,
        written_by: &Bytes,
    ) -> Vec<Parsed<Self>> {
        let Snapshot { point, records, .. } = snapshot;
        let entry = |(key, record): (_, Parsed<Option<Record>>)| {
            Ok(Self::of(key, record?.as_ref(), point, written_by))
        };
        keys.iter().zip(records).map(entry).collect()
    }

    pub(crate) fn shows_the_same(&self, other: &Self) -> bool {
        let shown =
            |content: &Content| (content.found, content.message.clone(), content.positions.clone());
        shown(&self.content) == shown(&other.content)
    }

    /// The value to store under `redis_key`.
    pub fn encode(&self, redis_key: &str) -> Vec<u8> {
        let content = self.content.encode_to_vec();
        let checksum = checksum(redis_key, self.version, self.read_time, &content);
        let header = format!("{:016x}{:016x}{checksum:016x}", self.version, self.read_time.0);
        [header.as_bytes(), &content].concat()
    }

    /// Nothing, unless `value` is exactly what [`Entry::encode`] made for this key.
    pub fn decode(generation: i64, redis_key: &str, value: &Bytes) -> Option<Self> {
        let number = |index: usize| {
            u64::from_str_radix(str::from_utf8(value.get(index * 16..index * 16 + 16)?).ok()?, 16)
                .ok()
        };
        let (version, read_time, stated) = (number(0)?, Time(number(1)?.cast_signed()), number(2)?);
        let content = value.slice(HEADER_BYTES..);
        (stated == checksum(redis_key, version, read_time, &content)).then_some(())?;
        Some(Self { generation, version, read_time, content: Content::decode(content).ok()? })
    }
}

fn checksum(redis_key: &str, version: Version, read_time: Time, content: &[u8]) -> u64 {
    let rank = u128::from(version) << 64 | u128::from(read_time.0.cast_unsigned());
    xxh3_64_with_seed(
        content,
        xxh3_64_with_seed(&rank.to_le_bytes(), xxh3_64(redis_key.as_bytes())),
    )
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn key((owner, warehouse, sku): &(String, String, String)) -> Key {
        messages::referenced_key(owner, warehouse, sku)
    }

    #[test]
    fn its_key_and_value_in_redis_are_fixed() {
        let name = redis_key(0xab, &messages::referenced_key("acme", "east", "TEA"));
        assert_eq!(name, "stockade:2:ab:stock:4:acme:4:east:TEA");
        let (message, positions, written_by) = ("m".into(), "p".into(), "w".into());
        let content = Content { step: 3, message, positions, found: true, written_by };
        let value =
            Entry { generation: 0xab, version: 1, read_time: Time(2), content }.encode(&name);
        let header = "00000000000000010000000000000002a5cb8aa3e09ee45e";
        assert_eq!(
            String::from_utf8_lossy(&value),
            format!("{header}\x08\x03\x12\x01m\x1a\x01p\x20\x01\x2a\x01w")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn different_ids_never_share_a_key(a in ("[1:]{1,3}", "[1:]{0,3}", "[1:]{1,3}"), b in ("[1:]{1,3}", "[1:]{0,3}", "[1:]{1,3}")) {
            prop_assert_eq!(redis_key(7, &key(&a)) == redis_key(7, &key(&b)), a == b);
        }

        #[test]
        fn an_entry_decodes_only_unaltered_and_under_its_own_key(
            (version, time, step) in (any::<u64>(), 0..i64::MAX, any::<i64>()),
            message in prop::collection::vec(any::<u8>(), 0..40),
            (at, byte) in (any::<prop::sample::Index>(), any::<u8>()),
        ) {
            let content = Content { step, message: message.into(), found: true, ..Content::default() };
            let entry = Entry { generation: 7, version, read_time: Time(time), content };
            let value = entry.encode("key");
            let decode = |key, value: &[u8]| Entry::decode(7, key, &Bytes::copy_from_slice(value));
            prop_assert_eq!(decode("key", &value), Some(entry.clone()));
            prop_assert_eq!(decode("other", &value), None);

            let (mut altered, at) = (value.clone(), at.index(value.len()));
            altered[at] = byte;
            prop_assert!(decode("key", &altered).is_none_or(|decoded| decoded == entry));
            prop_assert_eq!(decode("key", &value[..at]), None);
        }
    }
}
