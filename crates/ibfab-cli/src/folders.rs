//! The folders of the subnet manager. They are OpenSM's, and so are the variables that move them.

use std::env;
use std::path::PathBuf;

/// Holds guid2lid, guid2mkey, the policy, the history and the control sockets.
pub(crate) const CACHE_FOLDER: Folder =
    Folder { variable: "OSM_CACHE_DIR", default: "/var/cache/opensm" };
/// Holds the dumps, and the log of a daemon in the background.
pub(crate) const DUMP_FOLDER: Folder = Folder { variable: "OSM_TMP_DIR", default: "/var/log" };

#[derive(Clone, Copy)]
pub(crate) struct Folder {
    variable: &'static str,
    default: &'static str,
}

impl Folder {
    pub(crate) fn path(self) -> PathBuf {
        self.path_from_environment().unwrap_or(self.default.into())
    }

    pub(crate) fn path_from_environment(self) -> Option<PathBuf> {
        env::var_os(self.variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
    }
}
