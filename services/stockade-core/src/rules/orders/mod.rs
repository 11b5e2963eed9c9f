//! The steps of a reservation's life.

mod amend;
mod authorize;
mod commit;
mod deadline;
mod expire;
mod losses;
mod parts;
mod rearrange;
mod release;
mod requested;
mod reverse;
mod serve;
mod short_pick;
mod target;

pub use amend::Amend;
pub use authorize::{Authorize, Source};
pub use commit::{Commit, CommitLine};
pub use deadline::{Confirm, Extend};
pub use expire::Expire;
pub use release::{Release, ReleaseLine};
pub use requested::RequestedLine;
pub use reverse::{ReturnAs, ReverseCommit, ReverseLine};
pub use short_pick::ShortPick;
pub use target::Target;
