//! Parses one field of a request into a type that cannot be wrong, or names the field.

use std::{collections::HashSet, fmt, hash::Hash, str::FromStr, time::Duration};

use stockade_api::v1::ErrorReason;
use stockade_core::{IdError, LocationId, Quantity, Time, limits, rules::Portion};

use super::{Failure, Result};

/// The longest `ttl` or `min_shelf_life`: a hundred years.
const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);
/// The range of `google.protobuf.Timestamp`, in seconds.
const SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

/// A field's path, such as `lines[2].quantity`.
#[derive(Clone, Copy)]
pub struct Field {
    element: Option<(&'static str, usize)>,
    name: &'static str,
}

pub fn field(name: &'static str) -> Field {
    Field { element: None, name }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.element, self.name) {
            (Some((list, index)), "") => write!(f, "{list}[{index}]"),
            (Some((list, index)), name) => write!(f, "{list}[{index}].{name}"),
            (None, name) => f.write_str(name),
        }
    }
}

impl Field {
    /// A field of this element of a list.
    pub fn dot(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn index(self) -> usize {
        self.element.map_or(0, |(_, index)| index)
    }

    /// `problem` completes a sentence that starts with the field.
    pub fn invalid(self, problem: impl fmt::Display) -> Failure {
        Failure::bad_request(
            ErrorReason::InvalidField,
            &self.to_string(),
            format!("{self} {problem}"),
        )
    }

    pub fn parse<T: FromStr<Err: fmt::Display>>(self, text: &str) -> Result<T> {
        text.parse().map_err(|problem| self.invalid(problem))
    }

    pub fn optional<T: FromStr<Err: fmt::Display>>(
        self,
        text: Option<&String>,
    ) -> Result<Option<T>> {
        text.map(|text| self.parse(text)).transpose()
    }

    /// For a field that is not `optional`, where empty stands for absent.
    pub fn unless_empty<T: FromStr<Err: fmt::Display>>(self, text: &str) -> Result<Option<T>> {
        (!text.is_empty()).then(|| self.parse(text)).transpose()
    }

    /// Free text that must say something.
    pub fn words(self, text: &str) -> Result<stockade_core::Text> {
        if text.trim().is_empty() { Err(self.invalid("is required")) } else { self.parse(text) }
    }

    /// An id that the API elsewhere lets be empty.
    pub fn required<T: FromStr<Err: fmt::Display>>(self, text: &str) -> Result<T> {
        self.unless_empty(text)?.ok_or_else(|| self.invalid("is required"))
    }

    /// The start of a location's id, which may so end with a space.
    pub fn prefix(self, text: &str) -> Result<LocationId> {
        self.parse::<LocationId>(text.trim_end_matches(' '))?;
        if text.len() > limits::ID_BYTES {
            return Err(self.invalid(IdError::TooLong(limits::ID_BYTES)));
        }
        Ok(LocationId::trusted(text))
    }

    pub fn positive(self, text: &str) -> Result<Quantity> {
        let quantity: Quantity = self.parse(text)?;
        if quantity.is_positive() { Ok(quantity) } else { Err(self.invalid("must be more than 0")) }
    }

    pub fn duration(self, duration: Option<prost_types::Duration>) -> Result<Option<Duration>> {
        // prost's own conversion overflows on the most negative values.
        let check = |prost_types::Duration { seconds, nanos }| {
            let (Ok(seconds), Ok(nanos)) = (seconds.try_into(), nanos.try_into()) else {
                return Err(self.invalid("is negative"));
            };
            let duration = Duration::from_secs(seconds) + Duration::from_nanos(nanos);
            if duration <= LONGEST {
                Ok(duration)
            } else {
                Err(self.invalid("is longer than 100 years"))
            }
        };
        duration.map(check).transpose()
    }

    pub fn positive_duration(
        self,
        duration: Option<prost_types::Duration>,
    ) -> Result<Option<Duration>> {
        match self.duration(duration)? {
            Some(Duration::ZERO) => Err(self.invalid("must be longer than 0")),
            duration => Ok(duration),
        }
    }

    /// Times are kept to the microsecond, as PostgreSQL keeps them.
    pub fn time(self, time: Option<prost_types::Timestamp>) -> Result<Option<Time>> {
        let check = |prost_types::Timestamp { seconds, nanos }| {
            if SECONDS.contains(&seconds) && (0..1_000_000_000).contains(&nanos) {
                Ok(Time(seconds * 1_000_000 + i64::from(nanos / 1000)))
            } else {
                Err(self.invalid("is not a time between the years 1 and 9999"))
            }
        };
        time.map(check).transpose()
    }

    pub fn variant<T: TryFrom<i32>>(self, number: i32) -> Result<T> {
        T::try_from(number)
            .map_err(|_| self.invalid(format_args!("has the unknown value {number}")))
    }

    /// Parses each element of a list that may be empty.
    pub fn each<L, T>(self, list: &[L], parse: impl Fn(Field, &L) -> Result<T>) -> Result<Vec<T>> {
        if list.len() > limits::LINES {
            let message =
                format!("{self} has {} entries, and the limit is {}", list.len(), limits::LINES);
            return Err(Failure::bad_request(ErrorReason::LimitExceeded, self.name, message));
        }
        let element = |index| Field { element: Some((self.name, index)), name: "" };
        list.iter().enumerate().map(|(index, entry)| parse(element(index), entry)).collect()
    }

    /// Parses each element of a list that may not be empty.
    pub fn some<L, T>(self, list: &[L], parse: impl Fn(Field, &L) -> Result<T>) -> Result<Vec<T>> {
        if list.is_empty() { Err(self.invalid("is required")) } else { self.each(list, parse) }
    }

    /// Refuses a list in which two elements have the same `part`.
    pub fn distinct<'a, L, K: Hash + Eq>(
        self,
        list: &'a [L],
        part: &'static str,
        of: impl Fn(&'a L) -> K,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        match list.iter().position(|entry| list.len() > 1 && !seen.insert(of(entry))) {
            Some(index) => Err(Field { element: Some((self.name, index)), name: part }
                .invalid("repeats an earlier one")),
            None => Ok(()),
        }
    }

    /// This field or `all`: leaving both out never means everything.
    pub fn or_all<T>(
        self,
        is_given: bool,
        all: bool,
        parse: impl FnOnce() -> Result<T>,
    ) -> Result<Portion<T>> {
        match (is_given, all) {
            (true, false) => parse().map(Portion::Part),
            (false, true) => Ok(Portion::All),
            (true, true) => Err(self.invalid("must be left out when all is set")),
            (false, false) => Err(self.invalid("is required unless all is set")),
        }
    }
}
