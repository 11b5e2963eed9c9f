//! Ids and free text, checked once where they enter.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::limits::{ID_BYTES, TEXT_BYTES};

/// Why a string is not an id. Each reads as the end of a sentence that starts with the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("is required")]
    Empty,
    #[error("is longer than {0} bytes")]
    TooLong(usize),
    #[error("contains a control character")]
    Control,
    #[error("starts or ends with a space")]
    Padded,
}

fn check_optional(text: &str) -> Result<(), IdError> {
    if text.len() > ID_BYTES {
        Err(IdError::TooLong(ID_BYTES))
    } else if text.contains(char::is_control) {
        Err(IdError::Control)
    } else if text.trim().len() != text.len() {
        Err(IdError::Padded)
    } else {
        Ok(())
    }
}

fn check_required(text: &str) -> Result<(), IdError> {
    if text.is_empty() { Err(IdError::Empty) } else { check_optional(text) }
}

fn check_text(text: &str) -> Result<(), IdError> {
    if text.len() > TEXT_BYTES {
        Err(IdError::TooLong(TEXT_BYTES))
    } else if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t')) {
        Err(IdError::Control)
    } else {
        Ok(())
    }
}

macro_rules! strings {
    ($($(#[$doc:meta])* $name:ident: $check:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) SmolStr);

        impl $name {
            /// Wraps a string that was checked before it was stored, or that Stockade made.
            pub fn trusted(text: &str) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl From<&$name> for String {
            fn from(id: &$name) -> String {
                id.as_str().to_owned()
            }
        }
    )*};
}

strings! {
    OwnerId: check_required;
    WarehouseId: check_required;
    SkuId: check_required;
    RequestId: check_required;
    ReservationId: check_required;
    LineId: check_required;
    LockId: check_required;
    TransferId: check_required;
    InboundId: check_required;
    ZoneId: check_required;
    /// Empty for the unnamed location.
    LocationId: check_optional;
    /// Empty for the unnamed batch.
    BatchNo: check_optional;
    /// An optional id that Stockade only records, such as `biz_no`.
    Label: check_optional;
    /// Words for people, such as a reason.
    Text: check_text;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_checked_and_never_altered() {
        let longest = "x".repeat(128);
        let too_long = "仓".repeat(43);
        for (text, expected) in [
            ("007", Ok(())),
            ("仓库 A/1'; --", Ok(())),
            (longest.as_str(), Ok(())),
            ("", Err(IdError::Empty)),
            (too_long.as_str(), Err(IdError::TooLong(128))),
            ("a\0b", Err(IdError::Control)),
            ("a\u{85}b", Err(IdError::Control)),
            (" a", Err(IdError::Padded)),
            ("a\u{3000}", Err(IdError::Padded)),
        ] {
            let parsed = text.parse::<SkuId>().map(|id| id.to_string());
            assert_eq!(parsed, expected.map(|()| text.to_owned()), "{text:?}");
        }
        assert!("".parse::<BatchNo>().unwrap().is_empty());
    }
}
