//! A write's first answer, as it is stored for its retries.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Answer {
    /// A hash of the call's name and content.
    #[prost(fixed64, tag = "1")]
    pub fingerprint: u64,
    #[prost(bool, tag = "2")]
    pub is_refusal: bool,
    /// The warehouses that the answer reveals, beside any that the request names.
    #[prost(string, repeated, tag = "3")]
    pub warehouse_ids: Vec<String>,
    /// The encoded reply, or a `google.rpc.Status`.
    #[prost(bytes = "bytes", tag = "4")]
    pub body: Bytes,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_stored_form_is_fixed() {
        let (warehouse_ids, body) = (vec!["east".into()], "reply".into());
        let answer = Answer { fingerprint: 7, is_refusal: true, warehouse_ids, body };
        assert_eq!(
            answer.encode_to_vec(),
            b"\x09\x07\0\0\0\0\0\0\0\x10\x01\x1a\x04east\x22\x05reply"
        );
    }
}
