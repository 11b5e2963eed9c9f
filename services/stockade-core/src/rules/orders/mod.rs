//! The steps of a reservation's life.

mod amend;
mod authorize;
mod commit;
mod deadline;
mod expire;
mod release;
mod short_pick;
pub(super) mod target;

pub use amend::Amend;
pub use authorize::{Authorize, RequestedLine};
pub use commit::{Commit, CommitLine};
pub use deadline::{Confirm, Extend};
pub use expire::Expire;
pub use release::{Release, ReleaseLine};
pub use short_pick::ShortPick;
pub use target::Target;
