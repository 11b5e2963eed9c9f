//! The framing of gRPC messages, which handlers take and return as bytes: stored answers and cache
//! entries are already encoded.
//!
//! Replies do not go through tonic's encoder. It takes only whole messages, and keeps a buffer as large
//! as the largest of them for as long as a stream is open.

use bytes::{Buf, BufMut, Bytes};
use tonic::{
    Status,
    codec::{BufferSettings, DecodeBuf, Decoder},
};

/// A compression flag and a length come before each message.
pub const PREFIX: usize = 5;

/// The length of the message whose prefix `bytes` start with.
pub fn announced(bytes: &[u8]) -> Option<usize> {
    bytes.get(1..PREFIX).map(|mut length| length.get_u32() as usize)
}

/// The first frame of a message that consists of `parts` and then `more` bytes in later frames.
pub fn frame(parts: &[Bytes], more: usize) -> Bytes {
    let size: usize = parts.iter().map(Bytes::len).sum();
    let mut frame = Vec::with_capacity(PREFIX + size);
    frame.put_u8(0);
    frame.put_u32((size + more).try_into().expect("a reply has at most a few MiB"));
    for part in parts {
        frame.put_slice(part);
    }
    frame.into()
}

/// Has tonic find and decompress a request's message, and leave it encoded.
pub struct Encoded;

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }

    /// Most messages are small, and tonic allocates a buffer for every call.
    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(512, 32 << 10)
    }
}
