//! The programs on the fabric's ports, and which of them gets a MAD.

use std::collections::{BTreeMap, VecDeque};

use ibfab_mad::{Address, Listener, PortStatus};
use ibfab_topo::PortId;
use ibfab_wire::Layout;
use ibfab_wire::mad::{Class, MAD_LEN, MadHeader, Method, RmppHeader, Status};
use ibfab_wire::smp::{CapabilityMask, ChangeFlags};

use crate::driver::Driver;
use crate::packet::Packet;
use crate::{ClientId, DropReason, Simulator};

/// How many messages wait for a client before further ones are dropped.
pub(crate) const INBOX_LIMIT: usize = 200_000;

/// Why a client's call was refused. Linux would refuse it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The client is not attached.
    #[error("the client is not attached")]
    Detached,
    /// Another client on the port listens to one of the methods.
    #[error("another program on the port already receives these MADs of class {0}")]
    MethodTaken(Class),
    /// Another client on the port has set IsSM.
    #[error("another subnet manager holds the port")]
    SmTaken,
    /// The bytes are shorter than a header, or longer than a MAD without being an RMPP message.
    #[error("{0} bytes are neither a MAD nor an RMPP message")]
    BadLength(usize),
    /// The port has a driver already.
    #[error("another driver holds the port")]
    DriverTaken,
    /// The client is no driver, or has not started the queue pair.
    #[error("the client has no such queue pair")]
    NoQueuePair,
}

#[derive(Debug)]
struct Client {
    port: PortId,
    /// Whether it stands in for a whole kernel, and so sorts MADs by itself.
    is_raw: bool,
    driver: Option<Box<Driver>>,
    is_sm: bool,
    listeners: Vec<Listener>,
    inbox: VecDeque<(Address, Vec<u8>)>,
    is_announced: bool,
}

