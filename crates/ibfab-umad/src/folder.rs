//! Where sysfs keeps the RDMA devices, and how its one-line files are read.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::sys::Descriptor;

/// No sysfs text file is longer than a page.
const LONGEST_FILE: u64 = 4096;

/// The folder that holds `sys/` and `dev/`: `/`, unless a test or a container gives another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Root(pub(crate) PathBuf);

impl Root {
    pub(crate) fn devices(&self) -> PathBuf {
        self.0.join("sys/class/infiniband")
    }

    pub(crate) fn device(&self, name: &str) -> Folder {
        Folder::new(self.devices().join(name))
    }
}

/// A folder of one-line files, any of which may be missing or unreadable.
#[derive(Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn child(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    /// The names of the entries, with numbers in them sorted by value.
    pub(crate) fn try_names(&self) -> io::Result<Vec<String>> {
        let entries = self.0.read_dir()?.flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_by_cached_key(|name| natural_order(name));
        Ok(names)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.try_names().unwrap_or_default()
    }

    /// The entries that are named by a number, lowest first.
    pub(crate) fn indexes<T: FromStr>(&self) -> Vec<T> {
        self.names().iter().filter_map(|name| name.parse().ok()).collect()
    }

    /// A file's text, trimmed. `None` if it is empty or cannot be read.
    pub(crate) fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        let file = Descriptor::open_for_reading(&self.0.join(name)).ok()?;
        let mut bytes = Vec::new();
        (&file).take(LONGEST_FILE).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(crate) fn parse<T: FromStr>(&self, name: impl AsRef<Path>) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// A number written as `12`, as `0xc`, or with its meaning as `4: ACTIVE`.
    pub(crate) fn number<T: TryFrom<u64>>(&self, name: impl AsRef<Path>) -> Option<T> {
        ibfab_wire::parse_number(self.text(name)?.split(':').next()?)
    }
}

/// Cuts a name into runs of digits and of other bytes, so that longer numbers sort later.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
