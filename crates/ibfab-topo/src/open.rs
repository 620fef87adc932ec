//! A fabric from a file, or from a folder of dumps.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ibfab_wire::Escaped;

use crate::read::add_companions;
use crate::{Parsed, PlanReader, ReadError, read};

/// What `ibfab route --out` and the subnet managers call the topology in a folder of dumps.
const NAMES_IN_A_FOLDER: [&str; 2] = ["topology.txt", "opensm-subnet.lst"];

/// The endings of other files that hold a topology, the fullest first. Most are `ibdiagnet`'s.
const ENDINGS: [&str; 5] = ["db_csv", "lst", "ibnetdiscover", "net_dump", "topo"];

/// How many folders may lie around the dumps, as an archive of `/var/tmp/ibdiagnet2` leaves them.
const MAX_DEPTH: usize = 4;

/// Why [`open`] has no fabric to give.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The file cannot be read, or is too large.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The file holds no fabric.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Content {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Box<ReadError>,
    },
    /// No file of the folder is named as a topology is.
    #[error(
        "the folder {} has no topology: expected {}, or a file that ends in .{}. If it has another \
         name, give that file",
        path.display(),
        NAMES_IN_A_FOLDER.join(" or "),
        ENDINGS.join(", .")
    )]
    #[non_exhaustive]
    NoTopology {
        /// The folder.
        path: PathBuf,
    },
    /// The folder holds the topologies of several runs.
    #[error(
        "the folder has several topologies, such as {} and {}: give one of them",
        Escaped(&examples[0].to_string_lossy()),
        Escaped(&examples[1].to_string_lossy())
    )]
    #[non_exhaustive]
    SeveralTopologies {
        /// Two of them.
        examples: [PathBuf; 2],
    },
}

/// Reads the fabric in a file of any known format, or in a folder of dumps.
///
/// Of an `ibdiagnet` folder it reads the fullest topology, and takes what that lacks of port
/// labels, managers, partitions and counters from the files beside it.
///
/// # Errors
/// If the file cannot be read, or holds no fabric. Lesser flaws are [warnings](Parsed::warnings).
pub fn open(path: impl AsRef<Path>) -> Result<Parsed, OpenError> {
    let is_folder = path.as_ref().is_dir();
    let file = if is_folder { search(path.as_ref(), MAX_DEPTH)? } else { path.as_ref().into() };
    let content = |cause: ReadError| OpenError::Content { path: file.clone(), cause: cause.into() };
    let mut parsed = read(&read_bytes(&file)?).map_err(content)?;
    if is_folder {
        add_companions(&mut parsed, |ending| {
            let beside = file.with_extension(ending);
            (beside != file && beside.is_file()).then(|| read_bytes(&beside)).transpose()
        })?;
    }
    Ok(parsed)
}

impl PlanReader<'_> {
    /// Reads the plan in a file, or the fabric in a folder.
    ///
    /// # Errors
    /// If it cannot be opened, or as for [`read`](Self::read).
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Parsed, OpenError> {
        let path = path.as_ref();
        if path.is_dir() {
            return open(path);
        }
        self.read(&read_bytes(path)?)
            .map_err(|cause| OpenError::Content { path: path.into(), cause: cause.into() })
    }
}

/// The file that [`open`] reads: `path` itself, unless that is a folder with a topology in it.
pub fn topology_file(path: &Path) -> PathBuf {
    search(path, MAX_DEPTH).unwrap_or_else(|_| path.to_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, OpenError> {
    ibfab_text::read_file(path).map_err(|cause| OpenError::Io { path: path.into(), cause })
}

fn search(folder: &Path, depth: usize) -> Result<PathBuf, OpenError> {
    if let Some(file) =
        NAMES_IN_A_FOLDER.map(|it| folder.join(it)).into_iter().find(|it| it.is_file())
    {
        return Ok(file);
    }
    let entries =
        visible_entries(folder).map_err(|cause| OpenError::Io { path: folder.into(), cause })?;
    for ending in ENDINGS {
        let has_ending =
            |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
        let mut files = entries.iter().filter(has_ending).filter(|it| it.is_file()).cloned();
        match (files.next(), files.next()) {
            (Some(file), None) => return Ok(file),
            (Some(one), Some(other)) => {
                return Err(OpenError::SeveralTopologies { examples: [one, other] });
            }
            _ => {}
        }
    }
    match &entries[..] {
        [only] if depth > 0 && only.is_dir() => search(only, depth - 1),
        _ => Err(OpenError::NoTopology { path: folder.into() }),
    }
}

/// By name, and without what file managers and archivers leave.
fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX" {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
