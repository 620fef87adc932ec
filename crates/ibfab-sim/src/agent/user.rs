//! Agents that a user has put into nodes.

use ibfab_mad::Agent;
use ibfab_topo::{NodeId, PortId};

use crate::Simulator;
use crate::packet::Packet;

impl Simulator {
    /// Puts an agent into a node's firmware, where it stays through a reboot.
    ///
    /// It answers for its attributes, in any class, in place of the node's own agents and of the
    /// programs on its ports. An SMP reaches it as any other does: through the node's queue, and
    /// only with the right M_Key.
    pub fn add_agent(&mut self, node: NodeId, agent: Agent) {
        self.devices[node].user_agent.add(agent);
    }

    /// Turns `packet` into its answer, if the node's user agent has the attribute.
    pub(super) fn ask_user_agent(&mut self, entry: PortId, packet: &mut Packet) -> bool {
        if self.devices.node_of(entry).user_agent.is_empty() {
            return false;
        }
        let from = self.sender(self.devices.end_port(entry), &packet.envelope);
        let agent = self.devices.node_of_mut(entry).user_agent.get();
        let answer = agent.and_then(|agent| agent.answer(from, &packet.mad));
        answer.map(|answer| packet.mad = answer.into()).is_some()
    }
}
