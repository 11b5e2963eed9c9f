//! Stockade, an inventory authority for warehouses.

pub mod cli;
pub mod dev;
