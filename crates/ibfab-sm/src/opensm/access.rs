//! The keys that let a tool into a protected subnet, read from files and not from a command line.

use std::fs::File;
use std::io;
use std::path::Path;

use ibfab_scan::Keyring;
use ibfab_wire::cc::CcKey;
use ibfab_wire::{Guid, MKey, SmKey};

use super::given::GivenValues;
use super::options::{self};
use super::value::{NULL, Value};
use super::{Error, Finding, Options, Verdict, text};
use crate::{Config, Saved, Store, Warning};

/// The M_Keys, SA_Key and CC_Key that a tool sends. The default has none. It never prints them.
///
/// Whoever receives a key learns it, and a wrong one raises a trap. So read keys only when the user
/// asks, and never to try them on a subnet that does not answer.
///
/// ```
/// use ibfab_mad::Limits;
/// use ibfab_scan::Scanner;
/// use ibfab_sm::opensm::AccessKeys;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("key");
/// std::fs::write(&path, "0x5ec2e7\n")?;
/// let keys = AccessKeys::from_file(&path)?;
/// assert_eq!(keys.m_key().get(), 0x5ec2e7);
/// Scanner::new(Limits::default()).set_keyring(keys.keyring());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessKeys {
    /// The likeliest comes first.
    m_keys: Vec<MKey>,
    /// Which of them each port was given.
    by_port: Vec<(Guid, MKey)>,
    sa_key: SmKey,
    cc_key: CcKey,
}

impl From<MKey> for AccessKeys {
    fn from(m_key: MKey) -> Self {
        Self { m_keys: vec![m_key], ..Self::default() }
    }
}

impl AccessKeys {
    /// Reads a file that holds just an M_Key, or one that gives `m_key`, `sa_key` or `cc_key` as
    /// `opensm.conf` does. It may be a pipe.
    ///
    /// # Errors
    /// If the file cannot be read, has a mistake, or has none of these keys.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let unreadable = |cause| Error::Unreadable { path: path.to_owned(), cause };
        let text = text::read(path).map_err(unreadable)?;
        if let Some(word) = only_word(&text) {
            return bare_key(word).map(Self::from).map_err(unreadable);
        }
        let mut entries = GivenValues::default();
        let malformed = options::parse(&text, path, &mut entries).map_err(unreadable)?;
        if !malformed.is_empty() {
            return Err(Error::Refused(malformed));
        }
        if ["m_key", "sa_key", "cc_key"].iter().all(|name| entries.value(name).is_none()) {
            let text = "expected an M_Key alone, or a line for m_key, sa_key or cc_key";
            return Err(unreadable(io::Error::other(text)));
        }
        Self::configured(&entries, SmKey::ZERO)
    }

    /// Reads the keys that an SM on this host has for the subnet of the `local` port: those of its
    /// configuration, and those in its `store`. It writes nothing.
    ///
    /// A host may be in several subnets, so a key is taken only if the files tie it to that port.
    ///
    /// # Errors
    /// If a file cannot be read, a key has a bad value, or the files are those of
    /// [another subnet](Error::OtherSubnet).
    pub fn of_manager(options: &Options, store: &Store, local: Guid) -> Result<Self, Error> {
        let (entries, malformed) = options.gather()?;
        if !malformed.is_empty() {
            return Err(Error::Refused(malformed));
        }
        let configured = Self::configured(&entries, Config::default().administration.sa_key)?;
        let saved = load(&store.clone().for_port(local))?;
        let stored = saved.keys.latest().chain(saved.keys.earlier()).filter(|it| !it.1.is_zero());
        let own: Vec<_> = stored.clone().filter(|it| it.0 == local).map(|it| it.1).collect();

        let is_configured_for_local = match number(&entries, "guid")?.filter(|&guid| guid != 0) {
            Some(guid) if guid == local.get() => true,
            _ if !own.is_empty() => own.contains(&configured.m_key()),
            Some(_) => false,
            None if stored.clone().any(|(_, key)| key == configured.m_key()) => false,
            // A standby may never have saved anything.
            None => saved.lids.is_empty() || saved.lids.get(local).is_some(),
        };
        if !is_configured_for_local && own.is_empty() {
            return Err(Error::OtherSubnet { port: local });
        }
        let mut keys = if is_configured_for_local { configured } else { Self::default() };
        // A key that is only in the file has not been set yet, unless the store knows of none.
        let place = if own.contains(&keys.m_key()) { keys.m_keys.len() } else { 0 };
        keys.m_keys.splice(place..place, own);
        keys.by_port = stored.filter(|(_, key)| keys.m_keys.contains(key)).collect();
        Ok(keys)
    }

    fn configured(entries: &GivenValues, default_sa_key: SmKey) -> Result<Self, Error> {
        Ok(Self {
            m_keys: Vec::from_iter(number(entries, "m_key")?.map(MKey::new)),
            by_port: Vec::new(),
            sa_key: number(entries, "sa_key")?.map_or(default_sa_key, SmKey::new),
            cc_key: number(entries, "cc_key")?.map_or(CcKey::ZERO, CcKey::new),
        })
    }

    /// The M_Keys for a scan. While the subnet's key is being changed, it has the old one too.
    pub fn keyring(&self) -> Keyring {
        Keyring::new(self.m_keys.iter().copied(), self.by_port.iter().copied())
    }

    /// The M_Key for a single request, or zero.
    pub fn m_key(&self) -> MKey {
        self.m_keys.first().copied().unwrap_or_default()
    }

    /// The key that makes the SA trust a request, or zero.
    pub fn sa_key(&self) -> SmKey {
        self.sa_key
    }

    /// The key of congestion control, or zero.
    pub fn cc_key(&self) -> CcKey {
        self.cc_key
    }
}

/// The word that a text consists of, apart from comments and blank space.
fn only_word(text: &str) -> Option<&str> {
    let lines = ibfab_text::numbered_lines(text).filter_map(|(_, line)| line.split('#').next());
    let mut words = lines.flat_map(str::split_whitespace);
    words.next().filter(|word| !word.contains('=') && words.next().is_none()).map(text::unquote)
}

fn bare_key(word: &str) -> io::Result<MKey> {
    // With a leading zero, it may be meant as hexadecimal, octal or decimal.
    let is_ambiguous = matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let key = Value(word).integer().filter(|_| !is_ambiguous);
    key.map(MKey::new)
        .ok_or_else(|| io::Error::other("expected a 64-bit key, as 0x and hex digits"))
}

fn number(entries: &GivenValues, name: &str) -> Result<Option<u64>, Error> {
    let Some(entry) = entries.by_key.get(name).filter(|entry| entry.value != NULL) else {
        return Ok(None);
    };
    Value(&entry.value).bits_64().map(Some).map_err(|problem| {
        Error::Refused(vec![Finding::new(name, entry.origin.clone(), Verdict::Invalid, problem)])
    })
}

/// An SM goes on without a file that it may not read. A tool's user needs to hear of it.
fn load(store: &Store) -> Result<Saved, Error> {
    let (saved, warnings) = store.load();
    for warning in warnings {
        if let Warning::Storage { path, .. } = warning
            && !path.ends_with(crate::store::POLICY)
            && let Err(cause) = File::open(&path)
        {
            return Err(Error::Unreadable { path, cause });
        }
    }
    Ok(saved)
}
