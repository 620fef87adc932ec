//! Follows packets whose VL changes from hop to hop, by the switches' SL2VL tables.

use ibfab_topo::{Fabric, NodeId, Port};
use ibfab_wire::{Lid, PortNum, Sl, Vl};

use super::credit_loops::{Cdg, TrafficKind};
use super::lid_routes::LidRoutes;
use super::wiring::{Action, Target, Wiring};
use super::{Checker, PairKind};
use crate::Routes;

/// The SL2VL tables of some routes, beside the fabric that is being checked.
#[derive(Debug)]
pub(super) struct SlToVlView<'a> {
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
pub(super) struct Departure {
    kind: PairKind,
    sl: Sl,
    vl: Vl,
}

impl<'a> SlToVlView<'a> {
    /// `None` if each packet stays on the VL that has the number of its SL.
    pub(super) fn new(fabric: &Fabric, routes: &'a Routes) -> Option<Self> {
        let vl_tables = routes.sl_to_vl_tables()?.vls_of(routes.sl_count());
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
            may_drop: vl_tables >> Vl::MANAGEMENT.get() != 0,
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
            let Action::Forward { exit, next } = wiring.step(switch, lid, None) else {
                return None;
            };
            (switch, input) = (next, self.arrivals[exit]);
        }
    }

    /// `leaving` is room for the flows of each switch.
    pub(super) fn add_unicast_turns(
        &self,
        wiring: &Wiring<'_>,
        (lid_routes, target): (&LidRoutes, &Target),
        leaving: &mut [Vec<Departure>],
        turns: &Cdg<'_>,
    ) {
        let add = |departures: &mut Vec<Departure>, departure: Departure| {
            if departure.vl != Vl::MANAGEMENT && !departures.contains(&departure) {
                departures.push(departure);
            }
        };
        leaving.iter_mut().for_each(Vec::clear);
        for hop in lid_routes.hops_downstream().filter(|hop| hop.next != target.switch) {
            let [output, onward] = [hop.switch, hop.next].map(|at| wiring.entry(at, target.lid));
            let sl = Sl::from_low_bits(wiring.service_level(hop.switch, target.lid));
            let mut departures = std::mem::take(&mut leaving[hop.switch]);
            for &input in self.host_ports[hop.switch].iter().chain(&[PortNum::MANAGEMENT]) {
                let kind = PairKind::between(input != PortNum::MANAGEMENT, target.is_host);
                add(
                    &mut departures,
                    Departure { kind, sl, vl: self.vl(hop.switch, input, output, sl) },
                );
            }
            for &departure in &departures {
                let vl = self.vl(hop.next, self.arrivals[hop.exit], onward, departure.sl);
                if vl != Vl::MANAGEMENT {
                    turns.add(
                        [departure.vl, vl],
                        TrafficKind::Unicast(departure.kind),
                        hop.exit,
                        onward,
                    );
                }
                add(&mut leaving[hop.next], Departure { vl, ..departure });
            }
            leaving[hop.switch] = departures;
        }
    }
}

impl Checker<'_> {
    /// The VLs on which a group's packets can leave by `exit`. Any host may send to a group, and
    /// `is_in_group` tells the other ports by which they can have come.
    pub(super) fn multicast_vls(
        &self,
        sl: Sl,
        exit: Port<'_>,
        is_in_group: impl Fn(Port<'_>) -> bool,
    ) -> Vec<Vl> {
        let Some(vl_tables) = &self.vl_tables else { return vec![self.sl_to_vl[sl.index()]] };
        let switch = exit.node();
        let inputs = switch
            .links()
            .filter(|&(near, far)| near != exit && (!far.node().is_switch() || is_in_group(near)));
        let inputs = inputs.map(|(near, _)| near.number()).chain([PortNum::MANAGEMENT]);
        let vl = |input| vl_tables.vl(switch.id().index(), input, exit.number(), sl);
        let mut vls: Vec<_> = inputs.map(vl).filter(|&vl| vl != Vl::MANAGEMENT).collect();
        vls.sort_unstable();
        vls.dedup();
        vls
    }

    /// The VL on which a packet leaves a switch.
    pub(super) fn vl(&self, switch: NodeId, input: PortNum, output: PortNum, sl: Sl) -> Vl {
        let by_tables =
            |vl_tables: &SlToVlView<'_>| vl_tables.vl(switch.index(), input, output, sl);
        self.vl_tables.as_ref().map_or(self.sl_to_vl[sl.index()], by_tables)
    }
}
