//! A token's text, and the digest that is kept in its place.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hex::FromHex;
use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};
use serde::{Deserialize, Serialize};

/// Lets people and secret scanners recognise a token.
const PREFIX: &str = "stk_";
/// 256 bits in base64.
const RANDOM_CHARS: usize = 43;

/// A token holds 256 random bits, so its digest needs neither a salt nor a slow hash.
pub fn new_token() -> anyhow::Result<String> {
    let random = generate::<[u8; 32]>(&SystemRandom::new())
        .map_err(|_| anyhow::anyhow!("the system has no random numbers"))?;
    Ok(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(random.expose())))
}

/// Whether `text` has something shaped like a token in it.
pub fn holds_token(text: &str) -> bool {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    text.match_indices(PREFIX).any(|(at, _)| {
        let random = text.bytes().skip(at + PREFIX.len()).take(RANDOM_CHARS);
        random.filter(is_base64).count() == RANDOM_CHARS
    })
}

/// The token in an `authorization` header.
pub fn bearer(header: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = header.split_at_checked("Bearer ".len())?;
    Some(token.trim_ascii())
        .filter(|token| scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty())
}

/// The SHA-256 of a token, written in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(token: &[u8]) -> Self {
        Self(digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        FromHex::from_hex(hex).ok().map(Self).ok_or("sha256 must be 64 hexadecimal digits")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_what_sha256sum_prints() {
        let hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(String::from(Digest::of(b"abc")), hex);
        assert_eq!(Digest::try_from(hex.to_uppercase()), Ok(Digest::of(b"abc")));
        for wrong in [&hex[1..], &hex[2..], &format!("+{}", &hex[1..]), &"é".repeat(32), ""] {
            assert!(Digest::try_from(wrong.to_owned()).is_err(), "{wrong}");
        }
    }

    #[test]
    fn only_the_bearer_scheme_gives_a_token() {
        for (header, expected) in [
            ("Bearer abc", Some("abc")),
            ("bearer  abc ", Some("abc")),
            ("Bearer ", None),
            ("Bearerabc", None),
            ("Basic YWJjZGVm", None),
            ("abc", None),
        ] {
            assert_eq!(bearer(header.as_bytes()), expected.map(str::as_bytes), "{header}");
        }
    }

    #[test]
    fn any_header_gives_nothing_or_its_own_end() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 7] = [b"Bearer", b"bEARER ", b" ", b"\t", b"x", b"\xff", b"stk_"];
        let mut found = 0;
        for _ in 0..20_000 {
            let parts = (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap());
            let header = parts.collect::<Vec<_>>().concat();
            if let Some(token) = bearer(&header) {
                assert!(header.to_ascii_lowercase().starts_with(b"bearer "));
                assert!(!token.is_empty() && header.trim_ascii().ends_with(token));
                found += 1;
            }
        }
        assert!(found > 100);
    }
}
