//! What a refusal tells a client that has no `google.rpc` types.

use tonic::Status;
use tonic_types::StatusExt;

use super::*;

/// The two trailers, and `replayed` in the `ErrorInfo`.
fn marks(status: &Status) -> (Option<&str>, Option<&str>, bool) {
    let trailer = |name| status.metadata().get(name).map(|value| value.to_str().unwrap());
    let is_replayed = status.get_details_error_info().unwrap().metadata.contains_key("replayed");
    (trailer("stockade-error-reason"), trailer("stockade-replayed"), is_replayed)
}

#[tokio::test]
async fn a_refusal_has_its_reason_in_a_trailer_and_a_replayed_one_says_so() {
    let (stack, a, b) = two_replicas().await;
    let stored: [(AnyCall, _); 4] = [
        (reserve("o", &[("X", 1)]).into(), "INSUFFICIENT_STOCK"),
        (sourced("o", &[("X", 1)]).into(), "INSUFFICIENT_STOCK"),
        (commit("o").into(), "RESERVATION_NOT_FOUND"),
        (close_inbound("po").into(), "INBOUND_NOT_FOUND"),
    ];
    for (call, expected) in &stored {
        assert_eq!(marks(&call.send(&a).await.unwrap_err()), (Some(*expected), None, false));
    }
    b.send(receive("X", 9)).await.unwrap();
    for (call, expected) in &stored {
        for replica in [&a, &b] {
            assert_eq!(
                marks(&call.send(replica).await.unwrap_err()),
                (Some(*expected), Some("true"), true)
            );
        }
    }

    let never_stored: [(AnyCall, _); 4] = [
        (receive("X", "many").into(), "INVALID_FIELD"),
        (get_stock("unknown").into(), "ITEM_NOT_FOUND"),
        (stored[0].0.with_field("biz_no", "another"), "REQUEST_ID_REUSED"),
        (receive("X", 1).with(|r| r.biz_no = "n".repeat(4 << 20)).into(), "LIMIT_EXCEEDED"),
    ];
    for (call, expected) in never_stored {
        for replica in [&a, &b] {
            assert_eq!(
                marks(&call.send(replica).await.unwrap_err()),
                (Some(expected), None, false)
            );
        }
    }
    let stream = a.send(message!(WatchChangesRequest { cursor: some("not a cursor") })).await;
    assert_eq!(marks(&stream.unwrap_err()), (Some("INVALID_FIELD"), None, false));
    stack.finish().await;
}
