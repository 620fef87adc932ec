//! Carries out the calls of clients, and makes their replies.

use std::os::unix::ffi::OsStrExt;

use ibfab_mad::Instant;
use ibfab_sim::Simulator;
use ibfab_topo::{FindError, Port, PortId};
use rustix::io::Errno;

use super::Server;
use super::connection::Role;
use super::outbox::Outbox;
use crate::guest_adapter::Adapter;
use crate::handshake::{ATTACH, CONTROL, PLUG, VERSION};
use crate::protocol::{self, FileState, Prefix};
use crate::sysfs::NodeView;

#[derive(Debug)]
pub(super) struct Call {
    pub(super) connection: u32,
    pub(super) prefix: Prefix,
    pub(super) payload: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Reply {
    pub(super) errno: Option<Errno>,
    pub(super) subject: u32,
    pub(super) payload: Vec<u8>,
}

impl Reply {
    fn of(outcome: Result<(), Errno>) -> Self {
        Self { errno: outcome.err(), ..Self::default() }
    }

    fn with(payload: impl Into<Vec<u8>>) -> Self {
        Self { payload: payload.into(), ..Self::default() }
    }

    fn refusal(reason: impl ToString) -> Self {
        Self { errno: Some(Errno::INVAL), ..Self::with(reason.to_string()) }
    }
}

impl Server {
    /// `None` if the caller waits for a file that another holds.
    pub(super) fn answer(&mut self, now: Instant, call: &Call) -> Option<Reply> {
        let Prefix { code, subject, .. } = call.prefix;
        let text = || String::from_utf8_lossy(&call.payload);
        Some(match (code, call.payload.split_first()) {
            (ATTACH | CONTROL | PLUG, _) if subject != VERSION => {
                Reply::refusal("the simulator was started by another version of ibfab")
            }
            (ATTACH, _) => self.attach(&text()).unwrap_or_else(Reply::refusal),
            (PLUG, _) => self.plug(call.connection, &text()).unwrap_or_else(Reply::refusal),
            (CONTROL, _) => {
                self.kernel.simulator().control(&text()).map_or_else(Reply::refusal, Reply::with)
            }
            (protocol::LOOK_UP, _) => {
                self.look_up(subject).unwrap_or_else(|| Reply::of(Err(Errno::IO)))
            }
            (protocol::OPEN, Some((&can_wait, name))) => {
                match self.open(call.connection, subject, name) {
                    Err(Errno::AGAIN) if can_wait != 0 => return None,
                    outcome => Reply { subject: call.connection, ..Reply::of(outcome) },
                }
            }
            (protocol::IOCTL, Some((&number, argument))) => self.ioctl(subject, number, argument),
            (protocol::WRITE, _) => Reply::of(self.kernel.write(now, subject, &call.payload)),
            (protocol::OUTBOX, _) => {
                self.make_outbox(subject).unwrap_or_else(|| Reply::of(Err(Errno::IO)))
            }
            _ => Reply::of(Err(Errno::INVAL)),
        })
    }

    fn attach(&mut self, host: &str) -> Result<Reply, FindError> {
        let ports = ports_of(self.kernel.simulator(), host)?;
        let known = self.nodes.iter().position(|node| node.ports() == ports);
        let index = known.unwrap_or(self.nodes.len());
        if known.is_none() {
            self.nodes.push(NodeView::new(self.folder.path().join(format!("node{index}")), ports));
        }
        let subject = index.try_into().unwrap_or(u32::MAX);
        Ok(Reply { subject, ..Reply::with(self.folder.path().as_os_str().as_bytes()) })
    }

    fn plug(&mut self, connection: u32, host: &str) -> Result<Reply, String> {
        let simulator = self.kernel.simulator();
        let node = simulator.blueprint().find_port(host).map_err(|it| it.to_string())?.node();
        let (id, name, ports) =
            (node.id(), node.to_string(), Vec::from_iter(node.ports().map(Port::id)));
        if ports.into_iter().any(|port| self.kernel.is_in_use(port)) {
            return Err(format!("a program has a port of {name} open"));
        }
        self.adapters.insert(connection, Adapter::plug(self.kernel.simulator(), id)?);
        Ok(Reply::default())
    }

    fn look_up(&mut self, node: u32) -> Option<Reply> {
        let root = self.nodes.get_mut(node as usize)?.refresh(self.kernel.simulator()).ok()?;
        Some(Reply::with(root.as_os_str().as_bytes()))
    }

    fn open(&mut self, connection: u32, node: u32, name: &[u8]) -> Result<(), Errno> {
        let (kind, index) = name.split_at_checked(4).ok_or(Errno::NOENT)?;
        let port = || {
            let index: usize = str::from_utf8(index).ok()?.parse().ok()?;
            self.nodes.get(node as usize)?.ports().get(index).copied()
        };
        match (kind, port()) {
            (_, Some(port)) if self.adapters.values().any(|it| it.has_port(port)) => {
                return Err(Errno::BUSY);
            }
            (b"umad", Some(port)) => self.kernel.open_umad(connection, port),
            (b"issm", Some(port)) => self.kernel.open_issm(connection, port)?,
            _ => return Err(Errno::NOENT),
        }
        Ok(())
    }

    fn make_outbox(&mut self, file: u32) -> Option<Reply> {
        let is_open = self.connections.get(&file)?.role == Role::File;
        if !is_open || self.outboxes.contains_key(&file) {
            return None;
        }
        let path = self.folder.path().join(format!("outbox{file}"));
        self.outboxes.insert(file, Outbox::create(&path).ok()?);
        Some(Reply::with(path.as_os_str().as_bytes()))
    }

    fn ioctl(&mut self, file: u32, number: u8, given: &[u8]) -> Reply {
        let mut argument = given.to_vec();
        let outcome = self.kernel.ioctl(file, number, &mut argument);
        let FileState { header_size, agents, rmpp_agents, first_hop } =
            self.kernel.file_state(file);
        let mut payload =
            [header_size, agents, rmpp_agents, first_hop].map(u32::to_ne_bytes).concat();
        if argument != given {
            payload.extend(argument);
        }
        Reply { payload, ..Reply::of(outcome) }
    }
}

/// The end ports that a program on `host` sees: the one that is named, or all of the node's.
fn ports_of(simulator: &Simulator, host: &str) -> Result<Vec<PortId>, FindError> {
    let id = if host.is_empty() { simulator.default_port() } else { simulator.find_port(host) }?;
    let port = simulator.blueprint().port(id).end_port();
    let node = port.node();
    let names_the_port = simulator.find_node(host).is_err()
        || host.parse().is_ok_and(|guid| port.guid() == guid && node.guid() != guid);
    let is_alone = names_the_port || node.is_switch();
    Ok(if is_alone { vec![port.id()] } else { node.ports().map(Port::id).collect() })
}
