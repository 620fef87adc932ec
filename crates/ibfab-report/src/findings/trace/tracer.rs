//! Follows one packet through the LFTs, and finds the place where it is lost.

use ibfab_route::check::{Checker, Fault, Trace};
use ibfab_route::{NO_ROUTE, Routes};
use ibfab_scan::Subnet;
use ibfab_topo::{Fabric, Facts, Node, Port, PortId};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Lid, LinkRate, PKey, Sl};

use super::cable_users::CableUsers;
use super::drops::{sl_drop, usable_p_keys};
use super::path_spec::PathSpec;
use crate::findings::Place;
use crate::findings::evidence::{LiveSubnet, PortStates};

pub(in crate::findings) const UNREAD_LFT: &str = "its table cannot be read";

/// The path of a packet, as far as it gets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// The output port by which it enters each cable.
    pub cables: Vec<PortId>,
    /// The rate of the slowest of them, if any is known.
    pub rate: Option<LinkRate>,
    /// Where it is lost and why, unless it arrives.
    pub broken: Option<Place>,
    /// The source's P_Keys with which a packet arrives, if the tables are known.
    pub p_keys: Option<Vec<PKey>>,
    /// The other SLs that do not arrive, each with the port that drops it.
    pub dropped_sls: Vec<(Sl, PortId)>,
}

/// Follows packets as [`Checker::trace`] does, and also minds the ports' states, P_Key tables and
/// SL2VL tables, as far as they are known.
#[derive(Debug)]
pub struct Tracer<'a> {
    fabric: &'a Fabric,
    routes: &'a Routes,
    checker: Checker<'a>,
    live: Option<LiveSubnet<'a>>,
    states: PortStates<'a>,
}

impl<'a> Tracer<'a> {
    /// `subnet` is the live one that `fabric` and `routes` were made from, if any.
    pub fn new(fabric: &'a Fabric, routes: &'a Routes, subnet: Option<&'a Subnet>) -> Self {
        let live = subnet.map(|subnet| LiveSubnet::new(fabric, subnet));
        let states = PortStates::new(fabric, live.as_ref(), None);
        Self { fabric, routes, checker: Checker::new(fabric, routes), live, states }
    }

    /// Adds what the file of a saved fabric says of its ports.
    #[must_use]
    pub fn with_facts(self, facts: &'a Facts) -> Self {
        match self.live {
            Some(_) => self,
            None => Self { states: PortStates::new(self.fabric, None, Some(facts)), ..self },
        }
    }

    /// Follows a packet from `source` to `lid`, on SL 0 and in any partition that they share. Any
    /// port of a switch stands for the switch.
    pub fn path(&self, source: Port<'_>, lid: Lid) -> Path {
        self.follow(PathSpec::new(source.id(), None, lid))
    }

    /// Follows a packet on the SL and in the partition of `spec`.
    pub fn follow(&self, spec: PathSpec) -> Path {
        let (source, lid) = (self.fabric.port(spec.from), spec.lid);
        let trace = self.checker.trace(source.id(), lid);
        let exits = trace.exits.iter().map(|&exit| self.fabric.port(exit));
        let mut cables: Vec<_> = exits.filter(|exit| exit.peer().is_some()).collect();
        let mut broken = place_of_loss(self.fabric, source, &trace).map(|it| self.explain(it, lid));
        let inactive = cables.iter().enumerate().find_map(|(hop, &exit)| {
            let states = self.states.ends(exit, |it| it.state)?;
            let state = states.into_iter().find(|&state| state != PortState::Active)?;
            Some((hop, Place::cable(exit).with(format_args!("the link is {state}, not Active"))))
        });
        let drop_of = |sl| sl_drop(self.live.as_ref()?, &cables, sl);
        let p_keys =
            usable_p_keys(&self.states, source, &cables, spec.p_key).filter(|_| broken.is_none());
        let (sl, refusal) = (spec.sl.unwrap_or_default(), p_keys.clone().and_then(Result::err));
        let others = Sl::all().filter(|&other| other != sl);
        let dropped_sls = others.filter_map(|sl| Some((sl, cables[drop_of(sl)?.0].id()))).collect();

        let stops = [inactive, drop_of(sl), refusal].into_iter().flatten();
        if let Some((crossed, place)) = stops.min_by_key(|&(crossed, _)| crossed) {
            cables.truncate(crossed);
            broken = Some(place);
        }
        let rate = cables.iter().filter_map(|exit| exit.rate()).min();
        Path {
            cables: cables.into_iter().map(Port::id).collect(),
            rate,
            broken,
            p_keys: p_keys.and_then(Result::ok),
            dropped_sls,
        }
    }

    /// The exits by which routes can enter the cable at `port`, for [`users`](Self::users). A
    /// switch's port counts even if its cable is gone, since routes may still lead there.
    pub fn exits_at(port: Port<'_>) -> impl Iterator<Item = Port<'_>> {
        let ends = [Some(port), port.peer()].into_iter().flatten();
        ends.filter(|exit| exit.node().is_switch() || exit.peer().is_some())
    }

    /// Finds the routes that leave by `exit`, even if its cable is gone.
    pub fn users(&self, exit: Port<'_>) -> CableUsers<'a> {
        CableUsers::new(self.fabric, &self.checker, exit.id())
    }

    /// Corrects the reason for a loss if the cable or the LFT entry is not missing, but was never
    /// read.
    fn explain(&self, place: Place, lid: Lid) -> Place {
        let Some(node) = place.at.node_in(self.fabric) else { return place };
        match (&self.live, place.at.port_in(self.fabric)) {
            (_, Some(port)) if port.is_blind() => place.with("the node behind it cannot be read"),
            (Some(live), None) if live.lacks_entry(node, lid) => place.with(UNREAD_LFT),
            (None, None) if !has_lft(self.routes, node) => place.with("its table was not saved"),
            _ => place,
        }
    }
}

/// Where a packet from `source` is lost, if it is: a port if it is sent to one, else the switch.
pub(in crate::findings) fn place_of_loss(
    fabric: &Fabric,
    source: Port<'_>,
    trace: &Trace,
) -> Option<Place> {
    let last = trace.exits.last().map(|&port| fabric.port(port));
    let reached = Place::node(last.and_then(Port::peer).unwrap_or(source).node());
    Some(match (trace.outcome.err()?, last) {
        (Fault::NoCable, Some(port)) if port.peer().is_none() => Place::port(port).with("no link"),
        (Fault::NoCable, _) => reached.with("the entry names a port that the switch lacks"),
        (Fault::WrongPort, Some(port)) => Place::cable(port).with("delivered to the wrong port"),
        (Fault::ForwardingLoop, Some(port)) => Place::cable(port).with("a forwarding loop"),
        _ => reached.with("no entry in its table"),
    })
}

/// Whether a switch's LFT has any entry.
pub(in crate::findings) fn has_lft(routes: &Routes, switch: Node<'_>) -> bool {
    let row = routes.tables().row_by_guid(switch.guid());
    row.is_some_and(|row| row.iter().any(|&entry| entry != NO_ROUTE))
}
