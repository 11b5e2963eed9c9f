//! The books follow the building: zones, picked goods, batches, counts and transfers. Each step goes to
//! another replica than the one before.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

mod batches;
mod commands;
mod counts;
mod picking;
mod transfers;
mod working_day;
mod zones;

use crate::stock::calls::*;
