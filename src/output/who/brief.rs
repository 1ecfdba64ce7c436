//! Says once what many clusters or accounts have in common.

use std::collections::BTreeMap;

use crate::model::text_safety::{count, some_of};

/// Groups the items that have the same key, in the order of their first appearance.
pub(super) fn grouped<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = Vec<T>> {
    let (mut positions, mut groups) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(item);
    }
    groups.into_iter()
}

/// Counts places and names the first few, as in `9 clusters (a, b and 7 more)`.
pub(super) fn several(noun: &str, names: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = names.collect();
    format!("{} ({})", count(names.len(), noun), some_of(&names))
}
