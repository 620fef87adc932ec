//! LIDs and GIDs that are missing, or claimed twice.

use std::collections::BTreeMap;

use ibfab_scan::Register;
use ibfab_topo::{Fabric, Port};
use ibfab_wire::smp::GuidInfo;
use ibfab_wire::{Gid, Guid};

use crate::findings::evidence::{Evidence, LiveSubnet, has_lids};
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let (fabric, live) = (evidence.fabric, evidence.live.as_ref());
    let found = [duplicate_lids(fabric), missing_lids(fabric), live.and_then(duplicate_gids)];
    findings.extend(found.into_iter().flatten());
}

/// A port without a link may keep an old LID, which harms nobody.
fn addressable(fabric: &Fabric) -> impl Iterator<Item = Port<'_>> {
    fabric.end_ports().filter(|port| port.node().is_switch() || port.peer().is_some())
}

/// Each port that shares an address with another port, with the lowest such address. They are
/// sorted by address.
fn clashes<'a, A: Ord + Copy>(claims: impl Iterator<Item = (A, Port<'a>)>) -> Vec<(A, Port<'a>)> {
    let mut owners = BTreeMap::<A, Vec<Port<'a>>>::new();
    claims.for_each(|(address, port)| owners.entry(address).or_default().push(port));
    let mut seen = std::collections::HashSet::new();
    let shared = owners.into_iter().filter(|(_, ports)| ports.iter().any(|&it| it != ports[0]));
    shared
        .flat_map(|(address, ports)| ports.into_iter().map(move |port| (address, port)))
        .filter(|(_, port)| seen.insert(port.id()))
        .collect()
}

fn duplicate_lids(fabric: &Fabric) -> Option<Finding> {
    let claims = addressable(fabric).flat_map(|port| port.lids().map(move |lid| (lid, port)));
    let places = clashes(claims).into_iter();
    Kind::DuplicateLid
        .error("Have the master sweep again. If they stay, look for a second subnet manager.")
        .on(
            places.map(|(lid, port)| Place::port(port).with(format_args!("LID {lid}"))),
            "port",
            "with the LID of another",
        )
}

fn missing_lids(fabric: &Fabric) -> Option<Finding> {
    let bare = addressable(fabric).filter(|port| port.lid().is_none());
    Kind::MissingLid
        .error("See the master's log for why it has not configured them.")
        .on(bare.map(Place::port), "port", "without a LID")
        .filter(|_| has_lids(fabric))
}

/// Finds GIDs that clash by way of an alias GUID. Discovery itself finds duplicate port GUIDs.
fn duplicate_gids(live: &LiveSubnet<'_>) -> Option<Finding> {
    let claims = addressable(live.fabric).filter_map(|port| {
        let (place, prefix) = (live.place(port)?, live.info(port)?.gid_prefix());
        let blocks = live.subnet.tables_of(place);
        let aliases = blocks
            .filter(|item| matches!(item.register, Register::Guids { .. }))
            .filter_map(|item| live.subnet.attribute::<GuidInfo>(item))
            .flat_map(|block| block.guids());
        let guids = aliases.chain([port.guid()]).filter(|&guid| guid != Guid::ZERO);
        Some(guids.map(move |guid| (Gid::from_parts(prefix, guid), port)))
    });
    let places = clashes(claims.flatten()).into_iter();
    Kind::DuplicateGid.error("Give the virtual function on one of them another GUID.").on(
        places.map(|(gid, port)| Place::port(port).with(format_args!("GID {gid}"))),
        "port",
        "with the GID of another",
    )
}
