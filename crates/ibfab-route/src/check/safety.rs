//! Checks that every route arrives, and that no set of routes can deadlock.

use std::fmt;

use ibfab_topo::{Fabric, NodeId, Port, PortId};
use ibfab_wire::{Lid, PortNum, Sl, Vl};
use rayon::prelude::*;

use super::credit_loops::{Cdg, TrafficKind};
use super::lid_routes::{Delivery, LidRoutes, TARGETS_PER_TASK};
use super::sl2vl::SlToVlView;
use super::wiring::Target;
use super::{Checker, CreditLoop, Fault, PairKind};

/// How many lost routes of each kind are kept as examples.
const EXAMPLES: usize = 8;

/// How many routes of one [`PairKind`] arrive.
///
/// There is one route from each port to each LID of every other port that cables join it to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Reach {
    /// How many routes there should be.
    pub routes: u64,
    /// How many do not arrive.
    pub lost: u64,
    /// How many of the lost ones circle for ever.
    pub looping: u64,
    /// The first few lost routes, each to another LID.
    pub examples: Vec<LostRoute>,
}

impl Reach {
    fn absorb(&mut self, later: Self) {
        self.routes += later.routes;
        self.lost += later.lost;
        self.looping += later.looping;
        self.examples.extend(later.examples);
        self.examples.truncate(EXAMPLES);
    }

    fn lose(&mut self, count: u64, route: LostRoute) {
        self.lost += count;
        self.looping += if route.fault == Fault::ForwardingLoop { count } else { 0 };
        let is_new = self.examples.last().is_none_or(|last| last.target != route.target);
        if count > 0 && is_new && self.examples.len() < EXAMPLES {
            self.examples.push(route);
        }
    }
}

/// A route that does not arrive. [`Checker::trace`] shows how far it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LostRoute {
    /// The first switch of the route.
    pub switch: NodeId,
    /// The port that it should reach.
    pub target: PortId,
    /// The LID that it is addressed to, or zero if the port has none.
    pub lid: Lid,
    /// What goes wrong.
    pub fault: Fault,
}

impl LostRoute {
    /// Describes the route in one line.
    pub fn display<'a>(&'a self, fabric: &'a Fabric) -> impl fmt::Display + 'a {
        let (switch, target) = (fabric.node(self.switch), fabric.port(self.target));
        fmt::from_fn(move |f| {
            write!(f, "no route from {switch} to {target}")?;
            match self.lid {
                Lid::UNASSIGNED => write!(f, ": the port has no LID"),
                lid => write!(f, " at LID {lid}: {}", self.fault),
            }
        })
    }
}

/// What [`Checker::safety`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Safety {
    reach: [Reach; PairKind::ALL.len()],
    credit_loops: Vec<CreditLoop>,
}

impl Safety {
    /// Whether all that hosts send or receive arrives, with no risk of deadlock.
    ///
    /// Routes between two switches are left out: tree engines commonly do without them.
    pub fn is_sound(&self) -> bool {
        self.reach(PairKind::HostToHost).lost == 0
            && self.reach(PairKind::HostAndSwitch).lost == 0
            && self.credit_loops.iter().all(CreditLoop::spares_hosts)
    }

    /// Whether no route at all is lost and there is no credit loop of any kind.
    pub fn is_flawless(&self) -> bool {
        self.credit_loops.is_empty() && self.reach.iter().all(|reach| reach.lost == 0)
    }

    /// How many routes of one kind arrive.
    pub fn reach(&self, kind: PairKind) -> &Reach {
        &self.reach[kind as usize]
    }

