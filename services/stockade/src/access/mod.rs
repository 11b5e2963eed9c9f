//! Who is calling, and what they may touch.

use stockade_api::v1::ErrorReason;
use stockade_core::{Grant, Label, OwnerId, WarehouseId};

use crate::wire::Failure;

/// A set of calls that a token may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reader,
    Orders,
    Picking,
    Warehouse,
    Admin,
}

/// The default is the caller of a service without authentication, who may touch everything.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub name: Label,
    pub owners: Grant<OwnerId>,
    pub warehouses: Grant<WarehouseId>,
}

impl Caller {
    pub fn check_owner(&self, owner: &OwnerId) -> Result<(), Failure> {
        self.check(self.owners.allows(owner), &format_args!("owner {owner}"))
    }

    pub fn check_warehouse(&self, warehouse: &WarehouseId) -> Result<(), Failure> {
        self.check(self.warehouses.allows(warehouse), &format_args!("warehouse {warehouse}"))
    }

    pub fn check_unrestricted(&self) -> Result<(), Failure> {
        self.check(
            self.owners == Grant::All && self.warehouses == Grant::All,
            &"every owner and warehouse",
        )
    }

    fn check(&self, is_allowed: bool, what: &dyn std::fmt::Display) -> Result<(), Failure> {
        if is_allowed {
            return Ok(());
        }
        Err(Failure::new(
            ErrorReason::PermissionDenied,
            format!("token {} may not touch {what}", self.name),
        ))
    }
}
