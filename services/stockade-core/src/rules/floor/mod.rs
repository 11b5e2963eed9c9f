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
mod warehouse;

pub use adjust::{Adjust, AdjustLine};
pub use count::{Count, CountLine};
pub use lock::LockStock;
pub use moves::{Claim, Goods, Move, MoveLine};
pub use receive::{Receive, ReceiveLine};
pub use safety_stock::SetSafetyStock;
pub use sweep::SweepItem;
pub use transfer::{
    CancelTransfer, DispatchLine, DispatchTransfer, ReceiveTransfer, ReceiveTransferLine,
};
pub use unlock::Unlock;
pub use warehouse::PutWarehouse;
