//! Runs a table of stories. Each row is `name: [steps] => outcome, state;`.
//!
//! Every step but the last must succeed. The outcome is the last step's: `ok` and the affected
//! reservations, or the reason for its refusal. The state lists
//!
//! - each position, as `SKU/location/batch on_hand/reserved/locked`;
//! - each reservation, as its id, its state unless it is active, and for each line
//!   `reserved/committed/released/short`, after its warehouse unless that is east, and before `~` and
//!   what it waits for, if anything.

use super::{
    commands::east,
    store::{Records, Store, items, reservations},
};
use crate::{Command, Grant, Place};

pub enum Step {
    Run(Command),
    Wait(u64),
}

impl<T: Into<Command>> From<T> for Step {
    fn from(command: T) -> Self {
        Self::Run(command.into())
    }
}

macro_rules! stories {
    ($($name:ident: [$($step:expr),* $(,)?] => $outcome:expr, $state:expr;)*) => {$(
        #[test]
        fn $name() {
            let (outcome, state) = $crate::tests::table::play(vec![$($step.into()),*]);
            assert_eq!((outcome.as_str(), state.as_str()), ($outcome, $state));
        }
    )*};
}

pub(super) use stories;

pub fn play(steps: Vec<Step>) -> (String, String) {
    let (mut store, mut outcome) = (Store::default(), String::from("ok"));
    for step in steps {
        assert!(outcome.starts_with("ok"), "an early step was refused: {outcome}");
        match step {
            Step::Wait(seconds) => store.wait(seconds),
            Step::Run(command) => {
                outcome = match store.run(command).result {
                    Ok(reply) => {
                        reply.affected.iter().fold("ok".into(), |s, id| s + " " + id.as_str())
                    }
                    Err(refusal) => format!("{:?}", refusal.reason),
                };
            }
        }
    }
    (outcome, describe(&store.records))
}

fn describe(records: &Records) -> String {
    let mut parts = Vec::new();
    for (key, item) in items(records) {
        let name = if key.warehouse_id == east() {
            key.sku_id.to_string()
        } else {
            format!("{}:{}", key.warehouse_id, key.sku_id)
        };
        for position in &item.positions {
            let (Place { location_id: location, batch_no: batch }, counts) =
                (&position.place, position.shown());
            let at = format!("{name}/{location}/{batch}");
            let at = at.trim_end_matches('/');
            parts.push(format!("{at} {}/{}/{}", counts.on_hand, counts.reserved, counts.locked));
        }
        if item.in_transit.is_positive() {
            parts.push(format!("{name} awaits {}", item.in_transit));
        }
    }
    for (key, reservation) in reservations(records) {
        let mut words = vec![key.id.to_string()];
        if !reservation.is_active() {
            words.push(reservation.state.as_str().into());
        }
        words.extend(reservation.lines_in(&Grant::All).map(|line| {
            let at = (line.warehouse_id != east()).then(|| format!("{}:", line.warehouse_id));
            let waiting = line.waiting().is_positive().then(|| format!("~{}", line.waiting()));
            let (at, waiting) = (at.unwrap_or_default(), waiting.unwrap_or_default());
            format!(
                "{at}{}/{}/{}/{}{waiting}",
                line.reserved(),
                line.committed(),
                line.released,
                line.short
            )
        }));
        parts.push(words.join(" "));
    }
    parts.join(", ")
}
