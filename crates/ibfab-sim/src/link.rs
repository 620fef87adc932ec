//! Links going down and training.

use ibfab_topo::PortId;
use ibfab_wire::perf::Counter;
use ibfab_wire::smp::{SwitchEvent, Trap};
use ibfab_wire::{LinkRate, LinkSpeed};

use crate::Simulator;
use crate::event::Event;

impl Simulator {
    /// Takes the link at `port` down, and lets it train again if it can.
    pub(crate) fn restart_link(&mut self, port: PortId) {
        if self.devices[port].kind.is_port_0() {
            let port = &mut self.devices[port];
            return port.come_up(port.best_rate);
        }
        self.drop_link(port);
        let trained = Event::Trained { port, epoch: self.devices[port].epoch };
        self.event_queue.schedule(self.now + self.options.training_time, trained);
    }

    pub(crate) fn drop_link(&mut self, port: PortId) {
        self.traffic.note_change(self.now);
        for end in [Some(port), self.devices[port].peer].into_iter().flatten() {
            self.devices[end].epoch += 1;
            if self.devices[end].linked_peer().is_some() {
                self.devices[end].go_down();
                self.devices[end].counters.add_one(Counter::LinkDowned);
                self.note_state_change(end);
            }
        }
    }

    pub(crate) fn finish_training(&mut self, port: PortId, epoch: u32) {
        let peer = self.devices[port].peer.filter(|_| self.devices[port].epoch == epoch);
        if let Some(peer) = peer
            && let Some(rate) = self.negotiate(port, peer)
        {
            self.traffic.note_change(self.now);
            for end in [port, peer] {
                self.devices[end].come_up(rate);
                self.note_state_change(end);
            }
        }
    }

    /// The best width and speed that both ports enable and the cable can carry.
    fn negotiate(&self, port: PortId, peer: PortId) -> Option<LinkRate> {
        let (near, far) = (&self.devices[port], &self.devices[peer]);
        if near.is_disabled() || far.is_disabled() {
            return None;
        }
        let widths = near.info.link_width_enabled() & far.info.link_width_enabled();
        let width = widths.members().rfind(|&width| width <= near.cable_rate.width)?;
        let is_possible = |&speed: &LinkSpeed| {
            speed <= near.cable_rate.speed && self.enables(port, speed) && self.enables(peer, speed)
        };
        let speed = LinkSpeed::ALL.iter().copied().rfind(is_possible)?;
        Some(LinkRate::new(width, speed))
    }

    fn enables(&self, port: PortId, speed: LinkSpeed) -> bool {
        let (capabilities, port) = (self.devices.node_of(port).capabilities, &self.devices[port]);
        match speed {
            LinkSpeed::Fdr10 => port.supports_fdr10() && port.enables_fdr10,
            _ => port.info.enabled_speeds(capabilities).any(|enabled| enabled == speed),
        }
    }

    /// A switch sets PortStateChange and sends trap 128. Adapters say nothing.
    fn note_state_change(&mut self, port: PortId) {
        if let Some(switch) = &mut self.devices.node_of_mut(port).switch {
            switch.info.set_port_state_change(true);
            let details = *SwitchEvent::default().set_lid(self.devices.lid(port));
            self.raise_trap(port, Trap::LinkStateChanged(details));
        }
    }
}