    /// One credit loop for each VL that has any. VLs between which packets change
    /// count as one.
    pub fn credit_loops(&self) -> &[CreditLoop] {
        &self.credit_loops
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Safety {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Safety", 4)?;
        fields.serialize_field("host_to_host", self.reach(PairKind::HostToHost))?;
        fields.serialize_field("host_and_switch", self.reach(PairKind::HostAndSwitch))?;
        fields.serialize_field("switch_to_switch", self.reach(PairKind::SwitchToSwitch))?;
        fields.serialize_field("credit_loops", &self.credit_loops)?;
        fields.end()
    }
}

/// For each kind of pair, a mask of the VLs on which such packets pass a switch.
type VlsInUse = [u16; PairKind::ALL.len()];

impl Checker<'_> {
    /// Finds lost routes, forwarding loops and credit loops.
    ///
    /// A packet takes the VLs that the routes' SL2VL tables give it. Without any, it stays on the
    /// VL that has the number of its SL.
    #[doc(alias("deadlock", "credit loop"))]
    pub fn safety(&self) -> Safety {
        if self.is_plainly_flawless() {
            return Safety { reach: self.routes_of_each_kind(), credit_loops: Vec::new() };
        }
        let stays_on_its_vl = self.vl_tables.is_none() && self.other_senders.is_empty();
        let Some(cdg) = stays_on_its_vl.then(|| self.cdg_if_all_arrive()).flatten() else {
            return self.safety_route_by_route();
        };
        self.groups.iter().for_each(|&(sl, ports)| self.add_multicast_turns(sl, ports, &cdg));
        Safety { reach: self.routes_of_each_kind(), credit_loops: cdg.find_loops() }
    }

    /// A quick test, which tables on one VL pass if they are flawless and cables join all
    /// switches.
    pub(crate) fn is_plainly_flawless(&self) -> bool {
        let leaves_room_for_groups = || {
            let turns = self.proof().turns(&self.wiring);
            self.groups.iter().for_each(|&(sl, ports)| self.add_multicast_turns(sl, ports, &turns));
            turns.find_loops().is_empty()
        };
        self.vl_tables.is_none()
            && self.other_senders.is_empty()
            && self.proof().is_flawless
            && (self.groups.is_empty() || leaves_room_for_groups())
    }

    /// The routes of a fabric that is in one piece, with none lost.
    fn routes_of_each_kind(&self) -> [Reach; 3] {
        let hosts: u64 = self.wiring.hosts.iter().copied().map(u64::from).sum();
        let mut reach = <[Reach; 3]>::default();
        for target in &self.wiring.targets {
            for (is_host, ports) in [(true, hosts), (false, self.wiring.switch_count() as u64)] {
                let kind = PairKind::between(is_host, target.is_host);
                reach[kind as usize].routes += ports - u64::from(is_host == target.is_host);
            }
        }
        reach
    }

    pub(super) fn safety_route_by_route(&self) -> Safety {
        let turns = Cdg::new(&self.wiring);
        let tasks = self.wiring.targets.par_chunks(TARGETS_PER_TASK);
        let parts: Vec<_> = tasks.map(|targets| self.follow_routes(targets, &turns)).collect();
        for other in &self.other_senders {
            let tasks = other.wiring.targets.par_chunks(TARGETS_PER_TASK);
            tasks.for_each(|targets| _ = other.follow_routes(targets, &turns));
        }
        for &(sl, ports) in &self.groups {
            self.add_multicast_turns(sl, ports, &turns);
        }

        let mut safety = Safety::default();
        for part in parts {
            safety.reach.iter_mut().zip(part).for_each(|(total, part)| total.absorb(part));
        }
        safety.credit_loops = turns.find_loops();
        safety
    }

    fn follow_routes(&self, targets: &[Target], turns: &Cdg<'_>) -> [Reach; 3] {
        let mut reach = <[Reach; 3]>::default();
        let mut lid_routes = LidRoutes::new(&self.wiring);
        let mut vls_in_use = vec![VlsInUse::default(); self.wiring.switch_count()];
        let mut flows = vec![Vec::new(); self.vl_tables.as_ref().map_or(0, |_| vls_in_use.len())];
        for target in targets {
            lid_routes.follow(&self.wiring, target);
            self.count_routes(&lid_routes, target, &mut reach);
            if let Some(by_hop) = &self.vl_tables {
                self.count_drops(by_hop, &lid_routes, target, &mut reach);
                by_hop.add_unicast_turns(&self.wiring, (&lid_routes, target), &mut flows, turns);
            } else {
                self.add_unicast_turns(&lid_routes, target, &mut vls_in_use, turns);
            }
        }
        reach
    }

