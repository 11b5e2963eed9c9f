//! What every rule is, and the parts of a command that several have.

use crate::{
    ChangeKind, LineId, Place, SkuId,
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
