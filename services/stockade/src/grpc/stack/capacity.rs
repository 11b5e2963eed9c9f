//! Sheds the calls that their class has no room for.

use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt, future, stream};
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::Mutex;
use tonic::body::Body;
use tower::service_fn;

use super::{
    budget::{Share, until_sent},
    exchange::{Exchange, Next, Response},
};

/// Makes a stream's next frame only when the connection has sent the last. Left to itself, the
/// connection would queue 400 KiB and two more frames for each stream whose client is not reading.
///
/// An unsent frame keeps the stream's `place` even after the stream has ended, so the limit on streams
/// is also one on their frames.
fn paced(response: Response, place: Share) -> Response {
    response.map(|body| {
        let frames =
            stream::unfold((body, Arc::new(Mutex::new(place))), |(mut body, place)| async {
                let guard = place.clone().lock_owned().await;
                let attach = |bytes| until_sent(bytes, guard);
                let frame = body.frame().await?.map(|frame| frame.map_data(attach));
                Some((frame, (body, place)))
            });
        Body::new(StreamBody::new(frames))
    })
}

pub fn admit(mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let place = match exchange.method.capacity.calls.take(1) {
            Ok(place) => place,
            Err(refusal) => return future::err(refusal).left_future(),
        };
        let is_stream = exchange.method.is_stream;
        let answer = next
            .call(exchange)
            .map_ok(move |response| if is_stream { paced(response, place) } else { response });
        answer.right_future()
    })
}
