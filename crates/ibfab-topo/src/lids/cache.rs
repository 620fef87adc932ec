//! The LIDs that ports had before, in the format of OpenSM's `guid2lid`.

use std::fmt;
use std::ops::RangeInclusive;

use ibfab_text::{decode, numbered_lines};
use ibfab_wire::{Guid, Lid};

use crate::read::cursor::Cursor;
use crate::{Warning, WarningKind};

/// The LIDs that each port GUID was last given. It displays as a `guid2lid` file.
///
/// ```
/// use ibfab_topo::LidCache;
/// use ibfab_wire::{Guid, Lid};
///
/// let file = "0x0002c90300001235 0x0008 0x000b\n\n";
/// let (cache, warnings) = LidCache::parse(file.as_bytes());
/// assert_eq!(cache.get(Guid::new(0x0002c90300001235)), Some(Lid::new(8)..=Lid::new(11)));
/// assert_eq!((cache.to_string().as_str(), warnings.len()), (file, 0));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LidCache {
    /// Sorted by GUID, which is unique.
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) guid: Guid,
    pub(super) first: Lid,
    pub(super) last: Lid,
}

impl LidCache {
    /// A cache that remembers nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a `guid2lid` file. Each line that is damaged or repeats a GUID is left out, with a
    /// warning.
    pub fn parse(bytes: &[u8]) -> (Self, Vec<Warning>) {
        let text = decode(bytes);
        let (mut entries, mut warnings) = (Vec::new(), Vec::new());
        for (number, line) in numbered_lines(&text).filter(|(_, line)| !line.starts_with('#')) {
            match Entry::parse(line) {
                Some(entry) => entries.push((number, entry)),
                None => {
                    warnings.push(Warning::damaged(number, "a GUID and two unicast LIDs", line))
                }
            }
        }
        entries.sort_by_key(|(_, entry)| entry.guid);
        entries.dedup_by(|(line, repeat), (first_line, first)| {
            if repeat.guid == first.guid && repeat != first {
                let message =
                    format!("{} has other LIDs on line {first_line}, which were kept", first.guid);
                warnings.push(Warning::new(*line, WarningKind::Contradiction, message));
            }
            repeat.guid == first.guid
        });
        warnings.sort_by_key(Warning::line);
        (Self { entries: entries.into_iter().map(|(_, entry)| entry).collect() }, warnings)
    }

    /// The LIDs remembered for a port GUID.
    pub fn get(&self, port_guid: Guid) -> Option<RangeInclusive<Lid>> {
        let index = self.entries.binary_search_by_key(&port_guid, |entry| entry.guid).ok()?;
        Some(self.entries[index].first..=self.entries[index].last)
    }

    /// Each port GUID in ascending order, with its LIDs.
    pub fn iter(&self) -> impl Iterator<Item = (Guid, RangeInclusive<Lid>)> + Clone {
        self.entries.iter().map(|entry| (entry.guid, entry.first..=entry.last))
    }

    /// How many ports are remembered.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether no port is remembered.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Of two entries for one GUID the first counts, and one that is no block of unicast LIDs does not.
impl FromIterator<(Guid, RangeInclusive<Lid>)> for LidCache {
    fn from_iter<I: IntoIterator<Item = (Guid, RangeInclusive<Lid>)>>(ports: I) -> Self {
        let entry = |(guid, lids): I::Item| Entry { guid, first: *lids.start(), last: *lids.end() };
        let mut entries: Vec<_> = ports.into_iter().map(entry).filter(Entry::is_sound).collect();
        entries.sort_by_key(|entry| entry.guid);
        entries.dedup_by_key(|entry| entry.guid);
        Self { entries }
    }
}

impl fmt::Display for LidCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.iter().try_for_each(|Entry { guid, first, last }| {
            writeln!(f, "{:#018x} {:#06x} {:#06x}\n", guid.get(), first.get(), last.get())
        })
    }
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut cursor = Cursor::new(line);
        let entry = Self { guid: cursor.guid()?, first: cursor.lid()?, last: cursor.lid()? };
        (entry.is_sound() && (cursor.rest().is_empty() || cursor.eat("#"))).then_some(entry)
    }

    fn is_sound(&self) -> bool {
        self.first.is_unicast() && self.last.is_unicast() && (1..=128).contains(&self.lids().len())
    }

    pub(super) fn lids(self) -> std::ops::Range<usize> {
        self.first.index()..self.last.index() + 1
    }
}