impl Client {
    fn listens_to(&self, class: Class, version: u8, methods: u128) -> bool {
        let overlaps = |own: &Listener| {
            (own.class(), own.version()) == (class, version) && own.method_mask() & methods != 0
        };
        self.listeners.iter().any(overlaps)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Clients {
    all: BTreeMap<ClientId, Client>,
    by_port: BTreeMap<PortId, Vec<ClientId>>,
    /// Clients that have had mail since `next_ready` last named them.
    announced: VecDeque<ClientId>,
    last_id: u32,
}

impl Clients {
    fn get_mut(&mut self, id: ClientId) -> Result<&mut Client, ClientError> {
        self.all.get_mut(&id).ok_or(ClientError::Detached)
    }

    fn find(&self, port: PortId, test: impl Fn(ClientId, &Client) -> bool) -> Option<ClientId> {
        self.by_port.get(&port)?.iter().copied().find(|id| test(*id, &self.all[id]))
    }

    pub(crate) fn renumber(&mut self, new_id: impl Fn(PortId) -> PortId) {
        self.all.values_mut().for_each(|client| client.port = new_id(client.port));
        let by_port = std::mem::take(&mut self.by_port).into_iter();
        self.by_port = by_port.map(|(port, clients)| (new_id(port), clients)).collect();
    }

    pub(crate) fn make_driver(&mut self, id: ClientId, driver: Driver) -> Result<(), ClientError> {
        self.get_mut(id).map(|client| client.driver = Some(Box::new(driver)))
    }

    pub(crate) fn driver_mut(
        &mut self,
        id: ClientId,
    ) -> Result<(PortId, &mut Driver), ClientError> {
        let Client { port, driver, .. } = self.get_mut(id)?;
        Ok((*port, driver.as_deref_mut().ok_or(ClientError::NoQueuePair)?))
    }

    pub(crate) fn driver_on(&self, port: PortId) -> Option<(ClientId, &Driver)> {
        self.by_port.get(&port)?.iter().find_map(|id| Some((*id, self.all[id].driver.as_deref()?)))
    }

    pub(crate) fn has_sm(&self, port: PortId) -> bool {
        self.find(port, |_, client| client.is_sm).is_some()
    }

    /// A response goes to the client named in its TID, and a request to its listener.
    fn addressee(&self, port: PortId, header: &MadHeader) -> Option<ClientId> {
        let method = 1u128.checked_shl(header.method().code().into()).unwrap_or(0);
        let wants = |id: ClientId, client: &Client| {
            if header.is_response() {
                !client.is_raw && u64::from(id.0) == header.tid() >> 32
            } else {
                client.listens_to(header.class(), header.class_version(), method)
            }
        };
        let driver = || self.driver_on(port).map(|(id, _)| id);
        self.find(port, wants).or_else(driver).or_else(|| self.find(port, |_, it| it.is_raw))
    }
}

impl Simulator {
    /// Starts a program on `port`, or on port 0 if that is a switch's. A port takes any number.
    ///
    /// As on Linux, the upper half of a request's TID is replaced, which brings the response
    /// back to its sender. Requests reach a client only once it [listens](Self::listen).
    pub fn attach(&mut self, port: PortId) -> ClientId {
        self.add_client(port, false)
    }

    /// Attaches a stand-in for the port's whole kernel.
    ///
    /// It gets every MAD that the node's own agents and the other clients do not take, and its
    /// TIDs are left alone.
    pub fn attach_raw(&mut self, port: PortId) -> ClientId {
        self.add_client(port, true)
    }

    /// Ends a program as if it had been killed. Its port loses IsSM if it had set that.
    pub fn detach(&mut self, client: ClientId) {
        // This fails, and does nothing, unless the client is a driver.
        let _ = self.change_capabilities(
            client,
            CapabilityMask::empty(),
            CapabilityMask::from_bits_retain(u32::MAX),
        );
        if self.set_is_sm(client, false).is_ok()
            && let Some(Client { port, .. }) = self.clients.all.remove(&client)
        {
            self.clients.by_port.entry(port).or_default().retain(|&other| other != client);
            self.clients.announced.retain(|&other| other != client);
        }
    }

    /// Asks for unsolicited MADs. A Get or Set that nobody asked for is answered "unsupported".
    ///
    /// # Errors
    /// If another client on the port listens to one of the methods.
    pub fn listen(&mut self, client: ClientId, listener: Listener) -> Result<(), ClientError> {
        let port = self.clients.get_mut(client)?.port;
        let (class, version) = (listener.class(), listener.version());
        let is_rival = |id, other: &Client| {
            id != client && other.listens_to(class, version, listener.method_mask())
        };
        if self.clients.find(port, is_rival).is_some() {
            return Err(ClientError::MethodTaken(class));
        }
        self.clients.get_mut(client)?.listeners.push(listener);
        Ok(())
    }

    /// Sets or clears IsSM on the client's port, which then sends trap 144.
    ///
    /// # Errors
    /// If another client on the port has set it.
    pub fn set_is_sm(&mut self, client: ClientId, is_sm: bool) -> Result<(), ClientError> {
        let &mut Client { port, is_sm: was_sm, .. } = self.clients.get_mut(client)?;
        if is_sm == was_sm {
            return Ok(());
        }
        if is_sm && self.clients.has_sm(port) {
            return Err(ClientError::SmTaken);
        }
        self.clients.get_mut(client)?.is_sm = is_sm;
        self.show_is_sm(port);
        self.raise_local_changes(port, ChangeFlags::empty());
        Ok(())
    }

    /// Sends one MAD, or one whole RMPP message. Nothing is retried, and no loss is reported.
    ///
    /// # Errors
    /// If `mad` has an impossible length.
    pub fn send(&mut self, client: ClientId, to: &Address, mad: &[u8]) -> Result<(), ClientError> {
        let &mut Client { port, is_raw, .. } = self.clients.get_mut(client)?;
        let bad_length = ClientError::BadLength(mad.len());
        let mut header = *MadHeader::view(mad).map_err(|_| bad_length)?;
        let length = if RmppHeader::of(mad).is_some() { mad.len() } else { MAD_LEN };
        if mad.len() > length {
            return Err(bad_length);
        }
        if !is_raw && !header.is_response() {
            header.set_tid(u64::from(client.0) << 32 | header.tid() & u64::from(u32::MAX));
        }
        let mut mad = self.buffers.copy_of(mad);
        mad.resize(length, 0);
        mad[..MadHeader::LEN].copy_from_slice(header.as_bytes());
        let envelope = self.envelope(port, header.class(), to);
        self.transmit(port, Packet { mad, envelope }, self.now);
        Ok(())
    }

    /// Replaces the contents of `mad` with the client's oldest message, and says who sent it.
    pub fn receive(&mut self, client: ClientId, mad: &mut Vec<u8>) -> Option<Address> {
        let (from, message) = self.clients.all.get_mut(&client)?.inbox.pop_front()?;
        self.buffers.recycle(std::mem::replace(mad, message));
        Some(from)
    }

    /// What the client's operating system knows of its port.
    pub fn status(&self, client: ClientId) -> Option<PortStatus> {
        let port = self.clients.all.get(&client)?.port;
        Some(PortStatus::of(self.devices[port].guid, &self.devices[port].info, self.p_keys(port)))
    }

    /// A client that has a message to [`receive`](Self::receive). Clients take turns.
    pub fn next_ready(&mut self) -> Option<ClientId> {
        loop {
            let id = self.clients.announced.pop_front()?;
            let client = self.clients.all.get_mut(&id)?;
            client.is_announced = !client.inbox.is_empty();
            if client.is_announced {
                self.clients.announced.push_back(id);
                return Some(id);
            }
        }
    }

    /// Hands a packet that came in through `entry` to the program that it is for.
    pub(crate) fn deliver(&mut self, entry: PortId, packet: Packet) {
        if let Some(caller) = packet.envelope.caller {
            return self.return_to(caller, Some(packet.mad));
        }
        let port = self.devices.end_port(entry);
        let Some(id) = self.clients.addressee(port, packet.header()) else {
            return self.refuse_unclaimed(port, packet);
        };
        let from = self.sender(port, &packet.envelope);
        match self.clients.all.get_mut(&id) {
            Some(client) if client.driver.is_some() => self.deliver_to_driver(port, packet),
            Some(client) if client.inbox.len() < INBOX_LIMIT => {
                client.inbox.push_back((from, packet.mad));
                if !std::mem::replace(&mut client.is_announced, true) {
                    self.clients.announced.push_back(id);
                }
            }
            _ => self.discard(packet, DropReason::NoReceiver),
        }
    }

    pub(crate) fn show_is_sm(&mut self, port: PortId) {
        let info = &mut self.devices[port].info;
        let mut mask = info.capability_mask();
        mask.set(CapabilityMask::IS_SM, self.clients.has_sm(port));
        info.set_capability_mask(mask);
    }

    fn add_client(&mut self, port: PortId, is_raw: bool) -> ClientId {
        let port = self.devices.end_port(port);
        self.clients.last_id += 1;
        let id = ClientId(self.clients.last_id);
        let (driver, listeners, inbox) = Default::default();
        let client =
            Client { port, is_raw, driver, is_sm: false, listeners, inbox, is_announced: false };
        self.clients.all.insert(id, client);
        self.clients.by_port.entry(port).or_default().push(id);
        id
    }

    fn refuse_unclaimed(&mut self, port: PortId, mut packet: Packet) {
        if !matches!(packet.header().method(), Method::Get | Method::Set) {
            return self.discard(packet, DropReason::NoReceiver);
        }
        let header = packet.header().response(Status::UNSUPPORTED_ATTRIBUTE);
        packet.mad[..MadHeader::LEN].copy_from_slice(header.as_bytes());
        packet.mad.resize(MAD_LEN, 0);
        self.answer(port, packet, self.now + self.options.service_time);
    }
}
