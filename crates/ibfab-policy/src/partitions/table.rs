//! Arranges a port's P_Keys in its P_Key table.

use std::collections::BTreeSet;

use ibfab_wire::PKey;

/// Orders partitions as OpenSM does on x86 and Arm, by the low byte first. So a host that boots
/// finds each key at the index that its scripts expect, and its paths are in the same partition.
#[inline]
pub fn partition_order(p_key: PKey) -> u16 {
    p_key.base().swap_bytes()
}

/// The P_Keys that one port is to have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortKeys {
    /// The one for index 0, then the default partition's, then the rest in [`partition_order`].
    keys: Vec<PKey>,
    /// Whether the file asks for the first key to be at index 0, whatever is there now.
    claims_index_0: bool,
}

impl PortKeys {
    /// A port's valid `keys`, in any order, and the limited key of the partition for its index 0.
    pub fn new(mut keys: Vec<PKey>, for_index_0: Option<PKey>) -> Self {
        let is_default = |key: &PKey| key.full() == PKey::DEFAULT;
        keys.sort_by_key(|key| {
            let is_first = Some(key.limited()) == for_index_0;
            (!is_first, !is_default(key), partition_order(*key), !key.is_full())
        });
        keys.dedup();
        Self { keys, claims_index_0: for_index_0.is_some() }
    }

    /// The keys, with those that matter most first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = PKey> + Clone {
        self.keys.iter().copied()
    }

    /// The key that must be at index 0 of the port's table, if one must.
    pub fn at_index_0(&self) -> Option<PKey> {
        self.keys.first().copied().filter(|_| self.claims_index_0)
    }

    /// Whether a port that holds `key` can do no more than these keys allow.
    pub fn cover(&self, key: PKey) -> bool {
        !key.is_valid() || self.keys.contains(&key) || self.keys.contains(&key.full())
    }

    /// One key for each partition: the full one, where the port has both.
    pub fn strongest(&self) -> impl Iterator<Item = PKey> {
        self.keys.chunk_by(|one, other| one.base() == other.base()).map(|both| both[0])
    }

    /// Rewrites a port's `table` to hold these keys, and returns how many found no room.
    ///
    /// Queue pairs refer to keys by index, so a partition stays where it is. A new one takes an
    /// entry that was unused before, if there is one, so that no queue pair slips into it.
    pub fn arrange(&self, table: &mut [PKey]) -> usize {
        let before = table.to_vec();
        table.fill(PKey::INVALID);
        let mut homeless: BTreeSet<_> = self.iter().collect();
        if let Some((entry, &key)) = table.first_mut().zip(self.keys.first())
            && self.claims_index_0
        {
            // A port with both memberships keeps the one that is there.
            let is_kept = before[0].base() == key.base() && homeless.contains(&before[0]);
            *entry = if is_kept { before[0] } else { key };
            homeless.remove(entry);
        }

        // First the keys that are there already, then those whose membership has changed.
        let wanted: BTreeSet<_> = self.iter().collect();
        for (entry, old) in table.iter_mut().zip(&before).filter(|(_, old)| old.is_valid()) {
            if !entry.is_valid() && wanted.contains(old) {
                *entry = *old;
                homeless.remove(old);
            }
        }
        for (entry, old) in table.iter_mut().zip(&before).filter(|(_, old)| old.is_valid()) {
            let other = if old.is_full() { old.limited() } else { old.full() };
            if !entry.is_valid() && homeless.remove(&other) {
                *entry = other;
            }
        }

        // Index 0 must not stay empty: hosts send management packets with it.
        let mut free: Vec<_> = (0..table.len()).filter(|&index| !table[index].is_valid()).collect();
        free.sort_by_key(|&index| index != 0 && before[index].is_valid());
        let newcomers = self.iter().filter(|key| homeless.contains(key));
        free.iter().zip(newcomers).for_each(|(&index, key)| table[index] = key);
        if table.first().is_some_and(|key| !key.is_valid()) {
            let default = table.iter().position(|key| key.full() == PKey::DEFAULT);
            table[0] = default.map_or(PKey::INVALID, |index| table[index]);
        }
        homeless.len().saturating_sub(free.len())
    }
}
