//! Queue pairs for unreliable datagrams: what they put into a packet, and which packets they take.

use ibfab_mad::Address;
use ibfab_topo::PortId;
use ibfab_wire::mad::{GSI_Q_KEY, MAD_LEN, MadHeader};
use ibfab_wire::packet::{Bth, MAX_PAYLOAD};
use ibfab_wire::{Gid, Layout, Lid};

use super::{Completion, hop_pointer};
use crate::client::INBOX_LIMIT;
use crate::forward::Dropped;
use crate::packet::{DatagramHeader, Envelope, Packet};
use crate::{ClientError, ClientId, DropReason, Simulator};

/// In a work request's Q_Key, it stands for the queue pair's own.
const USE_OWN_Q_KEY: u32 = 1 << 31;

/// A queue pair that is ready to receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueuePair {
    q_key: u32,
    p_key_index: u16,
}

impl QueuePair {
    /// One that takes packets with this Q_Key, in the partition at this index of the port's table.
    /// QP1 is in every partition of the table, and QP0 checks neither key.
    pub fn new(q_key: u32, p_key_index: u16) -> Self {
        Self { q_key, p_key_index }
    }
}

/// What a queue pair has received.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Datagram {
    /// The queue pair's number.
    pub queue_pair: u32,
    /// The sender.
    pub from: Address,
    /// The GID that it was sent to, if it has a global header.
    pub destination: Option<Gid>,
    /// Its bytes. For QP0 and QP1 they are one MAD.
    pub payload: Vec<u8>,
}

impl Simulator {
    /// Starts or changes a driver's queue pair, or with `None` stops it.
    ///
    /// # Errors
    /// If the client is no driver.
    pub fn set_queue_pair(
        &mut self,
        driver: ClientId,
        number: u32,
        queue_pair: Option<QueuePair>,
    ) -> Result<(), ClientError> {
        let (_, driver) = self.clients.driver_mut(driver)?;
        match queue_pair {
            Some(queue_pair) => driver.queue_pairs.insert(number, queue_pair),
            None => driver.queue_pairs.remove(&number),
        };
        Ok(())
    }

    /// Attaches a queue pair to a multicast group, or detaches it. Only the subnet manager can
    /// bring the group's packets to the port.
    ///
    /// # Errors
    /// If the client is no driver.
    pub fn set_attached(
        &mut self,
        driver: ClientId,
        queue_pair: u32,
        (mgid, mlid): (Gid, Lid),
        is_attached: bool,
    ) -> Result<(), ClientError> {
        let (_, driver) = self.clients.driver_mut(driver)?;
        match is_attached {
            true => driver.attachments.insert((mlid, mgid, queue_pair)),
            false => driver.attachments.remove(&(mlid, mgid, queue_pair)),
        };
        Ok(())
    }

    /// Sends one packet from a driver's queue pair. A `q_key` with its top bit set stands for the
    /// queue pair's own, and only QP1 heeds the P_Key index of `to`.
    ///
    /// # Errors
    /// If the queue pair is not started, the payload exceeds every MTU, or QP0 or QP1 is to
    /// send something else than a MAD of its classes.
    pub fn post_send(
        &mut self,
        driver: ClientId,
        queue_pair: u32,
        to: &Address,
        q_key: u32,
        payload: &[u8],
    ) -> Result<(), ClientError> {
        let (port, driver) = self.clients.driver_mut(driver)?;
        let own = *driver.queue_pairs.get(&queue_pair).ok_or(ClientError::NoQueuePair)?;
        let q_key = if q_key & USE_OWN_Q_KEY == 0 { q_key } else { own.q_key };
        let class = MadHeader::view(payload).ok().map(MadHeader::class);
        let class = class.filter(|it| payload.len() == MAD_LEN && it.queue_pair() == queue_pair);
        if payload.len() > MAX_PAYLOAD || (queue_pair <= 1 && class.is_none()) {
            return Err(ClientError::BadLength(payload.len()));
        }

        let mut bytes = self.buffers.copy_of(payload);
        let envelope = match class {
            Some(class) if queue_pair == 0 || (to.qp, q_key) == (1, GSI_Q_KEY) => {
                hop_pointer::undo_first_step(&mut bytes);
                self.envelope(port, class, to)
            }
            _ => {
                let index = if queue_pair == 1 { to.p_key_index } else { own.p_key_index };
                let datagram = Some(DatagramHeader {
                    source_qp: queue_pair,
                    destination_qp: to.qp,
                    q_key,
                    payload_len: payload.len().try_into().unwrap_or(u16::MAX),
                });
                Envelope { datagram, ..self.data_envelope(port, &to.with_p_key_index(index)) }
            }
        };
        let packet = Packet { mad: bytes, envelope };
        match envelope.datagram {
            Some(ud) => self.transmit_datagram(port, packet, ud),
            None => self.transmit(port, packet, self.now),
        }
        Ok(())
    }

