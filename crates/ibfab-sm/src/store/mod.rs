//! The files that an SM keeps from one run to the next, in OpenSM's cache folder.
//!
//! The folder may be shared: with an operator who edits it, and with the SMs of other subnets.

mod merge;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::OpenOptions;
use ibfab_topo::LidCache;
use ibfab_wire::Guid;

pub(crate) use self::merge::layered;
use crate::m_keys::{EARLIER_VERSION, stated_version};
use crate::policy;
use crate::{Keys, PolicyRecord, Warning};

const LIDS: &str = "guid2lid";
const KEYS: &str = "guid2mkey";
const EARLIER_KEYS: &str = "guid2mkey.earlier";
pub(crate) const POLICY: &str = "policy.json";

/// The folder of one local port has this name, and then its GUID.
const PORT_FOLDER: &str = "ibfab-";

/// What an SM remembers from one run to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Saved {
    /// The LIDs that ports were given.
    pub lids: LidCache,
    /// The M_Keys that ports were given.
    pub keys: Keys,
    /// The last valid policy, and what other masters have put in force since.
    pub policy: PolicyRecord,
}

/// A file of a [`Store`] could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file is there, but cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// A later release wrote the file, so it is neither used nor replaced.
    #[error("{} has version {version}, which only a later release reads", path.display())]
    #[non_exhaustive]
    TooNew {
        /// The file.
        path: PathBuf,
        /// The version that it states.
        version: u32,
    },
}

impl StoreError {
    /// The file.
    pub fn path(&self) -> &Path {
        let (Self::Unreadable { path, .. }
        | Self::Unwritable { path, .. }
        | Self::TooNew { path, .. }) = self;
        path
    }

    pub(crate) fn to_warning(&self, consequence: &str) -> Warning {
        Warning::Storage { path: self.path().into(), problem: format!("{self}; {consequence}") }
    }
}

/// A folder with `guid2lid` and `guid2mkey`, which OpenSM can use too, and the policy of each port.
///
/// Each file is replaced all at once, and is on the disk before a save returns. A save keeps the
/// entries of ports that it knows nothing about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    folder: PathBuf,
    port: Option<Guid>,
}

impl Store {
    /// The store in `folder`, which is made when there is something to save.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), port: None }
    }

    /// The store of the SM on this local port, which a [`Runner`](crate::Runner) sets itself.
    ///
    /// Its policy is in a folder of its own, `ibfab-GUID`. So is its `guid2lid`, if the usual one
    /// turns out to be another subnet's.
    #[must_use]
    pub fn for_port(self, port: Guid) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Reads all that can be read. A missing file is an empty one. A damaged one is used as far
    /// as it makes sense, with a warning, and the next save sets a copy of it aside.
    pub fn load(&self) -> (Saved, Vec<Warning>) {
        let mut warnings = Vec::new();
        let paths = [self.lids_path(), self.folder.join(KEYS), self.folder.join(EARLIER_KEYS)];
        let [lids, keys, earlier] =
            paths.map(|path| load(&path, &mut warnings).unwrap_or_default());
        let (lids, keys) = (LidCache::parse(&lids).0, Keys::parse(&keys, &earlier).0);
        let policy = self.load_policy(&lids, &mut warnings);
        (Saved { lids, keys, policy }, warnings)
    }

    /// A port without a policy of its own may be a new HCA in a host that has managed this subnet
    /// before.
    fn load_policy(&self, lids: &LidCache, warnings: &mut Vec<Warning>) -> PolicyRecord {
        let own = self.own_folder().join(POLICY);
        let exists = |path: &PathBuf| path.try_exists().unwrap_or(false);
        let is_of_this_subnet =
            |&port: &Guid| lids.get(port).is_some() && !exists(&self.folder_of(port).join(LIDS));
        let mut others =
            self.ports().into_iter().filter(is_of_this_subnet).map(|it| self.folder_of(it));
        let path = Some(own.clone())
            .filter(exists)
            .or_else(|| others.find_map(|it| Some(it.join(POLICY)).filter(exists)));
        let Some(path) = path else { return PolicyRecord::default() };
        let record = load(&path, warnings)
            .map_or_else(PolicyRecord::lost, |it| PolicyRecord::from_bytes(&it));
        if path == own { record } else { record.into_inherited() }
    }

    /// Saves `guid2lid`.
    ///
    /// # Errors
    /// If the file cannot be written. The old one is then untouched.
    pub fn save_lids(&self, lids: &LidCache) -> Result<(), StoreError> {
        self.update_lids(&LidCache::new(), lids)
    }

    /// Saves what has changed since the SM last loaded or saved the `known` LIDs.
    pub(crate) fn update_lids(&self, known: &LidCache, lids: &LidCache) -> Result<(), StoreError> {
        let (_lock, mut path) = (self.lock(), self.lids_path());
        let mut stored = LidCache::parse(&read(&path)?).0;
        if self.port.is_some() && merge::is_of_another_subnet(&stored, known, lids) {
            (path, stored) = (self.own_folder().join(LIDS), LidCache::new());
        }
        replace(&path, merge::lids(&stored, known, lids).to_string().as_bytes())
    }

    /// Saves `guid2mkey` and the earlier keys, for their owner's eyes alone.
    ///
    /// # Errors
    /// If a file cannot be written. No key that was stored is then lost.
    pub fn save_keys(&self, keys: &Keys) -> Result<(), StoreError> {
        self.update_keys(&Keys::default(), keys)
    }

    /// Saves what has changed since the SM last loaded or saved the `known` keys.
    pub(crate) fn update_keys(&self, known: &Keys, keys: &Keys) -> Result<(), StoreError> {
        let (_lock, [latest, earlier]) =
            (self.lock(), [KEYS, EARLIER_KEYS].map(|it| self.folder.join(it)));
        let merged = merge::keys(&Keys::parse(&read(&latest)?, &read(&earlier)?).0, known, keys);
        replace(&earlier, merged.to_earlier().as_bytes())?;
        replace(&latest, merged.to_guid2mkey().as_bytes())
    }

    /// Saves the policy, for its owner's eyes alone.
    ///
    /// # Errors
    /// If the file cannot be written. The old one is then untouched.
    pub fn save_policy(&self, policy: &PolicyRecord) -> Result<(), StoreError> {
        replace(&self.own_folder().join(POLICY), &policy.to_bytes())
    }

    fn folder_of(&self, port: Guid) -> PathBuf {
        self.folder.join(format!("{PORT_FOLDER}{port}"))
    }

    fn own_folder(&self) -> PathBuf {
        self.port.map_or(self.folder.clone(), |port| self.folder_of(port))
    }

    /// The local ports that have a folder here, in ascending order.
    fn ports(&self) -> Vec<Guid> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let port = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix(PORT_FOLDER)?.parse().ok()
        };
        let mut ports: Vec<_> = entries.filter_map(port).collect();
        ports.sort_unstable();
        ports
    }

    fn lids_path(&self) -> PathBuf {
        Some(self.own_folder().join(LIDS))
            .filter(|it| it.exists())
            .unwrap_or(self.folder.join(LIDS))
    }

    /// Keeps other SMs out until the result is dropped, where the file system has locks.
    fn lock(&self) -> Option<File> {
        let folder =
            fs::create_dir_all(&self.folder).and_then(|()| File::open(&self.folder)).ok()?;
        folder.lock().ok().map(|()| folder)
    }
}

