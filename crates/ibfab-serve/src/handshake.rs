//! What the server and this crate's client agree on, beyond the [`protocol`](crate::protocol) that
//! the preload library shares: the calls that begin a connection, and who may make them.

use std::os::unix::net::UnixStream;

use rustix::net;

/// The protocol's version. It is the subject of [`ATTACH`], [`CONTROL`] and [`PLUG`].
pub(crate) const VERSION: u32 = 2;
/// Payload: a host's name, or nothing. Reply: the server's folder, with a node as the subject.
pub(crate) const ATTACH: u32 = 1;
/// Payload: a command for the simulator. Reply: its answer.
pub(crate) const CONTROL: u32 = 2;
/// Payload: a host's name. After the reply, the connection carries its adapter's frames.
pub(crate) const PLUG: u32 = 9;

/// The name of a link to the socket, in the server's folder. The link works from any working
/// folder, and is removed with the server, so a program never connects to a later simulation.
pub(crate) const SOCKET_LINK: &str = "socket";

/// Whether the other end runs as the same user.
pub(crate) fn is_own_user(connection: &UnixStream) -> bool {
    net::sockopt::socket_peercred(connection)
        .is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}
