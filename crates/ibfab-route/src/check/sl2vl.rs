//! Follows packets whose lane changes from hop to hop, by the switches' SL2VL tables.

use ibfab_topo::{Fabric, NodeId, Port};
use ibfab_wire::{Lid, PortNum, Sl, Vl};

use super::credit_loops::{Turns, User};
use super::lid_routes::Forest;
use super::wiring::{Step, Target, Wiring};
use super::{Checker, PairKind};
use crate::Routes;

/// The SL2VL tables of some routes, beside the fabric that is being checked.
#[derive(Debug)]
pub(super) struct HopLanes<'a> {
    routes: &'a Routes,
    /// Each switch's number in the routes, which may be those of another fabric.
    rows: Vec<usize>,
    /// For each port of a switch, the number of the port at the far end of its cable.
    arrivals: Vec<PortNum>,
    /// For each switch, the ports that hosts are cabled to.
    pub(super) host_ports: Vec<Vec<PortNum>>,
    /// Whether some SL that is in use has VL 15 somewhere.
    pub(super) may_drop: bool,
}

/// Packets that leave a switch for some LID.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Flow {
    kind: PairKind,
    sl: Sl,
    vl: Vl,
}

impl<'a> HopLanes<'a> {
    /// `None` if each packet stays on the VL that has the number of its SL.
    pub(super) fn new(fabric: &Fabric, routes: &'a Routes) -> Option<Self> {
        let lanes = routes.sl_to_vl_tables()?.lanes_of(routes.sl_count());
        let row = |guid| routes.tables().guids().binary_search(&guid).unwrap_or(usize::MAX);
        let arrival = |port: Port<'_>| port.peer().map_or(PortNum::NONE, Port::number);
        let host_ports = fabric.switches().map(|switch| {
            let to_hosts = switch.links().filter(|(_, far)| !far.node().is_switch());
            to_hosts.map(|(near, _)| near.number()).collect()
        });
        Some(Self {
            routes,
            rows: fabric.switches().map(|switch| row(switch.guid())).collect(),
            arrivals: fabric.ports().map(arrival).collect(),
            host_ports: host_ports.collect(),
            may_drop: lanes >> Vl::MANAGEMENT.get() != 0,
        })
    }

    #[inline]
    fn vl(&self, switch: usize, input: PortNum, output: PortNum, sl: Sl) -> Vl {
        self.routes.vl(self.rows[switch], input, output, sl)
    }

    /// The switch that drops a packet for `lid` which enters `switch` by `input`, if any does.
    /// The packet's route must not circle.
    pub(super) fn dropped_at(
        &self,
        wiring: &Wiring<'_>,
        (mut switch, mut input): (usize, PortNum),
        lid: Lid,
    ) -> Option<usize> {
        let sl = Sl::from_low_bits(wiring.service_level(switch, lid));
        loop {
            let output = wiring.entry(switch, lid);
            if output != PortNum::MANAGEMENT && self.vl(switch, input, output, sl) == Vl::MANAGEMENT
            {
                return Some(switch);
            }
            let Step::Forward { exit, next } = wiring.step(switch, lid, None) else { return None };
            (switch, input) = (next, self.arrivals[exit]);
        }
    }

    /// `leaving` is room for the flows of each switch.
    pub(super) fn add_unicast_turns(
        &self,
        wiring: &Wiring<'_>,
        (forest, target): (&Forest, &Target),
        leaving: &mut [Vec<Flow>],
        turns: &Turns<'_>,
    ) {
        let add = |flows: &mut Vec<Flow>, flow: Flow| {
            if flow.vl != Vl::MANAGEMENT && !flows.contains(&flow) {
                flows.push(flow);
            }
        };
        leaving.iter_mut().for_each(Vec::clear);
        for hop in forest.hops_downstream().filter(|hop| hop.next != target.switch) {
            let [output, onward] = [hop.switch, hop.next].map(|at| wiring.entry(at, target.lid));
            let sl = Sl::from_low_bits(wiring.service_level(hop.switch, target.lid));
            let mut flows = std::mem::take(&mut leaving[hop.switch]);
            for &input in self.host_ports[hop.switch].iter().chain(&[PortNum::MANAGEMENT]) {
                let kind = PairKind::between(input != PortNum::MANAGEMENT, target.is_host);
                add(&mut flows, Flow { kind, sl, vl: self.vl(hop.switch, input, output, sl) });
            }
            for &flow in &flows {
                let vl = self.vl(hop.next, self.arrivals[hop.exit], onward, flow.sl);
                if vl != Vl::MANAGEMENT {
                    turns.add([flow.vl, vl], User::Unicast(flow.kind), hop.exit, onward);
                }
                add(&mut leaving[hop.next], Flow { vl, ..flow });
            }
            leaving[hop.switch] = flows;
        }
    }
}

impl Checker<'_> {
    /// The lanes on which a group's packets can leave by `exit`. Any host may send to a group, and
    /// `is_in_group` tells the other ports by which they can have come.
    pub(super) fn multicast_lanes(
        &self,
        sl: Sl,
        exit: Port<'_>,
        is_in_group: impl Fn(Port<'_>) -> bool,
    ) -> Vec<Vl> {
        let Some(lanes) = &self.lanes else { return vec![self.sl_to_vl[sl.index()]] };
        let switch = exit.node();
        let inputs = switch
            .links()
            .filter(|&(near, far)| near != exit && (!far.node().is_switch() || is_in_group(near)));
        let inputs = inputs.map(|(near, _)| near.number()).chain([PortNum::MANAGEMENT]);
        let vl = |input| lanes.vl(switch.id().index(), input, exit.number(), sl);
        let mut vls: Vec<_> = inputs.map(vl).filter(|&vl| vl != Vl::MANAGEMENT).collect();
        vls.sort_unstable();
        vls.dedup();
        vls
    }

    /// The lane on which a packet leaves a switch.
    pub(super) fn vl(&self, switch: NodeId, input: PortNum, output: PortNum, sl: Sl) -> Vl {
        let by_tables = |lanes: &HopLanes<'_>| lanes.vl(switch.index(), input, output, sl);
        self.lanes.as_ref().map_or(self.sl_to_vl[sl.index()], by_tables)
    }
}
