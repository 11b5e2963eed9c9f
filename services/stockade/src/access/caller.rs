//! One caller, and the checks of what it was granted.

use std::{fmt, num::NonZeroU32};

use clap::ValueEnum;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use stockade_api::v1::ErrorReason;
use stockade_core::{Grant, Label, OwnerId, WarehouseId};
use tokio_util::sync::CancellationToken;

use super::{file::Entry, role::Role};
use crate::wire::{Failure, Result};

pub struct Caller {
    pub name: Label,
    pub owners: Grant<OwnerId>,
    pub warehouses: Grant<WarehouseId>,
    /// Cancelled when the token is revoked, or its entry changes.
    pub revoked: CancellationToken,
    roles: Vec<Role>,
    rate: Option<(NonZeroU32, DefaultDirectRateLimiter)>,
}

impl Caller {
    /// The caller of a service without authentication, who may do everything.
    pub fn anonymous(rate: Option<NonZeroU32>) -> Self {
        Self {
            name: Label::default(),
            owners: Grant::All,
            warehouses: Grant::All,
            revoked: CancellationToken::new(),
            roles: Role::value_variants().into(),
            rate: rate.map(|rate| (rate, RateLimiter::direct(Quota::per_second(rate)))),
        }
    }

    pub(super) fn of(entry: &Entry, default_rate: Option<NonZeroU32>) -> Self {
        Self {
            name: entry.name.clone(),
            owners: entry.owners.grant(),
            warehouses: entry.warehouses.grant(),
            roles: entry.roles.clone(),
            ..Self::anonymous(entry.rate_limit.or(default_rate))
        }
    }

    pub fn check_role(&self, method: &str, any_of: &[Role]) -> Result<()> {
        if self.roles.iter().any(|role| any_of.contains(role)) {
            return Ok(());
        }
        let needed = Role::join(any_of, " or ");
        Err(self.denial(&format_args!("call {method}, which needs the role {needed}")))
    }

    /// Counts one call against the caller's rate.
    pub fn check_rate(&self) -> Result<()> {
        match &self.rate {
            Some((rate, limiter)) if limiter.check().is_err() => Err(Failure::new(
                ErrorReason::RateLimited,
                format!("this caller's limit is {rate} calls a second on each replica"),
            )),
            _ => Ok(()),
        }
    }

    pub fn check_owner(&self, owner: &OwnerId) -> Result<()> {
        self.check(self.owners.allows(owner), &format_args!("owner {owner}"))
    }

    pub fn check_warehouse(&self, warehouse: &WarehouseId) -> Result<()> {
        self.check(self.warehouses.allows(warehouse), &format_args!("warehouse {warehouse}"))
    }

    pub fn check_every_warehouse(&self) -> Result<()> {
        self.check(self.warehouses == Grant::All, &"every warehouse")
    }

    pub fn check_unrestricted(&self) -> Result<()> {
        self.check(
            self.owners == Grant::All && self.warehouses == Grant::All,
            &"every owner and warehouse",
        )
    }

    fn check(&self, is_allowed: bool, what: &dyn fmt::Display) -> Result<()> {
        if is_allowed { Ok(()) } else { Err(self.denial(&format_args!("touch {what}"))) }
    }

    fn denial(&self, act: &dyn fmt::Display) -> Failure {
        Failure::new(ErrorReason::PermissionDenied, format!("token {} may not {act}", self.name))
    }
}
