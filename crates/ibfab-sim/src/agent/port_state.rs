//! The order of port states: Down, Init by itself, then Armed and Active by a manager's Set.

use ibfab_topo::PortId;
use ibfab_wire::smp::{PhysicalState, PortInfo, PortState};

use crate::event::Event;
use crate::{Rule, Simulator};

impl Simulator {
    /// Applies the two states in `value` to `info`, the port's PortInfo to be. Returns whether the
    /// link must restart.
    pub(super) fn write_states(
        &self,
        port: PortId,
        info: &mut PortInfo,
        value: &PortInfo,
    ) -> Result<bool, Rule> {
        let retrains = match value.physical_state() {
            PhysicalState::NoChange => false,
            _ if self.devices[port].kind.is_port_0() => {
                return Err(Rule::UnwritablePhysicalState(value.physical_state()));
            }
            PhysicalState::Sleep | PhysicalState::Polling | PhysicalState::Disabled => {
                info.set_physical_state(value.physical_state());
                true
            }
            other => return Err(Rule::UnwritablePhysicalState(other)),
        };
        match (info.state(), value.state()) {
            (_, PortState::NoChange) => return Ok(retrains),
            (_, PortState::Down) => return Ok(true),
            (PortState::Init, PortState::Armed) => self.check_arming(port, info)?,
            (PortState::Armed, PortState::Active) => self.check_activation(port, info)?,
            (from, to @ (PortState::Armed | PortState::Active)) => {
                return Err(Rule::StateOrder { from, to });
            }
            (_, other) => return Err(Rule::UnwritableState(other)),
        }
        info.set_state(value.state());
        Ok(retrains)
    }

    /// Restarts the link once the response has left, and returns the state for that response.
    pub(super) fn order_restart(&mut self, port: PortId) -> PortState {
        self.event_queue.schedule(self.now, Event::Restart(port));
        let port = &self.devices[port];
        let is_back_at_once =
            self.options.training_time.is_zero() && port.rate.is_some() && !port.is_disabled();
        if is_back_at_once { PortState::Init } else { PortState::Down }
    }

    /// The peer may not be configured yet, so only its limits count.
    fn check_arming(&self, port: PortId, info: &PortInfo) -> Result<(), Rule> {
        if self.devices[port].kind.is_end_port() && !info.lid().is_unicast() {
            return Err(Rule::NoLid);
        }
        match self.peer_to_agree_with(port) {
            Some(peer) if info.neighbor_mtu() > peer.mtu_cap() => {
                Err(Rule::MtuMismatch { own: info.neighbor_mtu(), peer: peer.mtu_cap() })
            }
            Some(peer) if info.operational_vls() > peer.vl_cap() => {
                Err(Rule::VlMismatch { own: info.operational_vls(), peer: peer.vl_cap() })
            }
            _ => Ok(()),
        }
    }

    fn check_activation(&self, port: PortId, info: &PortInfo) -> Result<(), Rule> {
        let peer_state = self.devices[port].peer.map(|peer| self.devices[peer].info.state());
        if peer_state == Some(PortState::Init) {
            return Err(Rule::PeerNotArmed { peer: PortState::Init });
        }
        match self.peer_to_agree_with(port) {
            Some(peer) if info.neighbor_mtu() != peer.neighbor_mtu() => {
                Err(Rule::MtuMismatch { own: info.neighbor_mtu(), peer: peer.neighbor_mtu() })
            }
            Some(peer) if info.operational_vls() != peer.operational_vls() => {
                Err(Rule::VlMismatch { own: info.operational_vls(), peer: peer.operational_vls() })
            }
            _ => Ok(()),
        }
    }

    /// A device that ignores settings leaves a manager no way to make its links agree.
    fn peer_to_agree_with(&self, port: PortId) -> Option<&PortInfo> {
        let peer = self.devices[port].peer?;
        let obeys = |end| self.devices.node_of(end).ignored_fields.is_empty();
        (obeys(port) && obeys(peer)).then(|| &self.devices[peer].info)
    }
}
