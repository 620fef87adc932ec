//! Tells whether two paths, or a path and a stream, are the same file.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The identity of a file, which is the same for every path that leads to it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FileId {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

impl FileId {
    /// `None` for folders, devices and pipes, which lose nothing by being named twice.
    fn existing(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self::Existing { device: metadata.dev(), inode: metadata.ino() })
    }

    pub(crate) fn of(path: &Path) -> Option<Self> {
        if let Ok(metadata) = fs::metadata(path) {
            return Self::existing(&metadata);
        }
        let path = std::path::absolute(path).ok()?;
        Some(Self::New(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    }

    pub(crate) fn of_stream(stream: impl AsFd) -> Option<Self> {
        Self::existing(&File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }
}

/// Whether `path` leads to the file that standard output was sent to.
pub(crate) fn is_redirected_stdout(path: &Path) -> bool {
    FileId::of_stream(io::stdout()).is_some_and(|stdout| FileId::of(path) == Some(stdout))
}
