//! Dates and times as people write them, and as the API carries them.
//!
//! The arithmetic is on civil times, because jiff's instants stop short of 9999-12-31, which is
//! how many systems write "never".

use clap::ValueEnum;
use jiff::{
    SignedDuration,
    civil::{self, Date, DateTime},
    fmt::strtime,
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use prost_types::Timestamp;
use stockade_core::Time;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const UNREADABLE: &str = "is not a date; write it as 2027-03-31 or 2027-03-31T18:00:00+08:00";
const SHORT_YEAR: &str = "needs a year of four digits; write it as 2027-03-31";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const CLOCKS: [&str; 9] = [
    "%H:%M:%S%.f%:z",
    "%H:%M:%S%.f",
    "%H:%M",
    "%H:%M%:z",
    "%H:%M:%S%.f%z",
    "%H:%M%z",
    "%H:%M:%S%.f%:::z",
    "%I:%M:%S%p",
    "%I:%M%p",
];

#[derive(Clone, Copy, ValueEnum)]
pub enum Order {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

/// A date alone means its start. `zone` applies unless the text has an offset.
pub fn parse(text: &str, order: Option<Order>, zone: &TimeZone) -> Result<Time, String> {
    let clock_start = text.find(':').and_then(|colon| text[..colon].rfind(['T', 't', ' ']));
    let (clock, offset) = match clock_start {
        Some(start) => parse_clock(&text[start + 1..]).ok_or(UNREADABLE)?,
        None if text.contains(':') => return Err(UNREADABLE.into()),
        None => (civil::Time::midnight(), None),
    };
    let moment = parse_date(&text[..clock_start.unwrap_or(text.len())], order)?.to_datetime(clock);
    let offset = offset.unwrap_or_else(|| match zone.to_ambiguous_timestamp(moment).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    });
    let utc = moment.checked_sub(SignedDuration::from_secs(offset.seconds().into())).ok();
    // A spreadsheet shows an empty date as 1899-12-30 or 1900-01-00.
    utc.filter(|utc| *utc >= EPOCH)
        .and_then(|utc| utc.duration_since(EPOCH).as_micros().try_into().ok())
        .map(Time)
        .ok_or_else(|| {
            "is not between 1970 and 9999; leave the cell empty for no expiry".to_owned()
        })
}

fn parse_clock(text: &str) -> Option<(civil::Time, Option<Offset>)> {
    let text = text.to_ascii_uppercase().replace(char::is_whitespace, "");
    let utc = text.strip_suffix('Z').or_else(|| text.strip_suffix("UTC"));
    let text = utc.map_or_else(|| text.clone(), |clock| format!("{clock}+00:00"));
    let parts = CLOCKS.iter().find_map(|format| strtime::parse(format, &text).ok())?;
    Some((parts.to_time().ok()?, parts.offset()))
}

fn parse_date(text: &str, order: Option<Order>) -> Result<Date, String> {
    let parts: Vec<_> = text
        .split(['-', '/', '.', ',', ' ', '年', '月', '日'])
        .filter(|part| !part.is_empty())
        .collect();
    let date = match *parts.as_slice() {
        [digits] if digits.len() == 8 && digits.starts_with("20") && digits.is_ascii() => {
            date(&digits[..4], &digits[4..6], &digits[6..])
        }
        [digits] if digits.len() == 5 && digits.parse::<u32>().is_ok() => {
            return Err("looks like a spreadsheet's day number; format the column as a date and save it again".into());
        }
        [year, month, day] if is_year(year) => date(year, month, day),
        [first, second, year] if is_year(year) => {
            match (order, date(year, second, first), date(year, first, second)) {
                (None, Some(dmy), Some(mdy)) if dmy != mdy => {
                    return Err(format!(
                        "is ambiguous: pass --date-order dmy for {dmy}, or --date-order mdy for {mdy}"
                    ));
                }
                (Some(Order::Dmy), dmy, _) if first.parse::<u8>().is_ok() => dmy,
                (Some(Order::Mdy), _, mdy) if second.parse::<u8>().is_ok() => mdy,
                (_, dmy, mdy) => dmy.or(mdy),
            }
        }
        [_, _, year] if year.len() == 2 => return Err(SHORT_YEAR.into()),
        _ => None,
    };
    date.ok_or_else(|| UNREADABLE.to_owned())
}

fn is_year(part: &str) -> bool {
    part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let named = || {
        let name = month.to_lowercase();
        (1..)
            .zip(MONTHS)
            .find(|(_, full)| name.len() >= 3 && full.starts_with(&name))
            .map(|(number, _)| number)
    };
    Date::new(year.parse().ok()?, month.parse().ok().or_else(named)?, day.parse().ok()?).ok()
}

/// RFC 3339, in UTC.
pub fn format(time: Time) -> String {
    format!("{}Z", EPOCH.saturating_add(SignedDuration::from_micros(time.0)))
}

pub fn to_wire(Time(micros): Time) -> Timestamp {
    stockade_api::timestamp(micros)
}

pub fn from_wire(time: Timestamp) -> Time {
    Time(time.seconds.saturating_mul(1_000_000).saturating_add((time.nanos / 1000).into()))
}
