//! One page of a list. Lists are paged by key, not by offset, so no page costs more than the first.

/// Rows, each with the key that the list would go on from after it.
pub struct Page<T, P> {
    pub rows: Vec<(T, P)>,
    /// Where the next page starts, if there may be one.
    pub next: Option<P>,
}

/// One row more than a page holds is read, to tell whether it is the last.
pub(super) fn rows_for(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(0) + 1
}

impl<T, P: Clone> Page<T, P> {
    pub fn new((rows, is_whole): (Vec<T>, bool), limit: usize, page_key: impl Fn(&T) -> P) -> Self {
        let has_more = !is_whole || rows.len() > limit;
        let rows: Vec<_> = rows
            .into_iter()
            .take(limit)
            .map(|row| {
                let at = page_key(&row);
                (row, at)
            })
            .collect();
        Self { next: rows.last().filter(|_| has_more).map(|(_, at)| at.clone()), rows }
    }
}
