//! How a fabric differs from its plan, or from an earlier dump.

use ibfab_text::{Quoted, counted};
use ibfab_topo::{Baseline, Change, Comparison, Node, Port};
use ibfab_wire::Escaped;

use crate::findings::evidence::Evidence;
use crate::findings::finding::FindingTemplate;
use crate::findings::{Finding, Kind, Place, Severity};

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Some(comparison) = &evidence.comparison else { return };
    let (mut changes, baseline) = (comparison.changes(), comparison.baseline());
    changes.retain(|change| !is_behind_missing_switch(change, comparison));
    changes.sort_by_key(|change| severity(change, baseline));
    let (against, next_step) = match baseline {
        Baseline::Plan => ("against the plan", "Cable it as planned, or correct the plan."),
        _ => ("since the earlier dump", "If that was meant, save a new dump."),
    };

    let class = |change: &Change<'_>| (change.kind(), severity(change, baseline));
    let finding = |alike: &[Change<'_>]| {
        let (name, severity) = class(&alike[0]);
        let (noun, verb) = name.split_once('_').unwrap_or(("thing", name));
        let mut cause =
            format!("{} {verb} {against}", counted(alike.len(), &noun.replace("lid", "LID")));
        let places: Vec<_> = alike.iter().filter_map(|&change| place(change, comparison)).collect();
        if let (Change::NodeMissing(node), true) = (alike[0], places.is_empty()) {
            cause += &format!(", such as {node}");
        }
        FindingTemplate { severity, kind: Kind::Changed, next_step }.because(cause, places)
    };
    let found = changes.chunk_by(|one, other| class(one) == class(other)).map(finding);
    findings.extend(found.chain(reordered(comparison)));
}

/// Removes what was inferred from the fabric's pattern, if a plan says where the cables belong.
pub(super) fn prefer_plan(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Some(comparison) = &evidence.comparison else { return };
    if comparison.baseline() == Baseline::Plan {
        findings.retain(|finding| match finding.kind {
            Kind::MissingCable | Kind::MiswiredCable => !comparison.covers_switch_cables(),
            Kind::CrossedRails | Kind::MissingAdapter | Kind::OddPort => false,
            _ => true,
        });
    }
}

fn reordered(comparison: &Comparison<'_>) -> Option<Finding> {
    let pair =
        |[planned, built]: &[&str; 2]| format!("{} for {}", Escaped(planned), Escaped(built));
    let pairs: Vec<_> = comparison.reordered_adapters().iter().map(pair).collect();
    let cause = format!(
        "nearly all servers have their adapters in another order than planned: {}",
        pairs.join(", ")
    );
    let next_step = "Their rails are crossed, unless the drivers count so. If they do, put their names in the plan.";
    (!pairs.is_empty()).then(|| Kind::Changed.warning(next_step).because(cause, Vec::new()))
}

/// Hosts that are gone with their switch are not listed: the switch's place counts them.
fn is_behind_missing_switch(change: &Change<'_>, comparison: &Comparison<'_>) -> bool {
    let Change::NodeMissing(node) = *change else { return false };
    let is_missing = |far: Node<'_>| far.is_switch() && comparison.node(far).is_none();
    !node.is_switch()
        && node.links().count() > 0
        && node.links().all(|(_, far)| is_missing(far.node()))
}

/// Growth and repairs are notes. Losses, and any difference from a plan, are warnings.
fn severity(change: &Change<'_>, baseline: Baseline) -> Severity {
    match change {
        Change::RateChanged { old, new, .. } if new.rate() > old.rate() => Severity::Note,
        // A switch without management cannot be given a name.
        Change::NodeRenamed { new, .. } if new.is_switch() && new.has_factory_name() => {
            Severity::Note
        }
        Change::NodeMissing(_)
        | Change::CableMissing(_)
        | Change::CableMoved { .. }
        | Change::RateChanged { .. } => Severity::Warning,
        _ if baseline == Baseline::Plan => Severity::Warning,
        _ => Severity::Note,
    }
}

/// What is gone is shown at the port that it was cabled to, if that is still there.
fn place<'a>(change: Change<'a>, comparison: &Comparison<'a>) -> Option<Place> {
    let today = |port: Port<'_>| comparison.port(port);
    // A plan's GUIDs are made up, and would only mislead.
    let name = |node: Node<'_>| match comparison.baseline() {
        Baseline::Plan => format!("{}", Quoted(node.description())),
        _ => node.to_string(),
    };
    let should_lead_to = |far: Port<'_>| match today(far) {
        Some(far) => format!("should lead to {far}"),
        None => format!("should lead to {} port {}", name(far.node()), far.number()),
    };
    Some(match change {
        Change::NodeMissing(node) => {
            let port = node.links().find_map(|(_, far)| today(far))?;
            let hosts = node.links().filter(|(_, far)| !far.node().is_switch()).count();
            let with_hosts = match hosts {
                1.. if node.is_switch() => format!(", which has {}", counted(hosts, "adapter")),
                _ => String::new(),
            };
            Place::port(port).with(format_args!("should lead to {}{with_hosts}", name(node)))
        }
        Change::CableMissing(cable) => {
            let [near, far] = cable.ends();
            Place::port(today(near)?).with(should_lead_to(far))
        }
        Change::CableMoved { port, old_peer, .. } => {
            Place::cable(port).with(should_lead_to(old_peer))
        }
        Change::NodeAdded(node) if node.is_switch() => Place::node(node),
        Change::NodeAdded(node) => Place::cable(node.usual_port()),
        Change::NodeRenamed { old, new, .. } if comparison.baseline() == Baseline::Plan => {
            Place::node(new).with(format_args!("the plan calls it {}", name(old)))
        }
        Change::NodeReplaced { old, new, .. } | Change::NodeRenamed { old, new, .. } => {
            Place::node(new).with(format_args!("was {old}"))
        }
        Change::CableAdded(cable) => Place::cable(cable.ends()[0]),
        Change::RateChanged { old, new, .. } => {
            Place::cable(new.ends()[0]).with(format_args!("{}, not {}", new.rate()?, old.rate()?))
        }
        Change::LidChanged { old, new, .. } => {
            Place::port(new).with(format_args!("LID {}, not {}", new.lid()?, old.lid()?))
        }
        _ => return None,
    })
}
