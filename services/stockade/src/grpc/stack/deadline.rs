//! Ends a call at its `grpc-timeout`, or at its class's default.

use std::time::Duration;

use futures_util::{FutureExt, future};
use http::HeaderName;
use stockade_api::v1::ErrorReason;
use tokio::time::{sleep_until, timeout_at};
use tower::service_fn;

use super::{
    exchange::{Exchange, Next},
    stream,
};
use crate::wire::{Failure, Result, field};

static TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");

/// The least and the most by which a client's timer is taken to run out before the replica's.
const LEAST_HEAD_START: Duration = Duration::from_millis(20);
const MOST_HEAD_START: Duration = Duration::from_secs(1);

pub fn enforce(mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let deadline = match allowance(&exchange) {
            Ok(allowance) => exchange.start + allowance.min(exchange.method.longest_deadline),
            Err(refusal) => return future::err(refusal.into()).left_future(),
        };
        let is_stream = exchange.method.is_stream;
        let answer = timeout_at(deadline, next.call(exchange)).map(move |answer| match answer {
            Ok(Ok(response)) if is_stream => {
                Ok(stream::until(response, sleep_until(deadline).map(|()| exceeded())))
            }
            Ok(answer) => answer,
            Err(_) => Err(exceeded().into()),
        });
        answer.right_future()
    })
}

fn allowance(exchange: &Exchange) -> Result<Duration> {
    let Some(header) = exchange.request.headers().get(&TIMEOUT) else {
        return Ok(exchange.method.default_deadline);
    };
    match parse(header.as_bytes()) {
        Some(Duration::ZERO) => Err(exceeded()),
        Some(allowance) => Ok(allowance),
        None => Err(field("grpc-timeout").invalid("must be up to 8 digits and a unit, as in 250m")),
    }
}

/// How long into a call its client may be expected to time it out, if it has stated a deadline.
///
/// A client's timer starts before its call arrives, so it usually runs out first. The client then resets
/// the stream just as it does to cancel, and only the time tells the two apart.
pub fn client_timeout(exchange: &Exchange) -> Option<Duration> {
    let stated = parse(exchange.request.headers().get(&TIMEOUT)?.as_bytes())?;
    Some(stated.saturating_sub((stated / 10).clamp(LEAST_HEAD_START, MOST_HEAD_START)))
}

/// Reads the header's format, for which tonic's parser is private.
fn parse(header: &[u8]) -> Option<Duration> {
    let (unit, digits) = header.split_last()?;
    if !(1..=8).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let count = digits.iter().fold(0, |count, digit| count * 10 + u64::from(digit - b'0'));
    match unit {
        b'H' => Some(Duration::from_hours(count)),
        b'M' => Some(Duration::from_mins(count)),
        b'S' => Some(Duration::from_secs(count)),
        b'm' => Some(Duration::from_millis(count)),
        b'u' => Some(Duration::from_micros(count)),
        b'n' => Some(Duration::from_nanos(count)),
        _ => None,
    }
}

pub fn exceeded() -> Failure {
    Failure::new(
        ErrorReason::DeadlineExceeded,
        "the deadline has passed; a write may have been applied, so retry with the same request_id",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_is_read_and_nothing_else_is() {
        let seconds = |header: &str| parse(header.as_bytes()).map(|time| time.as_secs_f64());
        assert_eq!(
            ["99999999H", "2M", "3S", "250m", "500000u", "0n"].map(seconds),
            [359_999_996_400.0, 120.0, 3.0, 0.25, 0.5, 0.0].map(Some)
        );
        for wrong in ["", "S", "5", "5s", "+5S", "-5S", "1.5S", " 5S", "123456789S", "５S"] {
            assert_eq!(seconds(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn what_tonic_writes_is_read_back_and_damage_to_it_is_survived() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let sent = Duration::from_nanos(random.u64(..) >> random.u32(..64));
            let mut request = tonic::Request::new(());
            request.set_timeout(sent);
            let mut header = request.metadata().get("grpc-timeout").unwrap().as_bytes().to_vec();
            let read = parse(&header).unwrap();
            assert!(read <= sent && sent <= read + sent / 100_000, "{sent:?} became {read:?}");

            let (at, byte) = (random.usize(..header.len() - 1), random.u8(..));
            header[at] = byte;
            assert_eq!(parse(&header).is_some(), byte.is_ascii_digit());
        }
    }
}
