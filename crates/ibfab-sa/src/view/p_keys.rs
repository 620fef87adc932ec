//! The P_Keys of each end port, which decide which ports may see and reach each other.

use ibfab_policy::{Partitions, partition_order};
use ibfab_scan::{Place, Register, Subnet};
use ibfab_wire::PKey;
use ibfab_wire::smp::PKeyTable;

/// A port's P_Keys in [`partition_order`], with one for each: the full one, if it has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PKeys<'a>(&'a [PKey]);

impl<'a> PKeys<'a> {
    pub(crate) fn as_slice(self) -> &'a [PKey] {
        self.0
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = PKey> + use<'a> {
        self.0.iter().copied()
    }

    /// The port's own key for the partition that `p_key` names.
    #[inline]
    pub(crate) fn get(self, p_key: PKey) -> Option<PKey> {
        let found =
            self.0.binary_search_by_key(&partition_order(p_key), |&key| partition_order(key));
        found.ok().map(|index| self.0[index])
    }

    #[inline]
    pub(crate) fn has(self, p_key: PKey) -> bool {
        self.get(p_key).is_some()
    }

    /// Those of the port's keys with which it can talk to the holder of `others`.
    #[inline]
    pub(crate) fn shared_with(self, others: Self) -> impl Iterator<Item = PKey> + use<'a> {
        let is_shared = move |key: &PKey| others.get(*key).is_some_and(|other| key.matches(other));
        self.iter().filter(is_shared)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PKeyRange {
    start: u32,
    end: u32,
}

/// The keys of all ports. Neighbours that have the same keys, as most do, share them.
#[derive(Debug, Default)]
pub(super) struct PKeyStore {
    keys: Vec<PKey>,
    latest: PKeyRange,
    scratch: Vec<PKey>,
}

impl PKeyStore {
    #[inline]
    pub(super) fn get(&self, range: PKeyRange) -> PKeys<'_> {
        PKeys(&self.keys[range.start as usize..range.end as usize])
    }

    /// Adds the keys that a port's table holds or, if that was never read, those that it should.
    pub(super) fn add(&mut self, subnet: &Subnet, place: Place, file: &Partitions) -> PKeyRange {
        let block = |block| subnet.attribute::<PKeyTable>(place.item(Register::PKeys { block }));
        let keys = &mut self.scratch;
        keys.clear();
        for table in (0..=u16::MAX).map_while(block) {
            keys.extend(table.p_keys().into_iter().filter(|key| key.is_valid()));
        }
        if keys.is_empty() {
            keys.extend(file.keys_of(subnet, place).iter());
        }
        keys.sort_unstable_by_key(|&key| (partition_order(key), !key.is_full()));
        keys.dedup_by_key(|key| key.base());

        if self.get(self.latest).0 != self.scratch {
            let length = |keys: &[PKey]| u32::try_from(keys.len()).expect("tables are bounded");
            let start = length(&self.keys);
            self.keys.extend(&self.scratch);
            self.latest = PKeyRange { start, end: length(&self.keys) };
        }
        self.latest
    }
}
