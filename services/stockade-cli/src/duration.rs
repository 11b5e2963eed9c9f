//! Durations as they are written on a command line.

use std::time::Duration;

/// Parses a duration such as `250ms`, `2s` or `30d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span: jiff::Span =
        text.parse().map_err(|_| "write a duration such as 250ms, 2s, 10m or 30d")?;
    let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    signed
        .ok()
        .and_then(|signed| signed.try_into().ok())
        .ok_or_else(|| "use 0 or more days, or smaller units".into())
}
