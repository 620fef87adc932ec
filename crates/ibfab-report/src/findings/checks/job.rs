//! With `--hosts`: keeps the findings that affect a job, and adds those that only a job can have.

use std::collections::{BTreeMap, BTreeSet};

use ibfab_text::counted;
use ibfab_topo::{HostList, Port};
use ibfab_wire::{Escaped, PKey};

use crate::findings::evidence::{Evidence, Job, PortStates};
use crate::findings::{Finding, Kind, Location, Place, Severity};

/// A longer list of names would hide the rest of the finding.
const MAX_LIST_BYTES: usize = 200;

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Some(job) = &evidence.job else { return };
    *findings = findings.drain(..).filter_map(|finding| narrow(job, finding)).collect();
    findings.extend(own_findings(job, &evidence.states));
}

/// The findings that only a job can have.
fn own_findings(job: &Job<'_>, states: &PortStates<'_>) -> impl Iterator<Item = Finding> {
    let mut names = Escaped(&HostList::from_iter(&job.hosts.absent).to_string()).to_string();
    if names.len() > MAX_LIST_BYTES {
        names.replace_range(names.floor_char_boundary(MAX_LIST_BYTES).., "...");
    }
    let cause = format!("{} not on the fabric: {names}", counted(job.hosts.absent.len(), "host"));
    let absent = Kind::MissingHost
        .error("See that they are up and cabled, and that their adapters have their names.")
        .because(cause, Vec::new());
    let broken = job.breaks.iter().map(|(&switch, (lid, target))| {
        let detail = format_args!("the route to LID {lid} of {} is lost here", target.node());
        Place::node(job.fabric.node(switch)).with(detail)
    });
    let findings = [
        Some(absent).filter(|_| !job.hosts.absent.is_empty()),
        Kind::MissingAdapter.warning("Power the leaf on, or connect its uplinks.").on(
            job.stranded.clone(),
            "adapter",
            "of the job missing with a leaf",
        ),
        Kind::PartitionMismatch.error("Make the job's hosts full members of one partition.").on(
            hosts_without_shared_partition(job, states),
            "host",
            "that cannot talk to another of the job",
        ),
        Kind::SplitFabric.error("Cable them to the rest, or give the job other hosts.").on(
            job.apart.iter().copied().map(Place::cable),
            "adapter",
            "that no cable joins to the rest of the job",
        ),
        Kind::Unreachable
            .error("Have the master route again. ibfab trace follows any one route.")
            .on(broken, "switch", "where routes between the job's hosts are lost"),
    ];
    findings.into_iter().flatten()
}

/// The hosts that share no partition with some other host of the job. Two hosts can talk if any
/// of their ports can. Hosts with the same P_Keys are judged together.
fn hosts_without_shared_partition(job: &Job<'_>, states: &PortStates<'_>) -> Vec<Place> {
    let same_host = |one: &Port<'_>, next: &Port<'_>| {
        one.node().host_name().is_some() && one.node().host_name() == next.node().host_name()
    };
    let mut kinds = BTreeMap::<Vec<PKey>, Vec<Port<'_>>>::new();
    for ports in job.hosts.ports.chunk_by(same_host) {
        let tables: Option<Vec<_>> = ports.iter().map(|&port| states.p_keys(port)).collect();
        let keys = tables.map(|tables| BTreeSet::from_iter(tables.concat()));
        keys.into_iter().for_each(|it| kinds.entry(Vec::from_iter(it)).or_default().push(ports[0]));
    }
    let mut places = Vec::new();
    for (keys, hosts) in &kinds {
        let is_apart =
            |theirs: &[PKey]| !keys.iter().any(|it| theirs.iter().any(|&key| it.matches(key)));
        let others = kinds.iter().filter(|(theirs, _)| is_apart(theirs)).flat_map(|(_, it)| it);
        let others: Vec<_> = others.take(2).collect();
        places.extend(hosts.iter().filter_map(|host| {
            let other = others.iter().find(|&&other| other != host)?.node();
            let detail =
                format_args!("it shares no partition with {other}, but as limited members");
            Some(Place::port(*host).with(detail))
        }));
    }
    places
}

/// The part of a finding about the whole fabric that affects the job, if any part does.
fn narrow(job: &Job<'_>, mut finding: Finding) -> Option<Finding> {
    use Kind::*;
    let all = finding.places.len();
    match finding.kind {
        SinglePointOfFailure | SingleCabledHosts | Unbalanced | Unreachable | SplitFabric => {
            return None;
        }
        DamagedFile | PartialFabric | NoMaster | SeveralMasters | Oversubscribed => {
            return Some(finding);
        }
        CreditLoop => {
            return finding.places.iter().any(|it| job.uses(&it.at)).then_some(finding);
        }
        // No packet uses a missing cable, so it is only a note. If the remaining cables are too
        // few, the finding on oversubscription says so.
        MissingCable => {
            finding.severity = Severity::Note;
            let is_on_the_way = |it: &Location| job.crosses(it) && job.leaves_a_switch();
            finding.places.retain(|it| is_on_the_way(&it.at) && it.peer.iter().all(is_on_the_way));
        }
        _ if all == 0 => return Some(finding),
        _ => finding.places.retain(|it| job.uses(&it.at) || it.peer.iter().any(|it| job.uses(it))),
    }
    if finding.places.len() < all {
        finding.cause += &format!(", of which the job meets {}", finding.places.len());
    }
    (!finding.places.is_empty()).then_some(finding)
}
