//! Builds a fabric from a [`RawTopology`], and warns where the file is incomplete or contradicts
//! itself.
//!
//! A dump lists each cable from both ends, so a cable that is listed once shows that it was cut short.

use std::fmt::Display;

use ibfab_wire::{Escaped, Lid};

use super::problem::{ReadError, Warning, WarningKind};
use super::raw::{End, Name, PortListing, RawNode, RawTopology};
use crate::{BuildError, Fabric, FabricBuilder, Gap, GapCause, NodeId, NodeKey, Port, graph};

pub(super) fn build_fabric(mut raw: RawTopology<'_>) -> Result<(Fabric, Vec<Warning>), ReadError> {
    raw.warn_of_skipped_lines();
    let mut builder = FabricBuilder::new();
    let keys: Vec<_> = raw.nodes.iter().map(|n| Some(builder.add_node(n.spec.clone()?))).collect();
    raw.warnings.extend(raw.nodes.iter().filter(|node| node.spec.is_none()).map(undefined));

    let RawTopology { listings, warnings, .. } = &mut raw;
    listings.retain_mut(|listing| {
        listing.far.take_if(|far| keys[far.node].is_none());
        let refusal = connect(&mut builder, &keys, listing).err();
        let warning =
            refusal.map(|error| contradiction(listing, format!("{error}: line left out")));
        warning.map(|warning| warnings.push(warning)).is_none()
    });
    // What a port says of itself comes last, and so overrules what its neighbours say.
    let far_ends = listings.iter().filter_map(|listing| listing.far);
    for end in far_ends.chain(listings.iter().map(|listing| listing.near)) {
        if let Some(key) = keys[end.node] {
            builder.set_addresses((key, end.number), end.guid, end.lid, end.lmc);
        }
    }

    for &(node, number, label) in &raw.labels {
        // A port that does not exist has earned its warning with its cable.
        keys[node].into_iter().for_each(|key| _ = builder.set_panel_label((key, number), label));
    }
    builder.set_lacks_node_guids(raw.lacks_node_guids);

    let mut fabric = builder.build().map_err(|problem| impossible(&raw, problem))?;
    fabric.set_origin(raw.origin);
    let mut warnings = cross_check(&raw, &fabric);
    warnings.append(&mut add_gaps(&raw, &mut fabric));
    warnings.append(&mut raw.warnings);
    // Whatever is written from this fabric must not pass for whole either.
    let is_cut_short = warnings.iter().any(|warning| warning.kind() == WarningKind::Incomplete);
    fabric.add_gaps(is_cut_short.then(|| Gap::new(GapCause::DamagedFile)));
    warnings.sort_by_key(Warning::line);
    Ok((fabric, warnings))
}

/// Records where the file says that the fabric could not be read.
fn add_gaps(raw: &RawTopology<'_>, fabric: &mut Fabric) -> Vec<Warning> {
    let mut gaps: Vec<_> =
        raw.discovery_errors.iter().map(|it| (it.line, it.locate(fabric))).collect();
    // The tools tell of one timeout in two lines, of which only the second says where.
    if gaps.iter().any(|(_, gap)| gap.route.is_some()) {
        gaps.retain(|(_, gap)| *gap != Gap::new(GapCause::Silent));
    }
    let warn = |&(line, gap): &(usize, Gap)| {
        let place = gap.port_in(fabric).map(|port| format!(" behind {port}")).unwrap_or_default();
        Warning::new(
            line,
            WarningKind::Partial,
            format!("part of the fabric is missing{place}: {gap}"),
        )
    };
    let warnings = gaps.iter().map(warn).collect();
    fabric.add_gaps(gaps.into_iter().map(|(_, gap)| gap));
    warnings
}

fn connect(
    builder: &mut FabricBuilder,
    keys: &[Option<NodeKey>],
    listing: &PortListing,
) -> Result<(), BuildError> {
    let port = |end: End| Some((keys[end.node]?, end.number));
    match (port(listing.near), listing.far.and_then(port)) {
        (Some(near), Some(far)) => builder.connect(near, far, listing.rate),
        _ => Ok(()),
    }
}

