//! A MAD or a datagram on its way.

use ibfab_mad::{Address, GlobalRoute};
use ibfab_topo::PortId;
use ibfab_wire::mad::MadHeader;
use ibfab_wire::{Gid, Layout, Lid, PKey, Sl};

use crate::ClientId;

/// A MAD, a whole RMPP message or a datagram, with what its packet headers would say.
#[derive(Clone, Debug)]
pub(crate) struct Packet {
    /// A datagram's payload. Else at least a MAD header long, and one MAD long if it is an SMP.
    pub(crate) mad: Vec<u8>,
    pub(crate) envelope: Envelope,
}

impl Packet {
    pub(crate) fn header(&self) -> &MadHeader {
        MadHeader::view(&self.mad).expect("a packet is checked when it is sent")
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    pub(crate) slid: Lid,
    pub(crate) dlid: Lid,
    pub(crate) sl: Sl,
    /// SMPs have none: they travel on VL15, outside all partitions.
    pub(crate) p_key: Option<PKey>,
    pub(crate) global: Option<GlobalHeader>,
    /// MADs have none: their class says which queue pairs and Q_Key they use.
    pub(crate) datagram: Option<DatagramHeader>,
    /// The driver that handed the MAD to its own node, and waits to hear what became of it.
    pub(crate) caller: Option<ClientId>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DatagramHeader {
    pub(crate) source_qp: u32,
    pub(crate) destination_qp: u32,
    pub(crate) q_key: u32,
    pub(crate) payload_len: u16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GlobalHeader {
    pub(crate) sgid: Gid,
    /// The sender's view, so its GID is the destination's.
    pub(crate) route: GlobalRoute,
}

impl Envelope {
    pub(crate) fn smp(slid: Lid, dlid: Lid) -> Self {
        Self { slid, dlid, sl: Sl::ZERO, p_key: None, global: None, datagram: None, caller: None }
    }

    /// The envelope of an answer.
    pub(crate) fn reversed(mut self) -> Self {
        std::mem::swap(&mut self.slid, &mut self.dlid);
        if let Some(global) = &mut self.global {
            std::mem::swap(&mut global.sgid, &mut global.route.gid);
        }
        self
    }

    /// The sender, but for the indices that depend on the receiving port's tables.
    pub(crate) fn sender(&self) -> Address {
        let mut address = match self.p_key {
            Some(_) => Address::general(self.slid),
            None => Address::smp(self.slid),
        };
        address.qp = self.datagram.map_or(address.qp, |datagram| datagram.source_qp);
        address.sl = self.sl;
        address.global = self.reversed().global.map(|global| global.route);
        address
    }
}

/// Spare buffers, so that a steady stream of MADs allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    mads: Vec<Vec<u8>>,
    /// For the ports that a packet leaves by.
    pub(crate) exits: Vec<PortId>,
}

impl Buffers {
    const MAX_KEPT: usize = 1024;
    const LARGEST_KEPT: usize = 4096;

    pub(crate) fn copy_of(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut buffer = self.mads.pop().unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(bytes);
        buffer
    }

    pub(crate) fn recycle(&mut self, buffer: Vec<u8>) {
        if self.mads.len() < Self::MAX_KEPT && buffer.capacity() <= Self::LARGEST_KEPT {
            self.mads.push(buffer);
        }
    }
}
