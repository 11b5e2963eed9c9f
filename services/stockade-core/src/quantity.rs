//! Exact decimal quantities.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Neg, Sub, SubAssign},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

const WHOLE_DIGITS: usize = 14;
const DECIMALS: usize = 4;
const ONE: i64 = 10_000;

/// A number of ten-thousandths.
///
/// Arithmetic saturates far above [`Quantity::MAX`] and may go below zero. No such value is ever
/// stored: every item is checked before a decision stands.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i64);

/// Why a string is not a quantity. Each reads as the end of a sentence that starts with the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("is required")]
    Empty,
    #[error("is not a plain decimal number such as 12 or 0.5")]
    Malformed,
    #[error("is negative")]
    Negative,
    #[error("has more than 4 decimals")]
    TooPrecise,
    #[error("has more than 14 whole digits")]
    TooLarge,
}

impl Quantity {
    pub const ZERO: Self = Self(0);
    /// The largest quantity, and the largest total of an item.
    pub const MAX: Self = Self(999_999_999_999_999_999);

    pub fn ten_thousandths(self) -> i64 {
        self.0
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub fn is_whole(self) -> bool {
        self.0 % ONE == 0
    }

    /// Without its fraction if `whole_units`, and otherwise as it is.
    pub(crate) fn in_units(self, whole_units: bool) -> Self {
        if whole_units { Self(self.0 - self.0 % ONE) } else { self }
    }

    /// Parses a quantity that may carry a sign.
    pub fn parse_signed(text: &str) -> Result<Self, QuantityError> {
        match text.strip_prefix('-') {
            None if text.is_empty() => Err(QuantityError::Empty),
            Some(rest) => Self::parse_digits(rest).map(Neg::neg),
            None => Self::parse_digits(text.strip_prefix('+').unwrap_or(text)),
        }
    }

    fn parse_digits(text: &str) -> Result<Self, QuantityError> {
        let (whole, decimals) = text.split_once('.').unwrap_or((text, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if !is_digits(whole) || !is_digits(decimals) {
            return Err(QuantityError::Malformed);
        }
        let (whole, decimals) = (whole.trim_start_matches('0'), decimals.trim_end_matches('0'));
        if whole.len() > WHOLE_DIGITS {
            return Err(QuantityError::TooLarge);
        }
        if decimals.len() > DECIMALS {
            return Err(QuantityError::TooPrecise);
        }
        let padding = std::iter::repeat_n(b'0', DECIMALS - decimals.len());
        let digits = whole.bytes().chain(decimals.bytes()).chain(padding);
        Ok(Self(digits.fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))))
    }

    /// Takes as much as `wanted` asks and `self` has, and lowers `wanted` by it.
    #[must_use]
    pub(crate) fn supply(self, wanted: &mut Self) -> Self {
        let taken = self.min(*wanted).max(Self::ZERO);
        *wanted -= taken;
        taken
    }

    /// Lends the shortest decimal form. Replies and stored records hold dozens of these, so it
    /// stays clear of the formatting machinery.
    fn with_text<R>(self, with: impl FnOnce(&str) -> R) -> R {
        let mut buffer = [b'0'; 24];
        let (mut start, mut rest) = (buffer.len(), self.0.unsigned_abs());
        let point = buffer.len() - DECIMALS - 1;
        while rest > 0 || start >= point {
            start -= 1;
            if start == point {
                buffer[start] = b'.';
            } else {
                buffer[start] = b'0' + (rest % 10) as u8;
                rest /= 10;
            }
        }
        if self.0 < 0 {
            start -= 1;
            buffer[start] = b'-';
        }
        let last = buffer[point + 1..].iter().rposition(|digit| *digit != b'0');
        let end = last.map_or(point, |last| point + last + 2);
        with(str::from_utf8(&buffer[start..end]).unwrap_or_default())
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        match Self::parse_signed(text)? {
            _ if text.starts_with('-') => Err(QuantityError::Negative),
            _ if text.starts_with('+') => Err(QuantityError::Malformed),
            quantity => Ok(quantity),
        }
    }
}

impl From<u32> for Quantity {
    fn from(whole: u32) -> Self {
        Self(i64::from(whole) * ONE)
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> String {
        quantity.with_text(str::to_owned)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(quantities: I) -> Self {
        quantities.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{QuantityError::*, *};

    #[test]
    fn parses_exactly_or_refuses() {
        for (text, expected) in [
            ("390", Ok("390")),
            ("0", Ok("0")),
            ("0.5000", Ok("0.5")),
            ("007.010", Ok("7.01")),
            ("0.0001", Ok("0.0001")),
            ("100", Ok("100")),
            ("99999999999999.9999", Ok("99999999999999.9999")),
            ("", Err(Empty)),
            ("0.00001", Err(TooPrecise)),
            ("100000000000000", Err(TooLarge)),
            ("-1", Err(Negative)),
            ("+1", Err(Malformed)),
            ("--1", Err(Malformed)),
            ("-", Err(Malformed)),
            ("1e3", Err(Malformed)),
            ("1,800", Err(Malformed)),
            (".5", Err(Malformed)),
            ("5.", Err(Malformed)),
            (" 5", Err(Malformed)),
            ("５", Err(Malformed)),
        ] {
            let parsed = text.parse::<Quantity>().map(String::from);
            assert_eq!(parsed, expected.map(String::from), "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_quantity_survives_its_text(value in -Quantity::MAX.0..=Quantity::MAX.0, shift in 0..60) {
            let quantity = Quantity(value >> shift);
            prop_assert_eq!(Quantity::parse_signed(&quantity.to_string()), Ok(quantity));
        }

        #[test]
        fn any_text_is_refused_or_in_range(text in "[-+0-9.eé ]{0,24}") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert!((Quantity::ZERO..=Quantity::MAX).contains(&quantity));
            }
        }
    }
}
