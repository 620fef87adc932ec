//! Where the fabric could not be read, by our scan or by the tool that saved it.

use ibfab_text::counted;
use ibfab_topo::{Fabric, Gap, GapCause, Port};

use crate::findings::evidence::Evidence;
use crate::findings::{Finding, Kind, Place};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let fabric = evidence.fabric;
    let is_damage_reported = findings.iter().any(|it| it.kind == Kind::DamagedFile);
    let out_of_reach =
        Kind::PartialFabric.error("Discover the fabric again, with no limit on hops.");
    let hidden = Kind::PartialFabric
        .error("Discover it from a full member of the default partition, or by SMPs.");
    let places =
        |cause| located(fabric).filter(move |it| it.1.cause == cause).map(|it| Place::port(it.0));
    let found = [
        unseen_nodes(fabric),
        duplicate_guids(fabric),
        unplaced(fabric),
        from_a_damaged_file(fabric).filter(|_| !is_damage_reported),
        out_of_reach.on(places(GapCause::Unexplored), "link", "that discovery did not follow"),
        hidden.on(places(GapCause::Hidden), "link", "to a node that subnet administration hides"),
    ];
    findings.extend(found.into_iter().flatten());
}

/// Whether more is missing than single nodes behind known ports, so that the fabric's pattern
/// cannot be trusted.
pub(in crate::findings) fn is_much_missing(fabric: &Fabric) -> bool {
    let is_wide = |gap: &Gap| matches!(gap.cause, GapCause::Unexplored | GapCause::Hidden);
    fabric.gaps().iter().any(is_wide)
        || from_a_damaged_file(fabric).is_some()
        || without_a_place(fabric).next().is_some()
}

fn located(fabric: &Fabric) -> impl Iterator<Item = (Port<'_>, &Gap)> {
    let mut gaps: Vec<_> =
        fabric.gaps().iter().filter_map(|gap| Some((gap.port_in(fabric)?, gap))).collect();
    gaps.sort_by_key(|(port, _)| port.id());
    gaps.into_iter()
}

/// The gaps that cannot be tied to a port. `iblinkinfo` does not say where it ran, so its timeouts
/// have no port. They are left out if its rows mark the same ports.
fn without_a_place(fabric: &Fabric) -> impl Iterator<Item = &Gap> {
    let are_marked = fabric.origin().is_none() && located(fabric).next().is_some();
    let gaps = fabric.gaps().iter().filter(|gap| gap.cause != GapCause::DamagedFile);
    gaps.filter(move |gap| gap.port_in(fabric).is_none() && !are_marked)
}

fn unseen_nodes(fabric: &Fabric) -> Option<Finding> {
    use GapCause::{DuplicateGuid, Hidden, Unexplored};
    let unseen =
        located(fabric).filter(|it| !matches!(it.1.cause, DuplicateGuid(_) | Hidden | Unexplored));
    Kind::UnseenNode
        .error("Check the driver and firmware of the node at the far end, and its M_Key.")
        .on(
            unseen.map(|(port, gap)| Place::cable(port).with(gap)),
            "link",
            "to a node that cannot be read",
        )
}

fn duplicate_guids(fabric: &Fabric) -> Option<Finding> {
    let places = located(fabric).filter_map(|(port, gap)| {
        let GapCause::DuplicateGuid(guid) = gap.cause else { return None };
        let first = fabric.node_by_guid(guid).or_else(|| fabric.port_by_guid(guid).map(Port::node));
        let first = first.map_or_else(|| guid.to_string(), |node| node.to_string());
        Some(Place::port(port).with(format_args!("leads to a twin of {first}")))
    });
    Kind::DuplicateGuid
        .error("Give one of the two another GUID with its maker's firmware tool, or unplug it.")
        .on(places, "link", "to a node with the GUID of another")
}

fn from_a_damaged_file(fabric: &Fabric) -> Option<Finding> {
    let gap = fabric.gaps().iter().find(|gap| gap.cause == GapCause::DamagedFile)?;
    let template = Kind::DamagedFile.error("Start again from a whole dump: ibfab discover > FILE");
    Some(template.because(format!("the fabric was {gap}"), Vec::new()))
}

fn unplaced(fabric: &Fabric) -> Option<Finding> {
    let mut gaps = without_a_place(fabric);
    let (first, count) = (gaps.next()?, 1 + gaps.count());
    let cause = format!(
        "part of the fabric could not be read: {first}{}",
        if count > 1 {
            format!(", and {}", counted(count - 1, "more failure"))
        } else {
            String::new()
        }
    );
    let template =
        Kind::PartialFabric.error("Run ibfab check on the live fabric, which names the ports.");
    Some(template.because(cause, Vec::new()))
}
