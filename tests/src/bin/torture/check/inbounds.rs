//! Each item's `incoming`, against the checker's own account of the inbounds.

use std::collections::HashMap;

use super::{Ledger, effects::steps};
use crate::{
    history::{Term, Write, WriteId},
    items::{Item, Quantity, text},
    verdict::{Promise, Verdict},
};

#[derive(Default)]
struct Line {
    ordered: Quantity,
    received: Quantity,
}

impl Line {
    fn incoming(&self) -> Quantity {
        (self.ordered - self.received).max(0)
    }
}

pub fn add_up(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let mut lines = HashMap::<(WriteId, Item), Line>::new();
    for step in steps(writes, ledgers) {
        let mut expected = step.before.incoming;
        for term in step.terms() {
            let (inbound, ordered, received) = match term {
                Term::Expects(inbound, quantity) => (inbound, Some(quantity), 0),
                Term::ClosesInbound(inbound) => (inbound, Some(0), 0),
                Term::Delivers(inbound, quantity) => (inbound, None, quantity),
                _ => continue,
            };
            let line = lines.entry((inbound, step.item)).or_default();
            expected -= line.incoming();
            line.ordered = ordered.unwrap_or(line.ordered);
            line.received += received;
            expected += line.incoming();
        }
        let stated = step.entry.after.incoming;
        verdict.check(Promise::IncomingAddsUp, stated == expected, Some(step.near()), || {
            format!("{} is incoming, but the inbounds bring {}", text(stated), text(expected))
        });
    }
}
