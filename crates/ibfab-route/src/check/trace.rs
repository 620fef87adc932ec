//! Follows one packet through the LFTs, and lists the ports that it leaves by.

use ibfab_topo::{Port, PortId};
use ibfab_wire::{Lid, PortNum, Sl};

use super::wiring::{Action, first_switch};
use super::{Checker, Fault};

/// The path that one packet takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Trace {
    /// Each port that the packet leaves by: the source, unless it is a switch, then one port of
    /// each switch. A packet for a switch leaves it by port 0.
    pub exits: Vec<PortId>,
    /// The service level that routing chose for the packet.
    pub sl: Sl,
    /// The port that receives the packet, or why none does.
    pub outcome: Result<PortId, Fault>,
}

impl Checker<'_> {
    /// Follows a packet from the port `source` to `lid`. Any port of a switch stands for the
    /// switch.
    #[doc(alias("ibtracert"))]
    pub fn trace(&self, source: PortId, lid: Lid) -> Trace {
        let source = self.fabric.port(source).end_port();
        let mut trace = Trace { exits: Vec::new(), sl: Sl::ZERO, outcome: Ok(source.id()) };
        if source.lids().any(|own| own == lid) {
            return trace;
        }
        trace.exits.extend((!source.node().is_switch()).then(|| source.id()));
        trace.outcome = match (first_switch(source), source.peer()) {
            (Some(switch), _) => {
                trace.sl = Sl::from_low_bits(self.wiring.service_level(switch, lid));
                let input = source.peer().map_or(PortNum::MANAGEMENT, Port::number);
                let owner = self.trace_switches(switch, lid, &mut trace.exits);
                owner.and_then(|it| {
                    self.end_at_drop((switch, input), lid, &mut trace.exits).map(|()| it)
                })
            }
            (None, Some(peer)) if peer.lids().any(|own| own == lid) => Ok(peer.id()),
            (None, Some(_)) => Err(Fault::WrongPort),
            (None, None) => Err(Fault::NoCable),
        };
        trace
    }

    fn end_at_drop(
        &self,
        start: (usize, PortNum),
        lid: Lid,
        exits: &mut Vec<PortId>,
    ) -> Result<(), Fault> {
        let dropped_at =
            self.vl_tables.as_ref().and_then(|it| it.dropped_at(&self.wiring, start, lid));
        let Some(ports) = dropped_at.map(|switch| self.wiring.ports(switch)) else { return Ok(()) };
        while exits.pop_if(|exit| !ports.contains(&exit.index())).is_some() {}
        Err(Fault::DroppedSl)
    }

    fn trace_switches(
        &self,
        mut switch: usize,
        lid: Lid,
        exits: &mut Vec<PortId>,
    ) -> Result<PortId, Fault> {
        let targets = &self.wiring.targets;
        let found = targets.get(targets.partition_point(|target| target.lid < lid));
        let owner = found.filter(|target| target.lid == lid).map(|target| target.port);
        loop {
            let exit = self.wiring.ports(switch).nth(self.wiring.entry(switch, lid).index());
            let exit = exit.map(PortId::from_index);
            if exit.is_some_and(|exit| exits.contains(&exit)) {
                return Err(Fault::ForwardingLoop);
            }
            exits.extend(exit);
            match self.wiring.step(switch, lid, owner) {
                Action::Forward { next, .. } => switch = next,
                Action::Deliver => return owner.ok_or(Fault::WrongPort),
                Action::Fail(fault) => return Err(fault),
            }
        }
    }
}
