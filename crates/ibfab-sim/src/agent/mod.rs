//! The agents in each node, which answer MADs without any program's help: the subnet management
//! agent (SMA), the performance management agent (PMA) and the congestion control agent.

mod congestion;
mod m_key;
mod node;
mod performance;
mod port_info;
mod port_state;
mod port_tables;
mod switch;
mod trap;
mod user;

use ibfab_topo::PortId;
use ibfab_wire::mad::{Class, MadHeader, Method, Status};
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::{
    ExtendedPortInfo, GuidInfo, LedInfo, LinearForwardingTable, MulticastForwardingTable,
    NodeDescription, NodeInfo, PKeyTable, PortInfo, PortInfoExtended, SlToVlTable, SmInfo, Smp,
    SmpAttribute, SwitchInfo, VlArbitrationTable,
};
use ibfab_wire::{Attribute, Layout};

pub(crate) use self::m_key::Leases;
pub(crate) use self::trap::Traps;
use crate::packet::Packet;
use crate::{DropReason, Rule, Simulator};

/// A Get or Set of attribute `A`.
struct Request<A> {
    /// The port through which it came.
    entry: PortId,
    modifier: u32,
    /// The value to write, if it is a Set.
    value: Option<A>,
}

/// Why a request gets an error status.
enum Refusal {
    /// The node lacks the attribute, or cannot set it.
    Unsupported,
    BadVersion,
    /// The modifier names a port or block that the node lacks.
    BadModifier,
    Broke(PortId, Rule),
}

impl Simulator {
    /// Takes a packet that has entered its last node through `entry`.
    pub(crate) fn arrive(&mut self, entry: PortId, mut packet: Packet) {
        let node = self.devices.node_of(entry);
        if node.is_silent {
            self.discard(packet, DropReason::Silenced);
        } else if node.loss > 0.0 && self.random.f64() < node.loss {
            self.discard(packet, DropReason::Lost);
        } else if let Some(datagram) = packet.envelope.datagram {
            self.deliver_datagram(entry, packet, datagram);
        } else if is_for_sma(packet.header()) {
            self.serve_smp(entry, packet);
        } else if self.ask_user_agent(entry, &mut packet) {
            self.answer(entry, packet, self.now + self.options.service_time);
        } else if is_for_gmp_agent(packet.header()) {
            self.serve_gmp(entry, packet);
        } else {
            self.deliver(entry, packet);
        }
    }

    /// An SMP takes effect as it joins the SMA's queue, and is answered when its turn is over.
    fn serve_smp(&mut self, entry: PortId, mut packet: Packet) {
        let node = self.devices.node_of_mut(entry);
        let backlog = node.busy_until - self.now;
        if backlog > self.options.service_time.saturating_mul(self.options.waiting_smps) {
            self.devices[entry].counters.add_one(Counter::Vl15Dropped);
            return self.discard(packet, DropReason::BufferFull);
        }
        let done = self.now + backlog + self.options.service_time;
        node.busy_until = done;

        let smp: &mut Smp = as_mad(&mut packet.mad);
        if !self.check_m_key(entry, smp, packet.envelope.slid) {
            return self.discard(packet, DropReason::MKey);
        }
        if smp.method() == Method::TrapRepress {
            self.traps.repress(self.devices.end_port(entry), smp.tid());
            return self.buffers.recycle(packet.mad);
        }
        if !self.ask_user_agent(entry, &mut packet) {
            let smp: &mut Smp = as_mad(&mut packet.mad);
            let status = self.serve_sma(entry, smp);
            smp.set_header(smp.header().response(status));
        }
        self.answer(entry, packet, done + self.devices.node_of(entry).delay);
    }

    /// These packets have flow control, so the agent is never overrun.
    fn serve_gmp(&mut self, entry: PortId, mut packet: Packet) {
        let header = *packet.header();
        let result = match header.class() {
            _ if !has_known_versions(&header) => Err(Status::BAD_VERSION),
            Class::Performance => self.serve_pma(entry, as_mad(&mut packet.mad)),
            _ => self.serve_congestion(entry, as_mad(&mut packet.mad)),
        };
        let header = header.response(result.err().unwrap_or(Status::OK));
        packet.mad[..MadHeader::LEN].copy_from_slice(header.as_bytes());
        self.answer(entry, packet, self.now + self.options.service_time);
    }

