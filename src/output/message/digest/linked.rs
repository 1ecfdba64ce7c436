//! Groups the items that share any key, directly or through other items.

use std::collections::BTreeMap;

/// The groups, and the items within each, keep the order of `items`.
pub(super) fn linked<T, K: Ord>(items: Vec<T>, keys: impl Fn(&T) -> Vec<K>) -> Vec<Vec<T>> {
    // Each item points to an earlier one of its group, and the first points to itself.
    let mut earlier: Vec<_> = (0..items.len()).collect();
    let first = |earlier: &[usize], mut index: usize| {
        while earlier[index] != index {
            index = earlier[index];
        }
        index
    };
    let mut owners = BTreeMap::new();
    for (index, item) in items.iter().enumerate() {
        for key in keys(item) {
            let owner = *owners.entry(key).or_insert(index);
            let (own, other) = (first(&earlier, index), first(&earlier, owner));
            earlier[own.max(other)] = own.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, item) in items.into_iter().enumerate() {
        groups.entry(first(&earlier, index)).or_default().push(item);
    }
    groups.into_values().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_later_item_joins_two_earlier_groups() {
        let groups =
            super::linked(vec!["ab", "x", "cd", "bc", "y", "dy"], |it| it.chars().collect());
        assert_eq!(groups, [vec!["ab", "cd", "bc", "y", "dy"], vec!["x"]]);
    }
}
