//! The event loop: one thread for all clients, on the real clock.

mod calls;
mod connection;
mod outbox;
mod socket;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, thread};

use ibfab_mad::Instant;
use ibfab_sim::Simulator;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::process::{self, Resource, Rlimit};
use tempfile::TempDir;

use self::calls::Call;
use self::connection::{Connection, Role};
use self::outbox::Outbox;
use self::socket::Socket;
use crate::Error;
use crate::guest_adapter::{self, Adapter, Frame};
use crate::handshake::{PLUG, SOCKET_LINK, is_own_user};
use crate::kernel::Kernel;
use crate::protocol::{self, SUCCESS};
use crate::sysfs::NodeView;

/// The event data of the listening socket. Connections count from 1.
const LISTENER: u32 = 0;
/// How soon a request to stop is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// Serves a simulated fabric on a Unix socket, to this user's programs only.
///
/// It keeps the nodes' sysfs trees in a temporary folder. Folder and socket go when it is dropped.
#[derive(Debug)]
pub struct Server {
    kernel: Kernel,
    nodes: Vec<NodeView>,
    socket: Socket,
    folder: TempDir,
    poller: OwnedFd,
    connections: BTreeMap<u32, Connection>,
    /// Of the open files that have one.
    outboxes: BTreeMap<u32, Outbox>,
    /// By their connections.
    adapters: BTreeMap<u32, Adapter>,
    last_connection: u32,
    /// Calls wait for one turn, so that what the caller wrote or closed earlier is seen first.
    new_calls: Vec<Call>,
    /// Calls that arrived in an earlier turn.
    ripe_calls: Vec<Call>,
    unflushed: BTreeSet<u32>,
    /// The moment at which the simulator's clock showed `first_tick`.
    epoch: std::time::Instant,
    first_tick: Instant,
}

impl Server {
    /// Listens at `socket`, replacing one that a dead server left there.
    ///
    /// Each open file of a client takes a descriptor, so this raises the process's limit on them.
    ///
    /// # Errors
    /// If the path is in use, or the socket or the temporary folder cannot be made.
    pub fn bind(socket: impl AsRef<Path>, simulator: Simulator) -> Result<Self, Error> {
        let maximum = process::getrlimit(Resource::Nofile).maximum;
        // With the old limit, fewer clients fit and nothing else changes.
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

        let socket = Socket::bind(socket.as_ref())?;
        let folder = private_folder(&socket.path)
            .map_err(|cause| Error::io("make a folder in", std::env::temp_dir(), cause))?;
        let poller = poller(&socket).map_err(|cause| Error::io("watch", &socket.path, cause))?;
        Ok(Self {
            epoch: std::time::Instant::now(),
            first_tick: simulator.now(),
            kernel: Kernel::new(simulator),
            nodes: Vec::new(),
            outboxes: BTreeMap::new(),
            adapters: BTreeMap::new(),
            socket,
            folder,
            poller,
            connections: BTreeMap::new(),
            last_connection: LISTENER,
            new_calls: Vec::new(),
            ripe_calls: Vec::new(),
            unflushed: BTreeSet::new(),
        })
    }

    /// The simulator, for a look at the fabric before or after [`run`](Self::run).
    pub fn simulator(&mut self) -> &mut Simulator {
        self.kernel.simulator()
    }

    /// Serves until `stop` is set. No client can make it fail or wait.
    ///
    /// # Errors
    /// If the operating system will not watch the sockets.
    pub fn run(&mut self, stop: &AtomicBool) -> Result<(), Error> {
        let mut events = Vec::new();
        while !stop.load(Ordering::Relaxed) {
            self.turn(&mut events).map_err(|cause| Error::io("serve", &self.socket.path, cause))?;
        }
        Ok(())
    }

    fn now(&self) -> Instant {
        self.first_tick + self.epoch.elapsed()
    }

    fn turn(&mut self, events: &mut Vec<epoll::Event>) -> io::Result<()> {
        if !self.wait(events)? {
            return Ok(());
        }
        self.ripe_calls.append(&mut self.new_calls);
        let now = self.now();
        for event in events.drain(..) {
            match event.data.u64().try_into() {
                Ok(LISTENER) | Err(_) => self.accept(),
                Ok(id) => self.receive(now, id)?,
            }
        }
        self.answer_calls(now);
        self.kernel.advance(now);
        self.flush()
    }