/// The bytes of a file, with a warning if it is damaged or cannot be read.
fn load(path: &Path, warnings: &mut Vec<Warning>) -> Option<Vec<u8>> {
    let bytes =
        read(path).map_err(|error| warnings.push(error.to_warning("starting without it"))).ok()?;
    if let Some(damage) = damage_in(path, &bytes) {
        let (file, rest) =
            (path.display(), if path.ends_with(POLICY) { "none of it" } else { "the rest" });
        let problem =
            format!("{file}: {damage}; using {rest}, and keeping the file as {file}.damaged");
        warnings.push(Warning::Storage { path: path.into(), problem });
    }
    Some(bytes)
}

fn read(path: &Path) -> Result<Vec<u8>, StoreError> {
    let bytes = match ibfab_text::read_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        bytes => bytes.map_err(|cause| StoreError::Unreadable { path: path.into(), cause })?,
    };
    let later_version = match path.ends_with(POLICY) {
        true => PolicyRecord::stated_version(&bytes).filter(|&it| it > policy::VERSION),
        false => stated_version(&bytes).filter(|&it| it > EARLIER_VERSION),
    };
    later_version
        .map_or(Ok(bytes), |version| Err(StoreError::TooNew { path: path.into(), version }))
}

/// A file that cannot be read is never replaced, since it may hold the only copy of a key.
fn replace(path: &Path, contents: &[u8]) -> Result<(), StoreError> {
    let (old, is_secret) = (read(path)?, !path.ends_with(LIDS));
    let write = |path: PathBuf, contents| {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let set_totals = folder.and_then(|()| write_durably(&path, contents, is_secret));
        set_totals.map_err(|cause| StoreError::Unwritable { path, cause })
    };
    if !old.is_empty() && damage_in(path, &old).is_some() {
        write(path.with_added_extension("damaged"), &old)?;
    }
    write(path.into(), contents)
}

/// The first thing that is wrong with a file. It quotes no line of a file that has keys.
fn damage_in(path: &Path, bytes: &[u8]) -> Option<String> {
    let line = match path.file_name()?.to_str()? {
        LIDS => return LidCache::parse(bytes).1.first().map(ToString::to_string),
        POLICY => PolicyRecord::parse(bytes).err()?,
        _ => *Keys::parse(bytes, &[]).1[0].first()?,
    };
    Some(format!("line {line} is damaged"))
}

pub(crate) fn write_durably(path: &Path, contents: &[u8], is_secret: bool) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    if is_secret {
        use atomic_write_file::unix::OpenOptionsExt as _;
        use std::os::unix::fs::OpenOptionsExt as _;
        options.preserve_mode(false).mode(0o600);
    }
    let mut file = options.open(path)?;
    file.write_all(contents)?;
    file.commit()
}