/// Holds each line against the fabric that came of them all.
fn cross_check(raw: &RawTopology<'_>, fabric: &Fabric) -> Vec<Warning> {
    let id = |node: &RawNode<'_>| Some(fabric.node_by_guid(node.spec.as_ref()?.guid)?.id());
    let ids: Vec<Option<NodeId>> = raw.nodes.iter().map(id).collect();
    let port = |end: End| fabric.node(ids[end.node]?).port(end.number);
    let cables = || raw.listings.iter().filter_map(|it| Some((it, port(it.near)?, port(it.far?)?)));

    let mut is_listed = vec![false; fabric.port_count()];
    cables().for_each(|(_, near, _)| is_listed[near.id().index()] = true);
    let mut warnings = Vec::new();
    for (listing, _, far) in cables() {
        let is_excused = raw.lists_cables_once || raw.lacks_host_records && is_a_host(far);
        if !is_listed[far.id().index()] && !is_excused {
            let message = format!("{far} does not list this cable: was the file cut short?");
            warnings.push(Warning::new(listing.line, WarningKind::Incomplete, message));
        }
        warnings.extend(disagreement(listing, far).map(|it| contradiction(listing, it)));
    }
    if cables().next().is_none() {
        let line = raw.nodes.last().map_or(1, |node| node.line);
        let message = "there is no cable: was the file cut short?";
        warnings.push(Warning::new(line, WarningKind::Incomplete, message));
    }
    warnings
}

/// A port that is only ever named by its neighbour, with a higher number, is a missing switch's.
fn is_a_host(port: Port<'_>) -> bool {
    !port.node().is_switch() && port.number().get() <= 2
}

/// What `listing` says of its far end that the fabric does not bear out.
fn disagreement(listing: &PortListing, far: Port<'_>) -> Option<String> {
    fn differ<T: PartialEq + Display>(what: &str, here: Option<T>, kept: T) -> Option<String> {
        let here = here.filter(|here| *here != kept)?;
        Some(format!("{what} {here} here, but {kept} elsewhere, which was kept"))
    }
    let said = listing.far?;
    let difference = differ("GUID", said.guid.filter(|_| !far.node().is_switch()), far.guid())
        .or_else(|| {
            differ("LID", said.lid.filter(|&lid| lid != Lid::UNASSIGNED), far.reported_lid())
        })
        .or_else(|| differ("rate", listing.rate, far.rate()?))?;
    Some(format!("{far} has {difference}"))
}

fn contradiction(listing: &PortListing, message: String) -> Warning {
    Warning::new(listing.line, WarningKind::Contradiction, message)
}

fn undefined(node: &RawNode<'_>) -> Warning {
    let id = match node.name {
        Name::Guid(node_type, guid) => graph::usual_id(node_type, guid).to_string(),
        Name::Id(id) => Escaped(id).to_string(),
    };
    let message =
        format!("\"{id}\" is never defined, so its cables were left out: was the file cut short?");
    Warning::new(node.line, WarningKind::Incomplete, message)
}

/// Finds the line to blame: the last one that claims the GUID.
fn impossible(raw: &RawTopology<'_>, problem: BuildError) -> ReadError {
    let guid = match problem {
        BuildError::DuplicateNodeGuid { guid, .. } | BuildError::DuplicatePortGuid { guid, .. } => {
            Some(guid)
        }
        _ => None,
    };
    let is_at_fault = |spec: &crate::NodeSpec| Some(spec.guid) == guid || !spec.is_possible();
    let nodes = raw.nodes.iter().filter(|node| node.spec.as_ref().is_some_and(is_at_fault));
    let ports = raw.listings.iter().filter(|it| guid.is_some() && it.near.guid == guid);
    let line = nodes.map(|node| node.line).chain(ports.map(|listing| listing.line)).max();
    ReadError::Impossible { line: line.unwrap_or(1), problem }
}
