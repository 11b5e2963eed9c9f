//! Which writes may be sent. A fault narrows this where it needs a quiet service.

use std::collections::BTreeSet;

use crate::history::WriteId;

pub struct Gate {
    admitted: BTreeSet<WriteId>,
    /// How many more writes it admits; absent if there is no limit.
    vacancies: Option<usize>,
}

impl Gate {
    pub const OPEN: Self = Self { admitted: BTreeSet::new(), vacancies: None };
    pub const CLOSED: Self = Self::for_next(0);

    /// Admits every attempt of the first `count` writes that come.
    pub const fn for_next(count: usize) -> Self {
        Self { admitted: BTreeSet::new(), vacancies: Some(count) }
    }

    pub fn only(admitted: BTreeSet<WriteId>) -> Self {
        Self { admitted, vacancies: Some(0) }
    }

    pub fn admitted(self) -> BTreeSet<WriteId> {
        self.admitted
    }

    pub fn admit(&mut self, write: WriteId) -> bool {
        let Some(vacancies) = &mut self.vacancies else { return true };
        if *vacancies > 0 && self.admitted.insert(write) {
            *vacancies -= 1;
        }
        self.admitted.contains(&write)
    }
}
