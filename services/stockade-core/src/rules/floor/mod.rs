//! What happens to goods in a warehouse, and between two.

mod adjust;
mod arrival;
mod count;
mod lock;
mod moves;
mod receive;
mod safety_stock;
mod sweep;
mod transfer;
mod unlock;

pub use adjust::{Adjust, AdjustLine};
pub use count::{Count, CountLine};
pub use lock::LockStock;
pub use moves::{Claim, Move, MoveLine};
pub use receive::{Receive, ReceiveLine};
pub use safety_stock::SetSafetyStock;
pub use sweep::SweepItem;
pub use transfer::{DispatchLine, DispatchTransfer, ReceiveTransfer, ReceiveTransferLine};
pub use unlock::Unlock;
