//! The M_Keys that ports have been given, and OpenSM's `guid2mkey` format.

use std::collections::BTreeMap;
use std::fmt::Write;

use ibfab_scan::{DevicePort, Keyring, Subnet};
use ibfab_text::{decode, lines, numbered_lines};
use ibfab_wire::{Guid, MKey};

use crate::{Policy, Setting};

/// The file of earlier keys begins with these words and the version of its format.
const EARLIER_HEADER: &str = "# ibfab earlier M_Keys, version ";
pub(crate) const EARLIER_VERSION: u32 = 1;

type KeysByPort = BTreeMap<Guid, MKey>;

/// The M_Keys that an SM must store, so that it is never locked out of its ports.
///
/// A port's new key is stored before it is set, so after a crash the port may still have its old
/// one. `guid2mkey` has room for one key to a port, so the other is kept in a file beside it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    by_port: KeysByPort,
    /// The last other key that each port was seen to have.
    earlier: KeysByPort,
}

impl Keys {
    /// The keys as [`latest`](Self::latest) and [`earlier`](Self::earlier) gave them, for a program
    /// that keeps them elsewhere than in a [`Store`](crate::Store).
    pub fn new(
        latest: impl IntoIterator<Item = (Guid, MKey)>,
        earlier: impl IntoIterator<Item = (Guid, MKey)>,
    ) -> Self {
        Self { by_port: latest.into_iter().collect(), earlier: earlier.into_iter().collect() }
    }

    /// The key that each port has been given, or is about to be, by port GUID.
    pub fn latest(&self) -> impl Iterator<Item = (Guid, MKey)> + Clone {
        self.by_port.iter().map(|(&guid, &key)| (guid, key))
    }

    /// The last other key that each port was seen to have. Save these first.
    pub fn earlier(&self) -> impl Iterator<Item = (Guid, MKey)> + Clone {
        self.earlier.iter().map(|(&guid, &key)| (guid, key))
    }

    /// Reads the contents of `guid2mkey` and of the file of earlier keys, either of which may be
    /// empty. Also returns the numbers of the damaged lines in each, which are left out.
    pub(crate) fn parse(guid2mkey: &[u8], earlier: &[u8]) -> (Self, [Vec<usize>; 2]) {
        let [(by_port, damaged), (earlier, damaged_earlier)] = [guid2mkey, earlier].map(parse_file);
        (Self { by_port, earlier }, [damaged, damaged_earlier])
    }

    /// The contents of `guid2mkey`, keys and all.
    pub(crate) fn to_guid2mkey(&self) -> String {
        write_file("", &self.by_port)
    }

    /// The contents of the file of earlier keys. Save it before `guid2mkey`.
    pub(crate) fn to_earlier(&self) -> String {
        write_file(&format!("{EARLIER_HEADER}{EARLIER_VERSION}\n"), &self.earlier)
    }

    /// What a scan needs to open these ports, and any that have the key `configured`.
    pub fn keyring(&self, configured: MKey) -> Keyring {
        self.keyring_with([configured])
    }

    pub(crate) fn keyring_with(&self, likely: impl IntoIterator<Item = MKey>) -> Keyring {
        Keyring::new(likely, self.latest().chain(self.earlier()))
    }

    /// Whether a port may be given `key`. Taking its key away can lock nobody out.
    pub(crate) fn allows(&self, port: Guid, key: MKey) -> bool {
        key.is_zero() || self.by_port.get(&port) == Some(&key)
    }

