//! Words a refusal for lack of stock: where it was looked for, and why what is there would not do.

use crate::{
    Constraints, Item, Key, LineId, Place, Quantity, Refusal, Scope, Shortage, ShortagePolicy,
    Time,
    tx::{Stop, Tx},
};

/// What one line of a request asked for.
pub struct Wanted<'a> {
    pub line_id: LineId,
    pub item: &'a Key,
    pub constraints: &'a Constraints,
    pub quantity: Quantity,
}

impl From<Scope> for Constraints {
    fn from(scope: Scope) -> Self {
        Self { scope, min_shelf_life: None }
    }
}

impl Shortage {
    /// Says so if `available` counts what could be promised too.
    pub(crate) fn under(mut self, policy: ShortagePolicy, need_time: Option<Time>) -> Self {
        if policy == ShortagePolicy::Backorder {
            let by = need_time.map_or_default(|time| format!(" by {time}"));
            let separator = if self.detail.is_empty() { "" } else { "; " };
            self.detail = format!("with all that can be promised{by}{separator}{}", self.detail);
        }
        self
    }
}

impl Tx<'_> {
    pub(super) fn shortage(&self, wanted: Wanted, available: Quantity) -> Result<Shortage, Stop> {
        let Wanted { line_id, item: key, constraints, quantity: requested } = wanted;
        let item = self.get::<Item>(key)?;
        let causes = item.map_or_default(|item| item.obstacles(constraints, self.moment.now));
        let detail = match (constraints.scope.to_string(), causes.join(", ")) {
            (scope, causes) if scope.is_empty() || causes.is_empty() => scope + &causes,
            (scope, causes) => format!("{scope}: {causes}"),
        };
        let item = Some((key.warehouse_id.clone(), item.map_or(0, Item::version)));
        Ok(Shortage { line_id, sku_id: key.sku_id.clone(), requested, available, item, detail })
    }

    /// Refuses a line that asks for more than there is.
    pub(super) fn check_covered(&self, wanted: Wanted, available: Quantity) -> Result<(), Stop> {
        if wanted.quantity <= available {
            return Ok(());
        }
        Err(Refusal::insufficient(vec![self.shortage(wanted, available)?]).into())
    }

    /// The same, for a line that names one position.
    pub(super) fn check_covered_at(
        &self,
        index: usize,
        (item, place): (&Key, &Place),
        quantity: Quantity,
        available: Quantity,
    ) -> Result<(), Stop> {
        let (line_id, constraints) = (super::line_number(index), &Scope::from(place).into());
        self.check_covered(Wanted { line_id, item, constraints, quantity }, available)
    }
}

impl Item {
    /// The stock at the wanted location that cannot be had, by its cause, as in "3 expired".
    fn obstacles(&self, constraints: &Constraints, now: Time) -> Vec<String> {
        const CAUSES: [&str; 8] = [
            "in another batch",
            "expired",
            "locked",
            "not for sale",
            "reserved",
            "with too short a shelf life",
            "kept as safety stock",
            "kept for waiting lines",
        ];
        let here = Scope { batch_no: None, ..constraints.scope.clone() };
        let mut sums = [Quantity::ZERO; CAUSES.len()];
        let [other_batch, expired, locked, not_for_sale, reserved, short_lived, safety, owed] =
            &mut sums;
        for position in self.positions.iter().filter(|position| here.matches(&position.place)) {
            if !constraints.scope.matches(&position.place) {
                *other_batch += position.counts.on_hand;
            } else if !position.keeps_past(now) {
                *expired += position.counts.on_hand;
            } else {
                *locked += position.counts.locked;
                *not_for_sale += position.not_for_sale();
                *reserved += position.counts.reserved;
                if !constraints.accepts(position, now) {
                    *short_lived += position.for_sale();
                }
            }
        }
        *safety = self.totals().counts.free().min(self.safety_stock);
        *owed = self.totals().owed;
        let found = sums.iter().zip(CAUSES).filter(|(sum, _)| sum.is_positive());
        found.map(|(sum, cause)| format!("{sum} {cause}")).collect()
    }
}
