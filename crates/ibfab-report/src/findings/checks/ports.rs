//! Links that are not Active, ends that disagree on the MTU or the VLs, and looped cables.

use std::collections::HashSet;
use std::fmt::Display;

use ibfab_topo::PortFacts;
use ibfab_wire::smp::{PhysicalState, PortState};

use crate::findings::evidence::{Evidence, PortStates};
use crate::findings::majority::at_least_half;
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let states = &evidence.states;
    findings.extend(inactive_links(states));
    findings.extend(ports_without_link(states).into_iter().flatten());
    // Until an SM has configured them, the ports have the settings that they were powered on with.
    if states.cables().any(|port| states.is_active(port)) {
        findings.extend(unequal_ends(states).into_iter().flatten());
        findings.extend(small_mtus(states));
    }
}

/// Cables between two ports of one node, unless an earlier finding says where they belong.
pub(super) fn looped_cables(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let fabric = evidence.fabric;
    let is_of_cabling = |it: &&Finding| matches!(it.kind, Kind::MiswiredCable | Kind::Changed);
    let reported: HashSet<_> =
        findings.iter().filter(is_of_cabling).flat_map(|it| &it.places).map(Place::key).collect();
    let loops =
        fabric.cables().map(|it| it.ends()).filter(|[one, other]| one.node() == other.node());
    let unreported =
        loops.filter(|ends| ends.iter().all(|&end| !reported.contains(&Place::port(end).key())));
    let looped = Kind::LoopedCable
        .warning("It carries nothing. Plug one end in where it was meant to go, or remove it.")
        .on(unreported.map(|[end, _]| Place::cable(end)), "cable", "between two ports of one node");
    findings.extend(looped);
}

fn inactive_links(states: &PortStates<'_>) -> Option<Finding> {
    let places = states.cables().filter_map(|port| match states.ends(port, |it| it.state)? {
        [PortState::Active, PortState::Active] => None,
        [near, far] if near == far => Some(Place::cable(port).with(near)),
        [near, far] => Some(Place::cable(port).with(format_args!("{near} and {far}"))),
    });
    Kind::PortNotActive
        .error("Only the master makes a port Active: see that one runs, and read its log.")
        .on(places, "link", "up, but not Active")
}

/// Ports that are Disabled, or fail to train. A port in Polling is not reported, since it may
/// simply have no cable: only the fabric's pattern can tell.
fn ports_without_link(states: &PortStates<'_>) -> [Option<Finding>; 2] {
    let down_in = |meant: &'static [PhysicalState]| {
        states.fabric.nodes().flat_map(|node| node.ports()).filter_map(move |port| {
            let state = states.get(port, |it| {
                it.physical_state.filter(|_| !it.state.is_some_and(PortState::has_link))
            })?;
            meant.contains(&state).then(|| Place::port(port).with(state))
        })
    };
    [
        Kind::PortNotActive.warning("If it lasts, reseat the cable, and then replace it.").on(
            down_in(&[PhysicalState::Training, PhysicalState::LinkErrorRecovery]),
            "port",
            "trying for a link",
        ),
        Kind::PortDisabled.note("Enable any that should carry traffic, with ibfab set-port.").on(
            down_in(&[PhysicalState::Disabled]),
            "port",
            "turned off",
        ),
    ]
}

fn unequal_ends(states: &PortStates<'_>) -> [Option<Finding>; 2] {
    fn unequal<T: Copy + PartialEq + Display>(
        states: &PortStates<'_>,
        setting: fn(&PortFacts) -> Option<T>,
    ) -> impl Iterator<Item = Place> {
        states.cables().filter_map(move |port| {
            // A node without a LID has restarted, and is reported for that.
            port.lid().and(port.peer()?.lid())?;
            let [near, far] = states.ends(port, setting)?;
            (near != far).then(|| Place::cable(port).with(format_args!("{near} and {far}")))
        })
    }
    let next_step = "Have the master sweep again: it must give both ends the same.";
    [
        Kind::MtuMismatch.error(next_step).on(
            unequal(states, |it| it.mtu),
            "link",
            "with two MTUs",
        ),
        Kind::VlMismatch.error(next_step).on(
            unequal(states, |it| it.vls),
            "link",
            "with two sets of VLs",
        ),
    ]
}

fn small_mtus(states: &PortStates<'_>) -> Option<Finding> {
    let mtus = states.cables().filter_map(|port| {
        let [near, far] = states.ends(port, |it| it.mtu)?;
        let is_settled = states.is_active(port) && near == far;
        (is_settled && !port.peer()?.node().is_built_in()).then_some((port, near))
    });
    let usual = at_least_half(mtus.clone().map(|(_, mtu)| mtu))?;
    let small = mtus.filter(|&(_, mtu)| mtu < usual);
    Kind::MtuMismatch
        .warning("Raise that port's MTU, or keep multicast groups and jobs within it.")
        .on(
            small.map(|(port, mtu)| Place::cable(port).with(format_args!("MTU {mtu}"))),
            "link",
            &format!("with a smaller MTU than the usual {usual}"),
        )
}
