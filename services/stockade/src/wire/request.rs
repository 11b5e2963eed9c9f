//! Decodes the message of a request.

use prost::{Message, Name, encoding};
use prost_reflect::{DynamicMessage, Value};
use stockade_api::v1::ErrorReason;
use stockade_core::limits;

use super::{
    failure::{Failure, Result},
    field::field,
};

/// Decodes a request. Millions of empty lines fit in a message and would take a hundred times its
/// size in memory, so its fields are counted first.
pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    const MOST_FIELDS: usize = 10 * limits::LINES;
    let malformed = |error| field("request").invalid(format_args!("cannot be decoded: {error}"));
    let (mut rest, mut count) = (bytes, 0);
    while rest.len() > MOST_FIELDS {
        let (tag, wire_type) = encoding::decode_key(&mut rest).map_err(malformed)?;
        encoding::skip_field(wire_type, tag, &mut rest, encoding::DecodeContext::default())
            .map_err(malformed)?;
        count += 1;
        if count > MOST_FIELDS {
            let message = format!(
                "the request has more than {} lines or items, which is the limit",
                limits::LINES
            );
            return Err(Failure::new(ErrorReason::LimitExceeded, message));
        }
    }
    M::decode(bytes).map_err(malformed)
}

/// Decodes a write. A field that this build does not know could be a condition of the write, so it is
/// refused, where protobuf would drop it.
pub fn decode_write<M: Name + Default>(bytes: &[u8]) -> Result<M> {
    let message: M = decode(bytes)?;
    // Nearly every client encodes as prost does, and then nothing can have been dropped.
    if message.encoded_len() == bytes.len() {
        return Ok(message);
    }
    let whole = DynamicMessage::decode(stockade_api::descriptor::<M>(), bytes);
    let whole = whole
        .map_err(|error| field("request").invalid(format_args!("cannot be decoded: {error}")))?;
    let Some((path, number)) = first_unknown(&whole) else { return Ok(message) };
    let problem = format!(
        "request{path} has field number {number}, which this replica does not know: upgrade the service, or leave the field out"
    );
    Err(Failure::new(ErrorReason::Unsupported, problem))
}

/// The path to a message with an unknown field, and that field's number.
fn first_unknown(message: &DynamicMessage) -> Option<(String, u32)> {
    if let Some(unknown) = message.unknown_fields().next() {
        return Some((String::new(), unknown.number()));
    }
    let within = |value: &Value| first_unknown(value.as_message()?);
    message.fields().find_map(|(field, value)| {
        let (path, number) = match value.as_list() {
            None => within(value)?,
            Some(list) => list.iter().enumerate().find_map(|(index, element)| {
                within(element).map(|(path, number)| (format!("[{index}]{path}"), number))
            })?,
        };
        Some((format!(".{}{path}", field.name()), number))
    })
}
