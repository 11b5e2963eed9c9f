//! One file for each command, or group of commands, but for `import`.

pub mod cache;
pub mod events;
pub mod explain;
pub mod export;
pub mod floor;
pub mod reservation;
pub mod stock;
pub mod transfer;
pub mod verify;
pub mod watch;
