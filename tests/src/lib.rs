//! What the end-to-end tests, the torture run and the benchmark share.

pub mod harness;
pub mod recording;
pub mod relay;
