//! Quantities by key, as a sorted list without zeros. It is how records store them.

use crate::Quantity;

pub fn total<K>(tally: &[(K, Quantity)]) -> Quantity {
    tally.iter().map(|(_, quantity)| *quantity).sum()
}

pub fn quantity_at<K: Ord>(tally: &[(K, Quantity)], key: &K) -> Quantity {
    let found = tally.binary_search_by(|(listed, _)| listed.cmp(key));
    found.map_or(Quantity::ZERO, |index| tally[index].1)
}

/// Adds a signed quantity.
pub fn add_at<K: Ord + Clone>(tally: &mut Vec<(K, Quantity)>, key: &K, quantity: Quantity) {
    match tally.binary_search_by(|(listed, _)| listed.cmp(key)) {
        Ok(index) if (tally[index].1 + quantity).is_zero() => drop(tally.remove(index)),
        Ok(index) => tally[index].1 += quantity,
        Err(_) if quantity.is_zero() => {}
        Err(index) => tally.insert(index, (key.clone(), quantity)),
    }
}
