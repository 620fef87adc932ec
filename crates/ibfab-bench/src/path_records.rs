//! Asks OpenSM for the SLs of its paths, as a client of the ibsim that it runs on.
//!
//! ibsim cannot carry a table of records, so each path takes a query. The layouts are those of
//! its `include/ibsim.h`.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use ibfab_wire::mad::Method;
use ibfab_wire::sa::{PathRecord, Query, SaMessage};
use ibfab_wire::{Lid, Sl};

const MAGIC: u32 = 0xdead_beef;
const CONNECT: u32 = 1;
const CONTROL_BYTES: usize = 80;
const PACKET_BYTES: usize = 288;
const MAD_OFFSET: usize = 32;

/// More queries than this at once could fill the sockets of all three programs.
const WINDOW: usize = 8;
const SOCKET_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct PathRecords {
    socket: UnixDatagram,
    manager: Lid,
}

impl PathRecords {
    /// Joins the ibsim of this name at its first node.
    pub(crate) fn connect(ibsim: &OsStr, manager: Lid) -> io::Result<Self> {
        let address =
            |name: &str| SocketAddr::from_abstract_name(format!("{}:{name}\0", ibsim.display()));
        // Other clients go by their process ids.
        let id = std::process::id();
        let control = UnixDatagram::bind_addr(&address(&format!("ctl{id}"))?)?;
        let socket = UnixDatagram::bind_addr(&address(&format!("in{id}"))?)?;
        for socket in [&control, &socket] {
            socket.set_read_timeout(Some(SOCKET_TIMEOUT))?;
            socket.set_write_timeout(Some(SOCKET_TIMEOUT))?;
        }
        let mut message = [MAGIC, 0, CONNECT, 44, id].map(u32::to_ne_bytes).concat();
        message.resize(CONTROL_BYTES, 0);
        control.send_to_addr(&message, &address("ctl")?)?;
        control.recv(&mut message)?;
        let word = |place: usize| u32::from_ne_bytes(message.as_chunks().0[place]);
        if word(2) != CONNECT {
            return Err(io::Error::other("ibsim refuses another client"));
        }
        socket.connect_addr(&address(&format!("out{}", word(4)))?)?;
        Ok(Self { socket, manager })
    }

    /// The SL of each path from `source` to one of `targets` that OpenSM knows.
    pub(crate) fn sls(&self, source: Lid, targets: &[Lid]) -> io::Result<HashMap<Lid, Sl>> {
        let mut sls = HashMap::new();
        for step in 0..targets.len() + WINDOW {
            if step >= WINDOW {
                sls.extend(self.receive()?);
            }
            if let Some(&target) = targets.get(step) {
                self.ask(source, target)?;
            }
        }
        Ok(sls)
    }

    fn ask(&self, source: Lid, target: Lid) -> io::Result<()> {
        let query = Query::new().with(PathRecord::SLID, source).with(PathRecord::DLID, target);
        let mad = query.request(Method::Get).with_tid(target.get().into());
        let mut packet = [0; PACKET_BYTES];
        packet[..2].copy_from_slice(&self.manager.get().to_be_bytes());
        // From QP 1 to QP 1, with a whole MAD.
        (packet[11], packet[15], packet[30]) = (1, 1, 1);
        packet[MAD_OFFSET..].copy_from_slice(mad.as_bytes());
        retry_if_interrupted(|| self.socket.send(&packet))
    }

    fn receive(&self) -> io::Result<Option<(Lid, Sl)>> {
        let mut packet = [0; PACKET_BYTES];
        retry_if_interrupted(|| self.socket.recv(&mut packet))?;
        if packet[16..20] != [0; 4] {
            return Err(io::Error::other("a path query did not reach OpenSM"));
        }
        let mad = &packet[MAD_OFFSET..];
        let answer = SaMessage::parse(mad).ok().filter(|_| mad[4..6] == [0; 2]);
        let path = answer.and_then(|answer| answer.attribute::<PathRecord>().ok());
        Ok(path.map(|path| (path.dlid(), path.sl())))
    }
}

/// A call on a socket that has a timeout fails when the program is stopped and continued.
fn retry_if_interrupted(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<()> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome.map(drop),
        }
    }
}
