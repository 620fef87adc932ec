//! Forwarding tables as files, in the formats of OpenSM and its tools.
//!
//! [`Dump`] writes them, and [`SavedTables`] reads them.
//!
//! | File | Holds | Read by |
//! |---|---|---|
//! | `opensm-lfts.dump` | unicast tables | `opensm -R file -U`, and us |
//! | `opensm-subnet.lst` | cables and LIDs | `ibdmchk -s` |
//! | `opensm.fdbs` | unicast tables | `ibdmchk -f`, and us |
//! | `opensm.mcfdbs` | multicast tables | `ibdmchk -m` |
//! | `psl` | the SL of each path, with several VLs | `ibdmchk -c`, and us |
//! | `slvl` | SL2VL tables, with several VLs | `ibdmchk -d`, and us |

mod ibdmchk;
mod lines;
mod parse;
mod read;
mod slvl;
mod torus_conf;
mod write;

use std::io;
use std::path::{Path, PathBuf};

#[doc(alias("LFT", "dump_fts", "ibroute"))]
pub use read::SavedTables;
pub use read::read_sl_to_vl_tables;
pub use torus_conf::torus_2qos_conf;
#[doc(alias("LFT", "opensm-lfts.dump"))]
pub use write::Dump;

/// The most bytes in a file of tables: 64 GiB. Those of the whole tree of radix 56 take 15 GiB.
pub const MAX_FILE_BYTES: u64 = 64 << 30;

/// The most entries in all saved tables, up to each one's highest LID. That tree has 187 million.
pub const MAX_ENTRIES: usize = 1 << 30;

const LFTS_FILE: &str = "opensm-lfts.dump";
const PATH_SL_FILE: &str = "psl";
const SL_TO_VL_FILE: &str = "slvl";
const OPENSM_SL_TO_VL_FILE: &str = "opensm-sl2vl.dump";

/// Why tables could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The system refused.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A line makes no sense.
    #[error("{}, line {line}: {problem}", path.display())]
    #[non_exhaustive]
    Syntax {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// No line starts a table.
    #[error(
        "{}: no forwarding table found; expected an opensm-lfts.dump, an .fdbs file, or the output \
         of dump_fts or ibroute, where each table starts with \"Unicast lids\"",
        path.display()
    )]
    #[non_exhaustive]
    NoTables {
        /// The file or folder.
        path: PathBuf,
    },
}

impl FileError {
    fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { path: path.to_owned(), cause }
    }
}
