//! Why a store cannot be used, or a name not be found in it.

use std::path::{Path, PathBuf};

use ibfab_text::Quoted;
use ibfab_wire::PortNum;
use rusqlite::ErrorCode;

/// Why a store cannot be opened, read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder has no store.
    #[error("{} has no history: no subnet manager has run with it as its cache folder", .0.display())]
    Missing(PathBuf),
    /// The file is a database of something else. It is left alone.
    #[error("{} is not a history of ibfab", .0.display())]
    Foreign(PathBuf),
    /// A later release wrote the file. It is left alone.
    #[error("{} has version {version} of the format: use the release that wrote it", path.display())]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: i64,
    },
    /// The file is no database, or not a whole one.
    #[error("{} is damaged, or is no history of ibfab", .0.display())]
    Damaged(PathBuf),
    /// The disk is full, the file is locked or may not be used, or the like.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Failed {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
}

impl Error {
    pub(crate) fn of(path: &Path, error: &rusqlite::Error) -> Self {
        let cause = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                return Self::Damaged(path.into());
            }
            Some(ErrorCode::CannotOpen) => "it is missing, or this user may not open it".into(),
            Some(ErrorCode::ReadOnly) => "it has to be written to, and this user may not".into(),
            _ => error.to_string(),
        };
        Self::Failed { path: path.into(), cause }
    }
}

/// Why a name leads to nothing in a history.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// No node has had the name.
    #[error("no node in the history has the description, host name, GUID or LID {}", Quoted(.0))]
    Unknown(String),
    /// Several nodes have it.
    #[error("{count} nodes answer to {}: {}. Give the GUID or whole description of one", Quoted(name), choices.join("; "))]
    #[non_exhaustive]
    Ambiguous {
        /// The name that was given.
        name: String,
        /// How many have it.
        count: usize,
        /// The first few, safe for a terminal.
        choices: Vec<String>,
    },
    /// The node lacks the port, or the port has never had a cable.
    #[error("port {port} of {} has never had a cable, as far as the history knows", Quoted(name))]
    #[non_exhaustive]
    UnknownPort {
        /// The name that was given.
        name: String,
        /// The port.
        port: PortNum,
    },
    /// The history cannot be read.
    #[error(transparent)]
    Store(#[from] Error),
}
