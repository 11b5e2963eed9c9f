//! One file for each command, or group of commands, but for `import`.

pub mod availability;
pub mod batch;
pub mod cache;
pub mod events;
pub mod explain;
pub mod export;
pub mod floor;
pub mod inbound;
pub mod picks;
pub mod reservation;
pub mod sourcing;
pub mod stock;
pub mod transfer;
pub mod verify;
pub mod warehouse;
pub mod watch;