    /// False if a signal came first.
    fn wait(&mut self, events: &mut Vec<epoll::Event>) -> io::Result<bool> {
        let until_timer = self.kernel.next_timeout().map(|due| due - self.now());
        let timeout = match until_timer {
            _ if !self.new_calls.is_empty() => Duration::ZERO,
            Some(time) => time.min(LONGEST_SLEEP),
            None => LONGEST_SLEEP,
        };
        events.reserve(self.connections.len() + 1);
        match epoll::wait(&self.poller, spare_capacity(events), timeout.try_into().ok().as_ref()) {
            Ok(_) => Ok(true),
            Err(Errno::INTR) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn accept(&mut self) {
        match self.socket.listener.accept() {
            Ok((stream, _)) if is_own_user(&stream) => {
                let mut id = self.last_connection.wrapping_add(1);
                while id == LISTENER || self.connections.contains_key(&id) {
                    id = id.wrapping_add(1);
                }
                self.last_connection = id;
                self.connections
                    .extend(Connection::new(stream, &self.poller, id).map(|new| (id, new)));
            }
            // Out of descriptors. The caller stays in the backlog until a client leaves.
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }

    fn receive(&mut self, now: Instant, id: u32) -> io::Result<()> {
        let Some(connection) = self.connections.get_mut(&id) else { return Ok(()) };
        let is_open = connection.receive(|role, prefix, payload| match role {
            Role::Calling => {
                *role = Role::Called;
                self.new_calls.push(Call { connection: id, prefix, payload: payload.to_vec() });
            }
            // The writer has not waited for an errno, so a write that fails is a lost packet.
            Role::File if prefix.code == protocol::WRITE => {
                let _ = self.kernel.write(now, id, payload);
            }
            Role::File if prefix.code == protocol::COLLECT => {
                let write = |message: &[u8]| _ = self.kernel.write(now, id, message);
                let _ = self.outboxes.get_mut(&id).map(|outbox| outbox.empty(write));
            }
            Role::Adapter => {
                if let Some(adapter) = self.adapters.get_mut(&id) {
                    self.kernel.advance(now);
                    adapter.take(self.kernel.simulator(), prefix, payload);
                }
            }
            Role::File | Role::Called => {}
        });
        self.unflushed.insert(id);
        if !is_open && let Some(connection) = self.connections.remove(&id) {
            if connection.role == Role::File {
                self.kernel.close(id);
                self.outboxes.remove(&id);
            }
            if let Some(adapter) = self.adapters.remove(&id) {
                adapter.unplug(self.kernel.simulator());
            }
            connection.close(&self.poller)?;
        }
        Ok(())
    }

    fn answer_calls(&mut self, now: Instant) {
        for call in mem::take(&mut self.ripe_calls) {
            if !self.connections.contains_key(&call.connection) {
                continue;
            }
            let Some(reply) = self.answer(now, &call) else {
                self.ripe_calls.push(call);
                continue;
            };
            let Some(connection) = self.connections.get_mut(&call.connection) else { continue };
            let code = reply.errno.map_or(SUCCESS, |errno| errno.raw_os_error().cast_unsigned());
            match (call.prefix.code, code) {
                (protocol::OPEN, SUCCESS) => connection.role = Role::File,
                (PLUG, SUCCESS) => connection.role = Role::Adapter,
                _ => {}
            }
            connection.queue(code, reply.subject, &reply.payload);
            self.unflushed.insert(call.connection);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        for (id, message) in self.kernel.take_readable() {
            if let Some(connection) = self.connections.get_mut(&id) {
                connection.queue_packet(SUCCESS, id, &message);
                self.unflushed.insert(id);
            }
        }
        for (id, adapter) in &mut self.adapters {
            let Some(connection) = self.connections.get_mut(id) else { continue };
            for Frame { code, port, payload } in adapter.news(self.kernel.simulator()) {
                match code {
                    guest_adapter::RECEIVE => connection.queue_packet(code, port, &payload),
                    _ => connection.queue(code, port, &payload),
                }
                self.unflushed.insert(*id);
            }
        }
        while let Some(id) = self.unflushed.pop_first() {
            if let Some(connection) = self.connections.get_mut(&id) {
                connection.flush(&self.poller, id)?;
            }
        }
        Ok(())
    }
}

fn private_folder(socket: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let folder = builder.prefix("ibfab-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    symlink(socket, folder.path().join(SOCKET_LINK))?;
    Ok(folder)
}

fn poller(socket: &Socket) -> io::Result<OwnedFd> {
    let poller = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    epoll::add(&poller, &socket.listener, EventData::new_u64(LISTENER.into()), EventFlags::IN)?;
    Ok(poller)
}
