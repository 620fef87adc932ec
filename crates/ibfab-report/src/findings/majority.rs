//! Finds the usual value among many. Without a plan, the checks take what most of a fabric does for
//! what all of it should do.

use std::collections::BTreeMap;

/// The value of at least half of the items. If two values qualify, it is the greater.
pub(super) fn at_least_half<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let votes = count_each(values);
    let total: usize = votes.values().sum();
    votes.into_iter().rfind(|&(_, count)| 2 * count >= total).map(|(value, _)| value)
}

/// The value of at least three items, if at most one item, or one in ten, has another value.
pub(super) fn near_unanimous<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let votes = count_each(values);
    let total: usize = votes.values().sum();
    let is_clear = |count: usize| count >= 3 && total - count <= (total / 10).max(1);
    votes.into_iter().find(|&(_, count)| is_clear(count)).map(|(value, _)| value)
}

/// The value of at least two items, and of more than half of them.
pub(super) fn strict_majority<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let votes = count_each(values);
    let total: usize = votes.values().sum();
    votes.into_iter().find(|&(_, count)| count >= 2 && 2 * count > total).map(|(value, _)| value)
}

/// How often each value occurs.
pub(super) fn count_each<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut votes = BTreeMap::new();
    values.into_iter().for_each(|value| *votes.entry(value).or_insert(0) += 1);
    votes
}
