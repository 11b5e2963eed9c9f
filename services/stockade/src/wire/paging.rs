//! Page tokens and cursors. A token says where to go on from and nothing else: filters and access are applied
//! afresh to each call, so a forged one can show nothing that its sender could not list anyway.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use prost::{Message, Name};
use serde::{Serialize, de::DeserializeOwned};
use stockade_api::v1::ErrorReason;
use stockade_core::limits::MESSAGE_BYTES;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Failure, Field, Result, field};

/// Starts every token, before a dot. The first release wrote none, and its tokens are of version 1.
const VERSION: &str = "1";
const DEFAULT_SIZE: usize = 100;
const LARGEST_SIZE: usize = 1000;
/// The rows of one reply, leaving room for its other fields.
const PAGE_BYTES: usize = MESSAGE_BYTES - (16 << 10);

/// Writes and reads the tokens of one list. A checksum ties each to that list and its filters.
#[derive(Clone, Copy)]
pub struct Tokens(u64);

impl Tokens {
    /// `filters` is the request, without its page size and token.
    pub fn of<M: Message + Name>(filters: &M) -> Self {
        Self(xxh3_64_with_seed(&filters.encode_to_vec(), xxh3_64(M::NAME.as_bytes())))
    }

    pub fn write(self, page_key: &impl Serialize) -> String {
        let json = serde_json::to_vec(page_key).expect("page keys have no maps");
        let checksum = xxh3_64_with_seed(&json, self.0).to_le_bytes();
        format!("{VERSION}.{}", BASE64_URL_SAFE_NO_PAD.encode([&checksum, &json[..]].concat()))
    }

    pub fn read<P: DeserializeOwned>(self, at: Field, token: &str) -> Result<P> {
        let token = match token.split_once('.') {
            Some((VERSION, token)) => token,
            Some((version, _)) if version.parse::<u16>().is_ok() => {
                let problem =
                    format!("{at} is of version {version}, which this replica does not know");
                return Err(Failure::new(ErrorReason::Unsupported, problem));
            }
            _ => token,
        };
        let parse = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
            let (checksum, json) = bytes.split_first_chunk()?;
            let is_ours = u64::from_le_bytes(*checksum) == xxh3_64_with_seed(json, self.0);
            // No id holds a NUL, and PostgreSQL would refuse one.
            let has_nul = str::from_utf8(json).ok()?.replace(r"\\", "").contains(r"\u0000");
            (is_ours && !has_nul).then(|| serde_json::from_slice(json).ok())?
        };
        parse().ok_or_else(|| at.invalid("did not come from this call with these filters"))
    }
}

/// One call to a list.
pub struct Paging<P> {
    tokens: Tokens,
    pub size: usize,
    pub after: Option<P>,
}

impl<P: Serialize + DeserializeOwned> Paging<P> {
    pub fn new<M: Message + Name>(filters: &M, size: i32, token: &str) -> Result<Self> {
        let size =
            match usize::try_from(size).map_err(|_| field("page_size").invalid("is negative"))? {
                0 => DEFAULT_SIZE,
                size => size.min(LARGEST_SIZE),
            };
        let tokens = Tokens::of(filters);
        let after =
            (!token.is_empty()).then(|| tokens.read(field("page_token"), token)).transpose()?;
        Ok(Self { tokens, size, after })
    }

    /// The rows that fit in a reply, and the token for the next page. `next` is where that starts if
    /// all of them fit.
    pub fn fill<M: Message>(
        &self,
        rows: impl IntoIterator<Item = (M, P)>,
        mut next: Option<P>,
    ) -> (Vec<M>, String) {
        let (mut messages, mut bytes, mut last) = (Vec::new(), 0, None);
        for (message, page_key) in rows {
            bytes += message.encoded_len() + 5;
            if last.is_some() && (bytes > PAGE_BYTES || messages.len() == self.size) {
                next = last;
                break;
            }
            messages.push(message);
            last = Some(page_key);
        }
        (messages, self.token(next))
    }

    /// The token for a page that starts after `next`; empty if there is no such page.
    pub fn token(&self, next: Option<P>) -> String {
        next.map_or_default(|page_key| self.tokens.write(&page_key))
    }
}

/// The [`Paging`] of a request with `page_size` and `page_token`, which it takes out of the request.
macro_rules! paging {
    ($request:ident) => {{
        let (size, token) =
            (std::mem::take(&mut $request.page_size), std::mem::take(&mut $request.page_token));
        $crate::wire::paging::Paging::new(&$request, size, &token)
    }};
}

pub(crate) use paging;

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_forged_token_cannot_carry_a_nul() {
        for (id, is_read) in [("\0", false), ("\\\0", false), (r"\u0000", true), (r"\\u0000", true)]
        {
            let read = Tokens(1).read::<String>(field("cursor"), &Tokens(1).write(&id));
            assert_eq!(read.is_ok(), is_read, "{id:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn a_token_reads_back_only_unaltered_and_for_its_own_list(
            page_key in (r"\PC{0,20}", any::<i64>()),
            at in any::<prop::sample::Index>(),
            other in "[A-Za-z0-9_=é -]",
        ) {
            let read = |tokens: Tokens, token: &str| tokens.read::<(String, i64)>(field("cursor"), token).ok();
            let token = Tokens(1).write(&page_key);
            prop_assert_eq!(read(Tokens(1), &token), Some(page_key));
            prop_assert_eq!(read(Tokens(2), &token), None);

            let (mut altered, at) = (token.clone(), at.index(token.len()));
            altered.replace_range(at..=at, &other);
            prop_assert!(altered == token || read(Tokens(1), &altered).is_none());
            prop_assert_eq!(read(Tokens(1), &token[..at]), None);
        }
    }
}