    /// The routes that would arrive, but for an SL2VL table.
    fn count_drops(
        &self,
        vl_tables: &SlToVlView<'_>,
        lid_routes: &LidRoutes,
        target: &Target,
        reach: &mut [Reach; 3],
    ) {
        let arrives = |&switch: &usize| lid_routes.deliveries[switch] == Delivery::Arrives;
        for switch in
            (0..lid_routes.deliveries.len()).take_while(|_| vl_tables.may_drop).filter(arrives)
        {
            let own_port = (switch == target.switch).then(|| self.wiring.entry(switch, target.lid));
            for &input in vl_tables.host_ports[switch].iter().chain(&[PortNum::MANAGEMENT]) {
                if Some(input) != own_port
                    && vl_tables.dropped_at(&self.wiring, (switch, input), target.lid).is_some()
                {
                    let kind = PairKind::between(input != PortNum::MANAGEMENT, target.is_host);
                    let (switch, fault) = (NodeId::from_index(switch), Fault::DroppedSl);
                    let route = LostRoute { switch, target: target.port, lid: target.lid, fault };
                    reach[kind as usize].lose(1, route);
                }
            }
        }
    }

    fn count_routes(&self, lid_routes: &LidRoutes, target: &Target, reach: &mut [Reach; 3]) {
        let island = self.wiring.island[target.switch];
        for source_is_host in [true, false] {
            let reach = &mut reach[PairKind::between(source_is_host, target.is_host) as usize];
            for (switch, delivery) in lid_routes.deliveries.iter().enumerate() {
                if self.wiring.island[switch] != island {
                    continue;
                }
                let ports = if source_is_host { self.wiring.hosts[switch] } else { 1 };
                let itself = switch == target.switch && source_is_host == target.is_host;
                let sources = u64::from(ports - u32::from(itself));
                reach.routes += sources;
                if let Delivery::Lost(fault) = *delivery {
                    let switch = NodeId::from_index(switch);
                    let route = LostRoute { switch, target: target.port, lid: target.lid, fault };
                    reach.lose(sources, route);
                }
            }
        }
    }

    fn add_unicast_turns(
        &self,
        lid_routes: &LidRoutes,
        target: &Target,
        vls_in_use: &mut [VlsInUse],
        turns: &Cdg<'_>,
    ) {
        vls_in_use.fill(VlsInUse::default());
        // The last hop turns into an end port, which never waits for the fabric.
        for hop in lid_routes.hops_downstream().filter(|hop| hop.next != target.switch) {
            let mut passing = vls_in_use[hop.switch];
            let kind = PairKind::between(self.wiring.hosts[hop.switch] > 0, target.is_host);
            passing[kind as usize] |= 1 << self.wiring.service_level(hop.switch, target.lid);

            let onward = self.wiring.entry(hop.next, target.lid);
            let mut noted = 0;
            for kind in PairKind::ALL {
                vls_in_use[hop.next][kind as usize] |= passing[kind as usize];
                let mut fresh = passing[kind as usize] & !noted;
                noted |= fresh;
                while fresh != 0 {
                    let vl = Vl::from_low_bits(fresh.trailing_zeros().to_le_bytes()[0]);
                    turns.add([vl; 2], TrafficKind::Unicast(kind), hop.exit, onward);
                    fresh &= fresh - 1;
                }
            }
        }
    }

    /// A multicast packet that enters a switch by one port of the group leaves by all the others.
    fn add_multicast_turns(&self, sl: Sl, ports: &[PortId], turns: &Cdg<'_>) {
        let ports = ports.iter().map(|&port| self.fabric.port(port));
        let mut trunks: Vec<_> = ports
            .filter_map(|port| Some((port, port.peer()?)))
            .filter(|(port, peer)| port.node().is_switch() && peer.node().is_switch())
            .collect();
        trunks.sort_by_key(|(port, _)| port.id());
        let is_trunk =
            |port: Port<'_>| trunks.binary_search_by_key(&port.id(), |it| it.0.id()).is_ok();
        for at_switch in trunks.chunk_by(|(one, _), (other, _)| one.node() == other.node()) {
            for (entrance, sender) in at_switch {
                let vls_in_use = self.multicast_vls(sl, *sender, is_trunk);
                for (onward, _) in at_switch.iter().filter(|(onward, _)| onward != entrance) {
                    let (exit, onward) = (sender.id().index(), onward.number());
                    let next = self.vl(entrance.node().id(), entrance.number(), onward, sl);
                    vls_in_use.iter().for_each(|&vl| {
                        turns.add([vl, next], TrafficKind::Multicast, exit, onward)
                    });
                }
            }
        }
    }
}
