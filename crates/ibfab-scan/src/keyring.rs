//! The M_Keys that a scan may try.

use std::collections::BTreeMap;

use ibfab_wire::{Guid, MKey};

/// The management keys that ports may have.
///
/// A protected node ignores a wrong key, and does not tell its GUID before it gets the right one.
/// So a scan tries the likely keys in turn. The default has only the zero key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyring {
    by_port: BTreeMap<Guid, Vec<MKey>>,
    likely: Vec<MKey>,
}

impl Default for Keyring {
    fn default() -> Self {
        Self::new([], [])
    }
}

impl Keyring {
    /// How many keys are tried on a node whose GUID is not yet known.
    const MAX_LIKELY: usize = 8;

    /// A keyring with `likely` keys for any port, and those that were stored for single ports.
    /// A port may have several, and the commonest count as likely too.
    pub fn new(
        likely: impl IntoIterator<Item = MKey>,
        stored: impl IntoIterator<Item = (Guid, MKey)>,
    ) -> Self {
        let mut by_port = BTreeMap::<Guid, Vec<MKey>>::new();
        let mut uses = BTreeMap::<u64, usize>::new();
        for (guid, key) in stored.into_iter().filter(|(_, key)| !key.is_zero()) {
            by_port.entry(guid).or_default().push(key);
            *uses.entry(key.get()).or_default() += 1;
        }
        let mut stored: Vec<_> = uses.into_iter().collect();
        stored.sort_by_key(|&(_, uses)| std::cmp::Reverse(uses));

        let mut distinct = Vec::new();
        for key in likely.into_iter().chain(stored.into_iter().map(|(key, _)| MKey::new(key))) {
            // A port without a key accepts any, so zero needs no turn of its own.
            if distinct.len() < Self::MAX_LIKELY && !key.is_zero() && !distinct.contains(&key) {
                distinct.push(key);
            }
        }
        if distinct.is_empty() {
            distinct.push(MKey::ZERO);
        }
        Self { by_port, likely: distinct }
    }

    /// The keys to try on a port, best first. There is always one.
    pub(crate) fn keys_for(&self, port: Option<Guid>) -> impl Iterator<Item = MKey> + Clone {
        let own = port.and_then(|guid| self.by_port.get(&guid)).map_or(&[][..], Vec::as_slice);
        own.iter().chain(self.likely.iter().filter(|key| !own.contains(key))).copied()
    }

    /// Neighbours tend to share a key, so the last that worked is tried first.
    pub(crate) fn promote(&mut self, key: MKey) {
        if let Some(position) = self.likely.iter().position(|&likely| likely == key) {
            self.likely[..=position].rotate_right(1);
        }
    }
}
