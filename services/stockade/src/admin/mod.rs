//! What finds faults in the caches and the books, for operators or unasked, and what mends the caches.

mod drift;
pub mod events;
pub mod explain;
pub mod reconciler;
pub mod repair;
pub mod verify;
