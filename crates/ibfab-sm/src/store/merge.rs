//! Joins what an SM has to save with what others have written to the same file meanwhile.
//!
//! This is a three-way merge of the file as it is `stored` now, the contents last `known` to the
//! SM, and the SM's `own` entries.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ibfab_topo::LidCache;
use ibfab_wire::{Guid, Lid};

use crate::Keys;

type LidEntry = (Guid, RangeInclusive<Lid>);

fn lid_numbers((_, lids): &LidEntry) -> RangeInclusive<u16> {
    lids.start().get()..=lids.end().get()
}

/// The entries, but for each that has the port or a LID of one before it. OpenSM would delete it.
fn first_come(entries: impl Iterator<Item = LidEntry>) -> LidCache {
    let (mut ports, mut lids) = (BTreeSet::new(), BTreeSet::new());
    let is_first = |entry: &LidEntry| {
        let is_free = lids.range(lid_numbers(entry)).next().is_none() && ports.insert(entry.0);
        lids.extend(lid_numbers(entry).filter(|_| is_free));
        is_free
    };
    entries.filter(is_first).collect()
}

/// One cache from several. Where they disagree, the earlier counts.
pub(crate) fn layered<const N: usize>(caches: [&LidCache; N]) -> LidCache {
    first_come(caches.into_iter().flat_map(LidCache::iter))
}

/// The SM's changes go first, and then those of anybody else.
pub(super) fn lids(stored: &LidCache, known: &LidCache, own: &LidCache) -> LidCache {
    let is_news = |(guid, lids): &LidEntry| known.get(*guid).as_ref() != Some(lids);
    first_come(own.iter().filter(is_news).chain(stored.iter().filter(is_news)).chain(own.iter()))
}

/// Whether the file has none of this SM's ports, or has gained unknown ports that have their LIDs.
pub(super) fn is_of_another_subnet(stored: &LidCache, known: &LidCache, own: &LidCache) -> bool {
    let is_own = |(guid, _): &LidEntry| own.get(*guid).is_some();
    let taken: BTreeSet<_> = own.iter().flat_map(|entry| lid_numbers(&entry)).collect();
    let clashes = |entry: LidEntry| {
        let is_stranger = !is_own(&entry) && known.get(entry.0).is_none();
        is_stranger && taken.range(lid_numbers(&entry)).next().is_some()
    };
    !stored.is_empty() && (!stored.iter().any(|entry| is_own(&entry)) || stored.iter().any(clashes))
}

pub(super) fn keys(stored: &Keys, known: &Keys, own: &Keys) -> Keys {
    fn merged<V: Copy + PartialEq, I: Iterator<Item = (Guid, V)>>(
        versions: [I; 3],
    ) -> BTreeMap<Guid, V> {
        let [mut stored, known, own] = versions.map(Iterator::collect::<BTreeMap<_, _>>);
        for (guid, key) in own {
            if known.get(&guid) != Some(&key) || !stored.contains_key(&guid) {
                stored.insert(guid, key);
            }
        }
        stored
    }
    let versions = [stored, known, own];
    Keys::new(merged(versions.map(Keys::latest)), merged(versions.map(Keys::earlier)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache(entries: &[(u64, u16)]) -> LidCache {
        entries
            .iter()
            .map(|&(guid, lid)| (Guid::new(guid), Lid::new(lid)..=Lid::new(lid)))
            .collect()
    }

    #[test]
    fn an_edit_of_the_file_outlives_a_save_and_no_lid_is_given_twice() {
        let known = cache(&[(1, 1), (2, 2), (3, 3)]);
        let stored = cache(&[(1, 1), (2, 3), (3, 3), (9, 9)]);
        let own = cache(&[(1, 1), (2, 2), (3, 3), (4, 4)]);
        assert_eq!(lids(&stored, &known, &own), cache(&[(1, 1), (2, 3), (4, 4), (9, 9)]));
    }

    #[test]
    fn a_port_that_the_manager_has_dropped_goes() {
        let known = cache(&[(1, 1), (2, 2)]);
        assert_eq!(lids(&known, &known, &cache(&[(1, 1)])), cache(&[(1, 1)]));
    }

    #[test]
    fn a_file_is_another_subnets_if_it_has_other_ports_or_gives_them_our_lids() {
        let (known, own) = (cache(&[(1, 1), (8, 2)]), cache(&[(1, 1), (2, 2)]));
        let stored = [&[][..], &[(1, 1), (8, 2)], &[(1, 1), (9, 9)], &[(9, 9)], &[(1, 1), (9, 2)]];
        let verdicts = stored.map(|stored| is_of_another_subnet(&cache(stored), &known, &own));
        assert_eq!(verdicts, [false, false, false, true, true]);
    }
}