    /// The keys to store before the ports of `subnet` are given theirs. `None` if they are stored
    /// already.
    pub(crate) fn updated(&self, subnet: &Subnet, policy: &Policy) -> Option<Self> {
        let stored = |guid| self.by_port.get(&guid).copied().unwrap_or_default();
        let wanted = subnet.end_ports().map(|(_, port)| (port, m_key_for(port, policy)));
        let mut outdated = wanted.filter(|(port, key)| stored(port.guid()) != *key).peekable();
        outdated.peek()?;
        let mut keys = self.clone();
        for (port, key) in outdated {
            keys.by_port.insert(port.guid(), key);
            // A port that shows no key may only be hiding it.
            let old = [port.m_key(), stored(port.guid())].into_iter().find(|old| !old.is_zero());
            keys.earlier.extend(old.filter(|&old| old != key).map(|old| (port.guid(), old)));
        }
        Some(keys)
    }

    /// These keys together with those that another SM has set in `subnet`. `None` if there is no
    /// new key.
    pub(crate) fn observed(&self, subnet: &Subnet) -> Option<Self> {
        let is_news = |(guid, key): &(Guid, MKey)| {
            !self.allows(*guid, *key) && self.earlier.get(guid) != Some(key)
        };
        let seen = subnet.end_ports().map(|(_, port)| (port.guid(), port.m_key()));
        let mut news = seen.filter(is_news).peekable();
        news.peek()?;
        let mut keys = self.clone();
        keys.earlier.extend(news);
        Some(keys)
    }
}

/// The M_Key that an end port is to have. Some SMs give each port a key of its own, and such a key
/// is kept.
pub(crate) fn m_key_for(port: &DevicePort, policy: &Policy) -> MKey {
    let is_own = !port.m_key().is_zero() && policy.source(Setting::MKey).is_inherited();
    if is_own && !policy.protection().m_key.is_zero() {
        port.m_key()
    } else {
        policy.protection().m_key
    }
}

/// The version in the first line of a file of earlier keys.
pub(crate) fn stated_version(bytes: &[u8]) -> Option<u32> {
    lines(&decode(bytes)).next()?.strip_prefix(EARLIER_HEADER)?.trim().parse().ok()
}

/// Also returns the numbers of the damaged lines.
fn parse_file(bytes: &[u8]) -> (KeysByPort, Vec<usize>) {
    let parse_line = |line: &str| {
        let (guid, key) = line.split_once(char::is_whitespace)?;
        guid.parse().ok().zip(key.trim().parse().ok())
    };
    let (text, mut keys, mut damaged) = (decode(bytes), KeysByPort::new(), Vec::new());
    for (number, line) in numbered_lines(&text) {
        match parse_line(line) {
            Some((guid, key)) => _ = keys.insert(guid, key),
            None if line.starts_with('#') => {}
            None => damaged.push(number),
        }
    }
    (keys, damaged)
}

fn write_file(header: &str, keys: &KeysByPort) -> String {
    keys.iter().fold(header.to_owned(), |mut text, (guid, key)| {
        _ = write!(text, "{:#018x} {:#018x}\n\n", guid.get(), key.get());
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GUID2MKEY: &str = "0x0000000000100001 0x00000000000000ab\n\n";
    const EARLIER: &str =
        "# ibfab earlier M_Keys, version 1\n0x0000000000100001 0x0000000000000007\n\n";

    #[test]
    fn both_files_survive_a_round_trip() {
        let (keys, damaged) = Keys::parse(GUID2MKEY.as_bytes(), EARLIER.as_bytes());
        assert!(damaged.iter().all(Vec::is_empty));
        assert!(keys.allows(Guid::new(0x10_0001), MKey::new(0xab)));
        assert!(!keys.allows(Guid::new(0x10_0002), MKey::new(0xab)));
        assert_eq!([keys.to_guid2mkey(), keys.to_earlier()], [GUID2MKEY, EARLIER]);
    }

    #[test]
    fn a_damaged_line_costs_only_itself() {
        let file = format!("0x2 oops\r\n{GUID2MKEY}0x3\r\n");
        let (keys, damaged) = Keys::parse(file.as_bytes(), b"");
        assert_eq!((keys.to_guid2mkey().as_str(), &damaged[0][..]), (GUID2MKEY, &[1, 4][..]));
    }
}
