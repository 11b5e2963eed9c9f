//! Stockade, an inventory authority for warehouses.

pub mod cli;
