//! Ports of the checking machine that have a link to some other subnet.

use ibfab_wire::smp::PortState;

use crate::findings::evidence::{Evidence, OwnPort};
use crate::findings::{Finding, Kind, Location, Place};

/// The machine's ports that are in the fabric are left to the other checks.
pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { fabric, own_ports: own, .. } = *evidence;
    let outside =
        own.iter().filter(|it| it.state.has_link() && fabric.port_by_guid(it.guid).is_none());
    let (active, waiting): (Vec<_>, Vec<_>) = outside.partition(|it| it.state == PortState::Active);
    let place = |own: &OwnPort| {
        let (node, number) = (own.port.node(), own.port.number());
        let detail = format!("{}, as --port {}:{number}", own.state, node.description());
        Place { at: Location::unseen(&own.port), peer: None, detail }
    };
    let found = [
        Kind::OtherSubnet
            .warning("Its cable leads to a subnet without a master. Move it, or start one there.")
            .on(
                waiting.into_iter().map(place),
                "local port",
                "outside this subnet, and not Active",
            ),
        Kind::OtherSubnet
            .note("If that is meant, check its subnet too, with ibfab check --port.")
            .on(active.into_iter().map(place), "local port", "on another subnet"),
    ];
    findings.extend(found.into_iter().flatten());
}
