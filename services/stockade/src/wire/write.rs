//! What all writes share: the common fields of the request, and the outcome of the reply.

use bytes::Bytes;
use prost::{Message, Name};
use stockade_api::v1 as pb;
use stockade_core::{Command, Effects, Origin, Reply};

use super::Result;

/// Encodes a write's reply.
pub type Render = fn(pb::Outcome, &Reply) -> Vec<u8>;

/// A request that changes something.
pub trait Write: Message + Name + Default {
    const RENDER: Render;

    /// The common fields; the caller's own are left for the handler.
    fn origin(&self) -> Result<Origin>;
    fn command(&self) -> Result<Command>;
    /// The warehouses that the request names, which `command` has checked to be ids.
    fn warehouses(&self) -> impl Iterator<Item = &String>;

    /// The same for a retry, however the client ordered the fields.
    fn fingerprint(&self) -> u64 {
        let seed = xxhash_rust::xxh3::xxh3_64(Self::NAME.as_bytes());
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.encode_to_vec(), seed)
    }
}

/// A field that may name warehouses.
pub(super) trait Names {
    fn warehouses(&self) -> impl Iterator<Item = &String>;
}

impl Names for String {
    fn warehouses(&self) -> impl Iterator<Item = &String> {
        std::iter::once(self)
    }
}

impl Names for pb::Sourcing {
    fn warehouses(&self) -> impl Iterator<Item = &String> {
        self.warehouse_ids.iter()
    }
}

impl<T: Names> Names for Option<T> {
    fn warehouses(&self) -> impl Iterator<Item = &String> {
        self.iter().flat_map(T::warehouses)
    }
}

impl Names for Vec<pb::RequestedLine> {
    fn warehouses(&self) -> impl Iterator<Item = &String> {
        self.iter().flat_map(|line| &line.warehouse_id)
    }
}

/// Declares a write: its request, the fields that name warehouses, the function that makes its
/// command, and its reply, whose fields beside `outcome` are made from a [`Reply`].
macro_rules! write_call {
    ($request:ident [$($warehouse:ident),*] => $command:ident, |$reply:pat_param| $response:ident { $($name:ident: $value:expr),* $(,)? }) => {
        impl $crate::wire::Write for stockade_api::v1::$request {
            const RENDER: $crate::wire::Render = |outcome, $reply| {
                prost::Message::encode_to_vec(&stockade_api::v1::$response { outcome: Some(outcome), $($name: $value),* })
            };

            fn origin(&self) -> $crate::wire::Result<stockade_core::Origin> {
                use $crate::wire::field;
                Ok(stockade_core::Origin {
                    request_id: field("request_id").parse(&self.request_id)?,
                    owner_id: field("owner_id").parse(&self.owner_id)?,
                    biz_no: field("biz_no").parse(&self.biz_no)?,
                    biz_type: field("biz_type").parse(&self.biz_type)?,
                    operator_id: field("operator_id").parse(&self.operator_id)?,
                    ..Default::default()
                })
            }

            fn command(&self) -> $crate::wire::Result<stockade_core::Command> {
                $command(self).map(Into::into)
            }

            fn warehouses(&self) -> impl Iterator<Item = &String> {
                std::iter::empty()$(.chain($crate::wire::write::Names::warehouses(&self.$warehouse)))*
            }
        }
    };
}

pub(super) use write_call;

/// It leaves out the changes in warehouses that the caller may not see.
pub fn outcome(origin: &Origin, effects: &Effects) -> pb::Outcome {
    let seen =
        effects.records.iter().filter(|(key, _)| origin.warehouses.allows(&key.warehouse_id));
    let changes = seen.filter_map(|(key, record)| {
        let (version, event_id) = record.as_ref()?.published()?;
        let (warehouse_id, sku_id) = ((&key.warehouse_id).into(), (&key.sku_id).into());
        Some(pb::ChangeRef { warehouse_id, sku_id, version, event_id: event_id.into() })
    });
    pb::Outcome {
        request_id: (&origin.request_id).into(),
        replayed: false,
        changes: changes.collect(),
    }
}

// `outcome` is field 1 of every write's reply, so the one that has no other field stands for all.
type AnyReply = pb::ReceiveStockResponse;

/// A stored reply, marked as replayed: protobuf merges a message field that occurs twice.
pub fn replayed(reply: &[u8]) -> Bytes {
    let mark = AnyReply { outcome: Some(pb::Outcome { replayed: true, ..Default::default() }) };
    [reply, &mark.encode_to_vec()].concat().into()
}

/// The changes that an encoded reply names.
pub fn changes_in(reply: &[u8]) -> Vec<pb::ChangeRef> {
    AnyReply::decode(reply).ok().and_then(|reply| reply.outcome).unwrap_or_default().changes
}
