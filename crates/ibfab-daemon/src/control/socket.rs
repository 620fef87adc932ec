//! Creates and connects to a Unix socket that only its owner can use.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

/// The socket is created in a private folder, and moved to `path` once its mode is 0600. There is
/// thus no moment at which another user could connect.
pub(super) fn bind(path: &Path) -> io::Result<UnixListener> {
    match path.symlink_metadata() {
        Ok(found) if !found.file_type().is_socket() => {
            return Err(io::Error::other("another file is there"));
        }
        Ok(_) if !is_stale(path) => return Err(io::Error::other("another process listens there")),
        _ => {}
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let private = path.with_added_extension(std::process::id().to_string());
    DirBuilder::new().mode(0o700).create(&private)?;
    let draft = private.join("s");
    let listener = by_short_path(&draft, |path| UnixListener::bind(path)).and_then(|listener| {
        fs::set_permissions(&draft, Permissions::from_mode(0o600))?;
        fs::rename(&draft, path).map(|()| listener)
    });
    _ = fs::remove_dir_all(&private);
    listener
}

pub(super) fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_path(path, |path| UnixStream::connect(path))
}

/// Whether the process that listened there has died.
pub(super) fn is_stale(path: &Path) -> bool {
    connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

/// A socket's address holds only about 100 bytes, so a longer path is reached through
/// `/proc/self/fd`.
fn by_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if SocketAddr::from_pathname(path).is_err() => {
            let folder = File::open(folder)?;
            act(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_is_private_at_any_depth_and_replaces_only_a_stale_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("deep".repeat(40)).join("socket");
        let listener = bind(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(bind(&path).unwrap_err().to_string().contains("listens"));
        drop(listener);
        bind(&path).unwrap();
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);

        let file = folder.path().join("guid2lid");
        fs::write(&file, "kept").unwrap();
        assert!(bind(&file).is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), "kept");
    }
}