    /// Hands a MAD to QP0 or QP1.
    pub(crate) fn deliver_to_driver(&mut self, port: PortId, mut packet: Packet) {
        hop_pointer::undo_last_step(&mut packet.mad);
        let number = packet.header().class().queue_pair();
        match self.queue_pair(port, number) {
            // No adapter puts an RMPP message together.
            Some(_) if packet.mad.len() == MAD_LEN => self.complete_receive(port, number, &packet),
            _ => self.discard(packet, DropReason::NoReceiver),
        }
    }

    /// Hands a datagram to the queue pair that it names, or to each one attached to its group.
    pub(crate) fn deliver_datagram(&mut self, entry: PortId, packet: Packet, ud: DatagramHeader) {
        let port = self.devices.end_port(entry);
        let numbers = self.addressed_queue_pairs(port, &packet.envelope, ud);
        if numbers.is_empty() {
            return self.discard(packet, DropReason::NoReceiver);
        }
        for number in numbers {
            match self.check_keys(port, number, &packet.envelope, ud) {
                Ok(()) => self.complete_receive(port, number, &packet),
                Err(reason) => self.note_drop(Dropped { port, reason }),
            }
        }
        self.buffers.recycle(packet.mad);
    }

    pub(crate) fn addressed_queue_pairs(
        &self,
        port: PortId,
        envelope: &Envelope,
        ud: DatagramHeader,
    ) -> Vec<u32> {
        let Some((_, driver)) = self.clients.driver_on(port) else { return Vec::new() };
        let mlid = envelope.dlid;
        match envelope.global.map(|global| global.route.gid) {
            // Only SMPs enter QP0.
            _ if !mlid.is_multicast() && ud.destination_qp != 0 => vec![ud.destination_qp],
            Some(mgid) if ud.destination_qp == Bth::MULTICAST_QP => {
                let attached = driver.attachments.range((mlid, mgid, 0)..=(mlid, mgid, u32::MAX));
                attached.map(|&(.., number)| number).collect()
            }
            _ => Vec::new(),
        }
    }

    fn queue_pair(&self, port: PortId, number: u32) -> Option<QueuePair> {
        self.clients.driver_on(port)?.1.queue_pairs.get(&number).copied()
    }

    /// The port has already found the P_Key somewhere in its table.
    fn check_keys(
        &self,
        port: PortId,
        number: u32,
        envelope: &Envelope,
        ud: DatagramHeader,
    ) -> Result<(), DropReason> {
        let own = self.queue_pair(port, number).ok_or(DropReason::NoReceiver)?;
        let own_p_key = self.devices[port].p_keys().get(usize::from(own.p_key_index));
        if number != 1 && !own_p_key.zip(envelope.p_key).is_some_and(|(own, it)| own.matches(it)) {
            return Err(DropReason::PKey);
        }
        if own.q_key == ud.q_key { Ok(()) } else { Err(DropReason::QKey) }
    }

    fn complete_receive(&mut self, port: PortId, queue_pair: u32, packet: &Packet) {
        let datagram = Datagram {
            queue_pair,
            from: self.sender(port, &packet.envelope),
            destination: packet.envelope.global.map(|global| global.route.gid),
            payload: packet.mad.clone(),
        };
        let id = self.clients.driver_on(port).map(|(id, _)| id);
        match id.and_then(|id| self.clients.driver_mut(id).ok()) {
            Some((_, driver)) if driver.completions.len() < INBOX_LIMIT => {
                driver.completions.push_back(Completion::Received(datagram));
            }
            _ => self.note_drop(Dropped { port, reason: DropReason::NoReceiver }),
        }
    }
}
