//! Who is calling, and what they may do.

mod caller;
pub mod file;
mod role;
mod secret;

use std::{num::NonZeroU32, sync::Arc};

use arc_swap::ArcSwap;
use foldhash::HashMap;
use http::HeaderValue;
use stockade_api::v1::ErrorReason;

use self::file::{Entry, TokensFile};
pub use self::{
    caller::Caller,
    role::Role,
    secret::{Digest, new_token},
};
use crate::wire::{Failure, Result};

/// Turns a call's `authorization` header into its caller.
pub enum Access {
    /// Without a tokens file, everyone is this one caller.
    Open(Arc<Caller>),
    Tokens(Arc<Tokens>),
}

impl Access {
    pub fn authenticate(&self, header: Option<&HeaderValue>) -> Result<Arc<Caller>> {
        match self {
            Self::Open(caller) => Ok(caller.clone()),
            Self::Tokens(tokens) => tokens.authenticate(header),
        }
    }
}

/// The tokens in force.
pub struct Tokens {
    known: ArcSwap<HashMap<Digest, (Entry, Arc<Caller>)>>,
    default_rate: Option<NonZeroU32>,
}

impl Tokens {
    /// Knows no token yet. `default_rate` limits each token that has no limit of its own.
    pub fn new(default_rate: Option<NonZeroU32>) -> Self {
        Self { known: ArcSwap::default(), default_rate }
    }

    /// Puts `file` in force. A token whose entry is unchanged keeps its streams and what it has
    /// spent of its rate; the streams of every other one end.
    pub fn replace(&self, file: TokensFile) {
        let old = self.known.load_full();
        let new: HashMap<_, _> = (file.tokens.into_iter())
            .map(|entry| {
                let caller = match old.get(&entry.sha256) {
                    Some((before, caller)) if *before == entry => caller.clone(),
                    _ => Arc::new(Caller::of(&entry, self.default_rate)),
                };
                (entry.sha256, (entry, caller))
            })
            .collect();
        let new = Arc::new(new);
        self.known.store(new.clone());
        for (digest, (before, caller)) in old.iter() {
            if new.get(digest).is_none_or(|(entry, _)| entry != before) {
                caller.revoked.cancel();
            }
        }
    }

    fn authenticate(&self, header: Option<&HeaderValue>) -> Result<Arc<Caller>> {
        let refusal = |message| Failure::new(ErrorReason::Unauthenticated, message);
        let token =
            header.and_then(|header| secret::bearer(header.as_bytes())).ok_or_else(|| {
                refusal("this call needs a token: send the header `authorization: Bearer TOKEN`")
            })?;
        // Only digests are compared, so the time that this takes says nothing about a token.
        match self.known.load().get(&Digest::of(token)) {
            Some((_, caller)) => Ok(caller.clone()),
            None => Err(refusal("the token is unknown, or has been revoked")),
        }
    }
}
