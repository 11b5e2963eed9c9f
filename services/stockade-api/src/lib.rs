//! The messages, clients and servers of Stockade's gRPC API, `inventory.v1`.

/// Generated from the proto files, whose comments are the reference manual.
#[allow(clippy::pedantic, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("inventory.v1");
}

/// The encoded `FileDescriptorSet` of the API and its imports, with comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The domain of every `google.rpc.ErrorInfo` that Stockade sends.
pub const ERROR_DOMAIN: &str = "stockade";

/// The metadata key and value that mark a write as bulk work, which no other write waits behind.
pub const BACKGROUND_PRIORITY: (&str, &str) = ("stockade-priority", "background");
