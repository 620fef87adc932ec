//! The listening socket, which only its owner may use.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{self, Path, PathBuf};

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::Error;

const BACKLOG: i32 = 4096;

/// Removes its file when dropped.
#[derive(Debug)]
pub(super) struct Socket {
    pub(super) listener: UnixListener,
    /// Absolute.
    pub(super) path: PathBuf,
    inode: u64,
}

impl Socket {
    pub(super) fn bind(path: &Path) -> Result<Self, Error> {
        if let Ok(existing) = path.symlink_metadata() {
            let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
            let is_left_over = existing.file_type().is_socket()
                && UnixStream::connect(path).is_err_and(is_refused);
            if !is_left_over {
                return Err(Error::InUse { socket: path.to_owned() });
            }
            fs::remove_file(path).map_err(|cause| Error::io("remove", path, cause))?;
        }
        Self::listen(path).map_err(|cause| Error::io("listen at", path, cause))
    }

    /// Nobody can connect before `listen`, and by then the file's mode is set.
    fn listen(path: &Path) -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        let inode = path.metadata()?.ino();
        let socket = Self { listener: socket.into(), path: path::absolute(path)?, inode };
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        net::listen(&socket.listener, BACKLOG)?;
        Ok(socket)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A later server may have taken the path. If removal fails, the next one removes the file.
        if self.path.symlink_metadata().is_ok_and(|file| file.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
