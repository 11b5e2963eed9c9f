//! The operations, one a file. Each checks first and then edits; a refusal drops its edits.

mod adjust;
mod amend;
mod arrival;
mod authorize;
mod commit;
mod count;
mod deadline;
mod expire;
mod lock;
mod moves;
mod product;
mod receive;
mod release;
mod safety_stock;
mod short_pick;
mod target;
mod transfer;
mod unlock;

pub use adjust::{Adjust, AdjustLine};
pub use amend::Amend;
pub use authorize::{Authorize, RequestedLine};
pub use commit::{Commit, CommitLine};
pub use count::{Count, CountLine};
pub use deadline::{Confirm, Extend};
pub use expire::{Expire, SweepItem};
pub use lock::LockStock;
pub use moves::{Claim, Move, MoveLine};
pub use product::{DeleteProduct, PutProduct};
pub use receive::{Receive, ReceiveLine};
pub use release::{Release, ReleaseLine};
pub use safety_stock::SetSafetyStock;
pub use short_pick::ShortPick;
pub use target::Target;
pub use transfer::{DispatchLine, DispatchTransfer, ReceiveTransfer, ReceiveTransferLine};
pub use unlock::Unlock;

use crate::{
    Key, LineId, Place, Quantity, Refusal, Shortage, SkuId,
    tx::{Stop, Tx},
};

pub(crate) trait Rule {
    fn run(&self, tx: &mut Tx) -> Result<(), Stop>;
}

/// One exact position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct At {
    pub sku_id: SkuId,
    pub place: Place,
}

/// Everything, which a caller must ask for in so many words, or the stated part.
#[derive(Clone, Debug)]
pub enum Portion<T> {
    All,
    Part(T),
}

/// The id of a line that has none of its own: its number, from 1.
pub fn line_number(index: usize) -> LineId {
    LineId(smol_str::format_smolstr!("{}", index + 1))
}

impl Tx<'_> {
    fn shortage(
        &self,
        line_id: LineId,
        item: &Key,
        requested: Quantity,
        available: Quantity,
    ) -> Result<Shortage, Stop> {
        let version = self.item_version(item)?;
        Ok(Shortage { line_id, sku_id: item.sku_id.clone(), requested, available, version })
    }

    /// Refuses a line that asks for more than there is.
    fn check_covered(
        &self,
        line_id: LineId,
        item: &Key,
        requested: Quantity,
        available: Quantity,
    ) -> Result<(), Stop> {
        if requested <= available {
            return Ok(());
        }
        Err(Refusal::insufficient(vec![self.shortage(line_id, item, requested, available)?]).into())
    }
}
