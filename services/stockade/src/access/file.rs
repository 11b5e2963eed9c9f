//! The tokens file: YAML that holds each token's digest and what it grants.

use std::{collections::HashSet, fmt, num::NonZeroU32, str::FromStr, sync::Arc};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use stockade_core::{Grant, Label, OwnerId, WarehouseId};

use super::{Digest, Role, secret::holds_token};

/// `tokens` is required, so that a file caught empty in the middle of a write revokes nobody.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokensFile {
    pub tokens: Vec<Entry>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// What the ledger records as the caller.
    pub name: Label,
    pub sha256: Digest,
    pub roles: Vec<Role>,
    pub owners: Scope<OwnerId>,
    pub warehouses: Scope<WarehouseId>,
    /// Calls a second on each replica.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<NonZeroU32>,
}

/// The word `all`, or a list of ids. In a list, `all` is an id like any other.
#[derive(Debug, PartialEq)]
pub enum Scope<T> {
    All,
    Only(Vec<T>),
}

impl TokensFile {
    /// An error never repeats a secret, even when it is the wrong file that was named.
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let text = str::from_utf8(bytes).context("it is not UTF-8")?;
        if let Some(index) = text.lines().position(holds_token) {
            bail!("line {} holds a token itself, where only its SHA-256 belongs", index + 1);
        }
        let file: Self = serde_norway::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!(without_values(&error.to_string())))?;
        file.check().map(|()| file)
    }

    fn check(&self) -> anyhow::Result<()> {
        let (mut names, mut digests) = (HashSet::new(), HashSet::new());
        for Entry { name, sha256, roles, .. } in &self.tokens {
            ensure!(!name.is_empty(), "a token has no name");
            name.as_str().parse::<Label>().map_err(|why| anyhow!("a token's name {why}"))?;
            ensure!(names.insert(name), "two tokens are named {name}");
            ensure!(digests.insert(sha256), "token {name} has the sha256 of another");
            ensure!(!roles.is_empty(), "token {name} has no role");
        }
        Ok(())
    }
}

/// Serde puts a value that it did not expect between double quotes.
fn without_values(message: &str) -> String {
    match message.split_once('"').zip(message.rsplit_once('"')) {
        Some(((before, _), (_, after))) => format!("{}{after}", before.trim_end()),
        None => message.into(),
    }
}

impl<T: Clone + Ord> Scope<T> {
    pub(super) fn grant(&self) -> Grant<T> {
        match self {
            Self::All => Grant::All,
            Self::Only(ids) => Grant::Only(Arc::new(ids.iter().cloned().collect())),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Scope<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("(all)"),
            Self::Only(ids) => {
                f.write_str(&ids.iter().map(T::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl<T: Serialize> Serialize for Scope<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => serializer.serialize_str("all"),
            Self::Only(ids) => ids.serialize(serializer),
        }
    }
}

/// Written out, since an untagged enum would read the id `7` as a number and refuse it.
impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Scope<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScopeVisitor(Vec::new()))
    }
}

struct ScopeVisitor<T>(Vec<T>);

impl<'de, T: FromStr<Err: fmt::Display>> de::Visitor<'de> for ScopeVisitor<T> {
    type Value = Scope<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the word all, or a list of ids such as [acme]")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Scope<T>, E> {
        let unexpected = || E::invalid_value(de::Unexpected::Str(word), &self);
        (word == "all").then_some(Scope::All).ok_or_else(unexpected)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut ids: A) -> Result<Scope<T>, A::Error> {
        while let Some(id) = ids.next_element::<String>()? {
            self.0.push(id.parse().map_err(|why| de::Error::custom(format_args!("an id {why}")))?);
        }
        Ok(Scope::Only(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::new_token;

    fn sample() -> String {
        let sha256 = String::from(Digest::of(b"secret"));
        format!(
            "tokens:\n- name: shop\n  sha256: {sha256}\n  roles: [orders]\n  \
             owners: [007, 7, all, no, 仓库]\n  warehouses: all\n  rate_limit: 50\n"
        )
    }

    #[test]
    fn ids_stay_text_and_survive_a_rewrite() {
        let file = TokensFile::parse(format!("\u{feff}{}", sample()).as_bytes()).unwrap();
        assert_eq!(file.tokens[0].owners.to_string(), "007, 7, all, no, 仓库");
        assert!(!file.tokens[0].owners.grant().allows(&OwnerId::trusted("acme")));
        assert_eq!(file.tokens[0].warehouses, Scope::All);
        let rewritten = serde_norway::to_string(&file).unwrap();
        assert_eq!(TokensFile::parse(rewritten.as_bytes()).unwrap(), file);
    }

    #[test]
    fn a_fault_is_named_and_no_secret_is() {
        let (good, token) = (sample(), new_token().unwrap());
        let entry = good.trim_start_matches("tokens:\n");
        for (text, expected) in [
            (String::new(), "missing field `tokens`"),
            (good.replace("  warehouses: all\n", ""), "missing field `warehouses`"),
            (good.replace("warehouses: all", "warehouses: east"), "the word all, or a list"),
            (good.replace("warehouses: all", "warehouses:"), "the word all, or a list"),
            (good.replace("owners", "owner"), "unknown field `owner`"),
            (good.replace("orders", "root"), "unknown variant `root`"),
            (good.replace("[orders]", "[]"), "token shop has no role"),
            (good.replace("007", "' a'"), "an id starts or ends with a space"),
            (good.replace("shop", "\"a\\nb\""), "name contains a control character"),
            (good.replace("limit: 50", "limit: 0"), "rate_limit"),
            (good.replace("sha256: ", "sha256: hunter2"), "64 hexadecimal digits"),
            (good.clone() + entry, "two tokens are named shop"),
            (good.clone() + &entry.replace("shop", "till"), "till has the sha256 of another"),
            (good.replace("orders", &token), "line 4 holds a token itself"),
            ("-----BEGIN PRIVATE KEY-----\nhunter2\n".into(), "invalid type: string"),
        ] {
            let error = format!("{:#}", TokensFile::parse(text.as_bytes()).unwrap_err());
            assert!(error.contains(expected), "{error}");
            assert!(!error.contains(&token) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_damaged_file_never_grants_every_owner() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut accepted = 0;
        for _ in 0..5000 {
            let mut bytes = sample().into_bytes();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                match random.u8(..4) {
                    0 => bytes.truncate(at + 1),
                    1 if bytes.len() > 1 => drop(bytes.remove(at)),
                    2 => bytes[at] = random.u8(..),
                    _ => bytes.insert(at, *random.choice(b"[]{}:,-&*!#'\"\n ").unwrap()),
                }
            }
            for entry in TokensFile::parse(&bytes).map_or_default(|file| file.tokens) {
                assert_ne!(entry.owners, Scope::All, "{}", String::from_utf8_lossy(&bytes));
                assert_eq!(entry.roles, [Role::Orders]);
                accepted += 1;
            }
        }
        assert!(accepted > 100);
    }
}
