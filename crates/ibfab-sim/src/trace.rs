//! Where a data packet would go.

use ibfab_mad::Address;
use ibfab_topo::PortId;
use ibfab_wire::{Lid, Vl};

use crate::forward::{Copies, Dropped};
use crate::packet::Envelope;
use crate::{DropReason, Simulator};

/// One crossing of a cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hop {
    /// The port that the packet leaves by.
    pub from: PortId,
    /// The port at the cable's far end.
    pub to: PortId,
    /// The VL that the packet takes.
    pub vl: Vl,
    /// Its source LID, which a router changes.
    pub slid: Lid,
    /// Its destination LID, which a router changes.
    pub dlid: Lid,
    /// Its hop limit, if it has a global header. A router lowers it.
    pub hop_limit: Option<u8>,
}

/// What became of a data packet and its copies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    hops: Vec<Hop>,
    receivers: Vec<PortId>,
    drops: Vec<(PortId, DropReason)>,
}

impl Trace {
    /// The cables that it crossed, nearest to the source first.
    pub fn hops(&self) -> &[Hop] {
        &self.hops
    }

    /// The end ports that took it, by id. A port that took two copies is listed twice.
    pub fn receivers(&self) -> &[PortId] {
        &self.receivers
    }

    /// Where it or a copy was dropped, and why.
    pub fn drops(&self) -> &[(PortId, DropReason)] {
        &self.drops
    }

    /// Whether it reached `port` exactly once, and no other.
    pub fn reaches_only(&self, port: PortId) -> bool {
        self.receivers == [port]
    }
}

impl Simulator {
    /// Follows a data packet from `source` to a unicast or multicast LID, and changes nothing.
    ///
    /// The packet obeys the forwarding tables, port states, SL2VL tables and P_Keys as they are
    /// now. If it has a global header and its LID is a router's, it goes on into the next subnet.
    pub fn trace(&self, source: PortId, to: &Address) -> Trace {
        let source = self.devices.end_port(source);
        let envelope = self.data_envelope(source, to);
        let mut trace = Trace::default();
        if to.lid.is_multicast() {
            self.trace_multicast(source, &envelope, &mut trace);
        } else {
            self.trace_unicast(source, envelope, &mut trace);
        }
        trace.receivers.sort_unstable();
        trace
    }

    fn trace_unicast(&self, source: PortId, mut envelope: Envelope, trace: &mut Trace) {
        let record = |mut entry, envelope: &Envelope, exits: &[PortId]| {
            for &exit in exits {
                entry = self.record_hop(entry, exit, envelope, trace);
            }
        };
        let outcome = self.devices.follow_unicast(source, &mut envelope, &mut Vec::new(), record);
        self.record_end(outcome, trace);
    }

    fn trace_multicast(&self, source: PortId, envelope: &Envelope, trace: &mut Trace) {
        let Copies { turns, ends } = self.devices.follow_multicast(source, envelope, |_| false);
        for (entry, exit) in turns {
            self.record_hop(entry, exit, envelope, trace);
        }
        ends.into_iter().for_each(|(outcome, _)| self.record_end(outcome, trace));
    }

    fn record_hop(
        &self,
        entry: PortId,
        from: PortId,
        envelope: &Envelope,
        trace: &mut Trace,
    ) -> PortId {
        let to = self.devices[from].peer.expect("the packet crossed this port's cable");
        let vl = self.devices.vl_through(entry, from, envelope.sl);
        let hop_limit = envelope.global.map(|global| global.route.hop_limit);
        trace.hops.push(Hop { from, to, vl, slid: envelope.slid, dlid: envelope.dlid, hop_limit });
        to
    }

    fn record_end(&self, outcome: Result<PortId, Dropped>, trace: &mut Trace) {
        match outcome {
            Ok(entry) => trace.receivers.push(self.devices.end_port(entry)),
            Err(Dropped { port, reason }) => trace.drops.push((port, reason)),
        }
    }
}
