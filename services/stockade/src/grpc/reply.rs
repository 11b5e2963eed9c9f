//! What a handler returns.

use bytes::Bytes;
use futures_util::stream::BoxStream;

use crate::wire::Result;

/// The messages of a stream, each in one frame or more.
pub type Frames = BoxStream<'static, Result<Bytes>>;

/// A reply that is already encoded.
pub(super) struct Raw(pub Bytes);

pub(super) trait Reply {
    fn into_bytes(self) -> Bytes;
}

impl<M: prost::Name> Reply for M {
    fn into_bytes(self) -> Bytes {
        self.encode_to_vec().into()
    }
}

impl Reply for Raw {
    fn into_bytes(self) -> Bytes {
        self.0
    }
}
