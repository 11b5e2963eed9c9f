//! What happens to goods in a warehouse, and between two.

mod adjust;
pub(super) mod arrival;
mod count;
mod inbound;
mod lock;
mod moves;
mod receive;
mod sweep;
mod thresholds;
mod transfer;
mod unlock;
mod warehouse;

pub use adjust::{Adjust, AdjustLine};
pub use count::{Count, CountLine};
pub use inbound::{CloseInbound, PutInbound};
pub use lock::LockStock;
pub use moves::{Claim, Goods, Move, MoveLine};
pub use receive::{Receive, ReceiveLine};
pub use sweep::SweepItem;
pub use thresholds::{SetBackorderLimit, SetSafetyStock};
pub use transfer::{
    CancelTransfer, DispatchLine, DispatchTransfer, ReceiveTransfer, ReceiveTransferLine,
};
pub use unlock::Unlock;
pub use warehouse::PutWarehouse;
