//! The messages, clients and servers of Stockade's gRPC API, `inventory.v1`.

/// Generated from the proto files, whose comments are the reference manual.
#[allow(clippy::pedantic, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("inventory.v1");
}

/// The encoded `FileDescriptorSet` of the API and its imports, with comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Describes a message of the API.
#[cfg(feature = "reflect")]
pub fn descriptor<M: prost::Name>() -> prost_reflect::MessageDescriptor {
    use std::sync::LazyLock;

    use prost_reflect::DescriptorPool;

    static API: LazyLock<DescriptorPool> = LazyLock::new(|| {
        DescriptorPool::decode(DESCRIPTORS).expect("the build wrote valid descriptors")
    });
    API.get_message_by_name(&M::full_name()).expect("a message of the API")
}

/// The domain of every `google.rpc.ErrorInfo` that Stockade sends.
pub const ERROR_DOMAIN: &str = "stockade";

/// The metadata key and value that mark a write as bulk work, which no other write waits behind.
pub const BACKGROUND_PRIORITY: (&str, &str) = ("stockade-priority", "background");

/// The time that is this many microseconds after the Unix epoch. Stockade keeps no finer one.
pub fn timestamp(micros: i64) -> prost_types::Timestamp {
    let nanos = i32::try_from(micros.rem_euclid(1_000_000)).unwrap_or(0) * 1000;
    prost_types::Timestamp { seconds: micros.div_euclid(1_000_000), nanos }
}
