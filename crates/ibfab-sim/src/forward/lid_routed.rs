//! Forwards unicast packets by the LFTs.

use ibfab_topo::PortId;
use ibfab_wire::smp::PortState;
use ibfab_wire::{PKey, PortNum, Sl, Vl};

use super::{Dropped, Outcome};
use crate::DropReason::{self, LinkDown, LinkNotActive, Loop, NoRoute, NoVirtualLane, WrongPort};
use crate::device::{Devices, PortKind};
use crate::packet::Envelope;

impl Devices {
    /// Follows a unicast packet from the end port `source`.
    pub(crate) fn follow_lid(
        &self,
        source: PortId,
        envelope: &Envelope,
        exits: &mut Vec<PortId>,
    ) -> Outcome {
        self.check_source(source, envelope)?;
        if self[source].owns(envelope.dlid) {
            return self.admit(source, envelope);
        }
        let mut entry = source;
        if self[source].kind == PortKind::Adapter {
            entry = self.cross(source, source, envelope)?;
            exits.push(source);
        }
        for _ in 0..self.node_count() {
            let node = self.node_of(entry);
            let Some(switch) = &node.switch else { return self.accept_unicast(entry, envelope) };
            let exit = switch.unicast_exit(envelope.dlid).and_then(|number| node.port(number));
            let exit = exit.filter(|&exit| exit != entry).ok_or(NoRoute.at(entry))?;
            if self[exit].kind.is_port_0() {
                return self.accept_unicast(entry, envelope);
            }
            entry = self.cross(entry, exit, envelope)?;
            exits.push(exit);
        }
        Err(Loop.at(entry))
    }

    /// Only SMPs leave a port that is not Active, and no packet leaves without a valid P_Key.
    pub(crate) fn check_source(&self, source: PortId, envelope: &Envelope) -> Result<(), Dropped> {
        match (envelope.p_key, self[source].info.state()) {
            (None, _) => Ok(()),
            (Some(p_key), PortState::Active) if p_key.is_valid() => Ok(()),
            (Some(_), PortState::Active) => Err(DropReason::PKey.at(source)),
            (Some(_), PortState::Down) => Err(LinkDown.at(source)),
            (Some(_), _) => Err(LinkNotActive.at(source)),
        }
    }

    /// Crosses the link at `exit`, and returns the port at the far end.
    pub(crate) fn cross(&self, entry: PortId, exit: PortId, envelope: &Envelope) -> Outcome {
        let peer = self[exit].linked_peer().ok_or(LinkDown.at(exit))?;
        let Some(p_key) = envelope.p_key else { return Ok(peer) };
        let (near, far) = (&self[exit], &self[peer]);
        if near.info.state() != PortState::Active || far.info.state() == PortState::Init {
            return Err(LinkNotActive.at(exit));
        }
        if self.vl_through(entry, exit, envelope.sl).get()
            >= near.info.operational_vls().count().unwrap_or(1)
        {
            return Err(NoVirtualLane.at(exit));
        }
        if let Some(datagram) = envelope.datagram
            && Some(datagram.payload_len) > near.info.neighbor_mtu().bytes()
        {
            return Err(DropReason::TooLong.at(exit));
        }
        if near.info.enforces_outbound() && near.p_key_index(p_key).is_none() {
            return Err(DropReason::OutboundPKey.at(exit));
        }
        // A limited member behind the port must not pose as a full one.
        let entitles = |own: &PKey| p_key == *own || p_key == own.limited();
        if far.info.enforces_inbound() && !far.p_keys().iter().any(entitles) {
            return Err(DropReason::InboundPKey.at(peer));
        }
        Ok(peer)
    }

    /// The VL on which a packet leaves by `exit`. An adapter has one table, kept as input 0.
    pub(crate) fn vl_through(&self, entry: PortId, exit: PortId, sl: Sl) -> Vl {
        let input = if entry == exit { PortNum::MANAGEMENT } else { self[entry].number };
        self[exit].vl_of(input, sl)
    }

    fn accept_unicast(&self, entry: PortId, envelope: &Envelope) -> Outcome {
        let port = self.end_port(entry);
        if !self[port].owns(envelope.dlid) {
            return Err(WrongPort.at(port));
        }
        self.admit(entry, envelope)
    }

    /// The end port's own checks of a packet that is addressed to it.
    pub(crate) fn admit(&self, entry: PortId, envelope: &Envelope) -> Outcome {
        let port = self.end_port(entry);
        match envelope.p_key {
            Some(_) if self[port].info.state() == PortState::Init => Err(LinkNotActive.at(port)),
            Some(p_key) if self[port].p_key_index(p_key).is_none() => {
                Err(DropReason::PKey.at(port))
            }
            _ => Ok(entry),
        }
    }
}
