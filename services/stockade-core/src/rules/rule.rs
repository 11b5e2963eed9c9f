//! What every rule is, and the parts of a command that several have.

use crate::{
    ChangeKind, Key, LineId, Place, Quantity, Refusal, Shortage, SkuId,
    tx::{Stop, Tx},
};

pub(crate) trait Rule {
    /// What the ledger calls the changes that it makes; `None` if it changes no item.
    const KIND: Option<ChangeKind>;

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
    pub(super) fn shortage(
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
    pub(super) fn check_covered(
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
