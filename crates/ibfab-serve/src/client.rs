//! Starting a program on a served fabric, and changing that fabric.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::StatVfsMountFlags;
use tempfile::NamedTempFile;

use crate::Error;
use crate::handshake::{ATTACH, CONTROL, PLUG, SOCKET_LINK, VERSION, is_own_user};
use crate::protocol::{self, NODE_VARIABLE, SOCKET_VARIABLE, SUCCESS};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// A command that runs `program`, and all that it starts, on a node of the fabric at `socket`.
///
/// `host` is a node's id, description or GUID. With a port, as in `node07[2]`, or as a port's GUID,
/// it hides the node's other ports. `None` is the simulator's default port.
///
/// # Errors
/// If no server of this user's answers, or it has no such node.
pub fn command(
    socket: impl AsRef<Path>,
    host: Option<&str>,
    program: impl AsRef<OsStr>,
) -> Result<Command, Error> {
    let (_, node, folder) = call(socket.as_ref(), ATTACH, host.unwrap_or_default())?;
    let folder = PathBuf::from(OsString::from_vec(folder));
    let mut libraries = install_library(&folder)?.into_os_string();
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        libraries.push(":");
        libraries.push(others);
    }
    let mut command = Command::new(program);
    command.env("LD_PRELOAD", libraries);
    command.env(SOCKET_VARIABLE, folder.join(SOCKET_LINK)).env(NODE_VARIABLE, node.to_string());
    Ok(command)
}

/// Has the simulator at `socket` carry out one [command](ibfab_sim::Simulator::control), and
/// returns what it says.
///
/// # Errors
/// If no server of this user's answers, or it refuses the command.
pub fn control(socket: impl AsRef<Path>, line: &str) -> Result<String, Error> {
    let (.., answer) = call(socket.as_ref(), CONTROL, line)?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

/// Gives the adapter `host` of the fabric at `socket`, with all its ports, to a virtual machine.
///
/// Copy the stream's bytes to and from the guest's `/dev/ibsoft`, which is a kernel module for tests
/// in ibfab's repository. The stream's format changes with that module. Until it is closed, no
/// [`command`] can open one of the adapter's ports.
///
/// # Errors
/// If no server of this user's answers, it has no such adapter, or that is in use.
pub fn adapter(socket: impl AsRef<Path>, host: &str) -> Result<UnixStream, Error> {
    call(socket.as_ref(), PLUG, host).map(|(connection, ..)| connection)
}

fn call(socket: &Path, code: u32, text: &str) -> Result<(UnixStream, u32, Vec<u8>), Error> {
    let unreachable = |cause| Error::Unreachable { socket: socket.to_owned(), cause };
    let connection = connect(socket).map_err(unreachable)?;
    if !is_own_user(&connection) {
        return Err(Error::ForeignServer { socket: socket.to_owned() });
    }
    match protocol::call(&connection, code, VERSION, &[text.as_bytes()]).map_err(unreachable)? {
        (prefix, payload) if prefix.code == SUCCESS => Ok((connection, prefix.subject, payload)),
        (_, reason) => Err(Error::Refused(String::from_utf8_lossy(&reason).into_owned())),
    }
}

/// A script starts the server and its first client together, so a server gets a moment to listen.
fn connect(socket: &Path) -> io::Result<UnixStream> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let may_be_starting = [ErrorKind::NotFound, ErrorKind::ConnectionRefused];
    loop {
        match UnixStream::connect(socket) {
            Err(error) if may_be_starting.contains(&error.kind()) && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// The loader skips a library that it cannot load, and the program would then look for real
/// adapters. So whatever could stop it is checked here.
fn install_library(folder: &Path) -> Result<PathBuf, Error> {
    let unfit = |reason| Err(Error::UnfitFolder { folder: folder.to_owned(), reason });
    if LIBRARY.is_empty() {
        return Err(Error::NoLibrary);
    }
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
        return unfit("its path has a space or a colon");
    }
    if rustix::fs::statvfs(folder).is_ok_and(|it| it.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        return unfit("it is mounted noexec");
    }
    let mut hasher = DefaultHasher::new();
    LIBRARY.hash(&mut hasher);
    let path = folder.join(format!("preload-{:016x}.so", hasher.finish()));
    let write = || -> io::Result<()> {
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(LIBRARY)?;
        file.persist(&path)?;
        Ok(())
    };
    if !path.exists() {
        write().map_err(|cause| Error::io("write", &path, cause))?;
    }
    Ok(path)
}