    /// Carries out a Get or Set, and leaves the attribute's new value in `smp`.
    fn serve_sma(&mut self, entry: PortId, smp: &mut Smp) -> Status {
        let is_set = smp.method() == Method::Set;
        if is_set {
            self.traffic.note_change(self.now);
        }
        let counts = if is_set { &mut self.stats.sets } else { &mut self.stats.gets };
        *counts.entry(smp.attribute_id()).or_default() += 1;

        let Err(refusal) = self.dispatch(entry, smp) else { return Status::OK };
        self.stats.refused_sets += u64::from(is_set);
        match refusal {
            Refusal::Unsupported => return Status::UNSUPPORTED_ATTRIBUTE,
            Refusal::BadVersion => return Status::BAD_VERSION,
            Refusal::Broke(port, rule) => self.note_violation(port, rule),
            Refusal::BadModifier if is_set => {
                let (attribute, modifier) = (smp.attribute_id(), smp.modifier());
                self.note_violation(entry, Rule::BadModifier { attribute, modifier });
            }
            Refusal::BadModifier => {}
        }
        Status::INVALID_FIELD
    }

    fn dispatch(&mut self, entry: PortId, smp: &mut Smp) -> Result<(), Refusal> {
        if !has_known_versions(smp) {
            return Err(Refusal::BadVersion);
        }
        match smp.attribute_id() {
            NodeInfo::ID => self.run(entry, smp, Self::serve_node_info),
            NodeDescription::ID => self.run(entry, smp, Self::serve_description),
            LedInfo::ID => self.run(entry, smp, Self::serve_led),
            PortInfo::ID => {
                let hides_key = self.hides_m_key(entry, smp);
                self.run(entry, smp, |this, request| this.serve_port_info(request, hides_key))
            }
            PortInfoExtended::ID => self.run(entry, smp, Self::serve_error_correction),
            ExtendedPortInfo::ID => self.run(entry, smp, Self::serve_vendor_speeds),
            GuidInfo::ID => self.run(entry, smp, Self::serve_guids),
            PKeyTable::ID => self.run(entry, smp, Self::serve_p_keys),
            SlToVlTable::ID => self.run(entry, smp, Self::serve_sl2vl),
            VlArbitrationTable::ID => self.run(entry, smp, Self::serve_vlarb),
            SwitchInfo::ID => self.run(entry, smp, Self::serve_switch_info),
            LinearForwardingTable::ID => self.run(entry, smp, Self::serve_lft_block),
            MulticastForwardingTable::ID => self.run(entry, smp, Self::serve_mft_block),
            _ => Err(Refusal::Unsupported),
        }
    }

    fn run<A: SmpAttribute>(
        &mut self,
        entry: PortId,
        smp: &mut Smp,
        serve: impl FnOnce(&mut Self, Request<A>) -> Result<A, Refusal>,
    ) -> Result<(), Refusal> {
        let value = (smp.method() == Method::Set).then(|| smp.data_as());
        let attribute = serve(self, Request { entry, modifier: smp.modifier(), value })?;
        smp.set_attribute(&attribute);
        Ok(())
    }
}

fn as_mad<M: Layout>(bytes: &mut [u8]) -> &mut M {
    M::view_mut(bytes).expect("a MAD of a class without RMPP is padded when it is sent")
}

fn has_known_versions(header: &MadHeader) -> bool {
    header.base_version() == MadHeader::BASE_VERSION
        && header.class_version() == header.class().version()
}

pub(crate) fn is_for_gmp_agent(header: &MadHeader) -> bool {
    matches!(header.class(), Class::Performance | Class::CongestionControl)
        && matches!(header.method(), Method::Get | Method::Set)
}

/// SMInfo, traps and responses are for a subnet manager. So is the TrapRepress for a trap that a
/// program sent, whose TID has an upper half.
pub(crate) fn is_for_sma(header: &MadHeader) -> bool {
    header.class().is_subnet_management()
        && match header.method() {
            Method::Get | Method::Set => !header.carries::<SmInfo>(),
            Method::TrapRepress => header.tid() >> 32 == 0,
            _ => false,
        }
}
