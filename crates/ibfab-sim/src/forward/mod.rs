//! How a packet gets from one node to another.
//!
//! Its whole way is worked out as it leaves, and it arrives one hop time later for each cable.

mod count;
mod datagram;
mod directed;
mod lid_routed;
mod multicast;
mod router;

use ibfab_mad::Instant;
use ibfab_topo::PortId;
use ibfab_wire::Layout;
use ibfab_wire::mad::Class;
use ibfab_wire::smp::Smp;

pub(crate) use self::multicast::Copies;
use crate::event::Event;
use crate::packet::Packet;
use crate::{DropReason, Rule, Simulator};

/// Where a packet was dropped, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dropped {
    pub(crate) port: PortId,
    pub(crate) reason: DropReason,
}

impl DropReason {
    fn at(self, port: PortId) -> Dropped {
        Dropped { port, reason: self }
    }
}

/// The port through which a packet enters its last node, or where it ends before that.
type Outcome = Result<PortId, Dropped>;

impl Simulator {
    /// Sends `packet` from the end port `source` at time `departure`.
    pub(crate) fn transmit(&mut self, source: PortId, mut packet: Packet, departure: Instant) {
        let mut exits = std::mem::take(&mut self.buffers.exits);
        exits.clear();
        let outcome = self.route_packet(source, &mut packet, &mut exits);
        let hops = u32::try_from(exits.len()).unwrap_or(u32::MAX);
        self.devices.count_traffic(&exits);
        self.buffers.exits = exits;
        match outcome {
            // A packet that never leaves its node meets no noise.
            Ok(entry) if hops == 0 => {
                self.event_queue.schedule(departure, Event::Arrival(entry, packet));
            }
            Ok(entry) => self.carry(entry, packet, departure + self.options.hop_time * hops),
            Err(dropped) => {
                if dropped.reason == DropReason::BadDirectedRoute {
                    self.note_violation(dropped.port, Rule::BadDirectedRoute);
                }
                self.devices.count_drop(dropped);
                self.discard(packet, dropped.reason);
            }
        }
    }

    /// Sends a request back as its own response, from the node that it entered through `entry`.
    pub(crate) fn answer(&mut self, entry: PortId, mut packet: Packet, departure: Instant) {
        let port = self.devices.end_port(entry);
        if packet.envelope.caller.is_some() {
            return self.event_queue.schedule(departure, Event::Arrival(port, packet));
        }
        packet.envelope = packet.envelope.reversed();
        if let Some(p_key) = &mut packet.envelope.p_key
            && let Some(index) = self.devices[port].p_key_index(*p_key)
        {
            *p_key = self.devices[port].p_keys()[usize::from(index)];
        }
        self.transmit(port, packet, departure);
    }

    pub(crate) fn discard(&mut self, packet: Packet, reason: DropReason) {
        *self.stats.drops.entry(reason).or_default() += 1;
        self.buffers.recycle(packet.mad);
        if let Some(caller) = packet.envelope.caller {
            self.return_to(caller, None);
        }
    }

    /// Counts the loss of one copy of a packet, at its port too.
    pub(crate) fn note_drop(&mut self, dropped: Dropped) {
        self.devices.count_drop(dropped);
        *self.stats.drops.entry(dropped.reason).or_default() += 1;
    }

    /// Adds each port that the packet leaves by to `exits`.
    fn route_packet(
        &self,
        source: PortId,
        packet: &mut Packet,
        exits: &mut Vec<PortId>,
    ) -> Outcome {
        if self.devices.node_of(source).is_silent {
            return Err(DropReason::Silenced.at(source));
        }
        match Smp::view_mut(&mut packet.mad) {
            Ok(smp) if smp.class() == Class::SubnetDirected => {
                self.devices.follow_directed(source, smp, &mut packet.envelope, exits)
            }
            _ => self.devices.follow_unicast(source, &mut packet.envelope, exits, |_, _, _| ()),
        }
    }

    fn carry(&mut self, entry: PortId, packet: Packet, arrival: Instant) {
        if self.noise.loses(&mut self.random) {
            return self.discard(packet, DropReason::Lost);
        }
        if self.noise.duplicates(&mut self.random) {
            let arrival = arrival + self.noise.extra_delay(&mut self.random);
            self.event_queue.schedule(arrival, Event::Arrival(entry, packet.clone()));
        }
        let arrival = arrival + self.noise.extra_delay(&mut self.random);
        self.event_queue.schedule(arrival, Event::Arrival(entry, packet));
    }
}
