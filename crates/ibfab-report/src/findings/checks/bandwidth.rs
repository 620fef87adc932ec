//! Oversubscription as built: by the cables that are there, at the rates at which they run.

use std::collections::{BTreeMap, HashSet};

use ibfab_text::counted;
use ibfab_topo::{Islands, Node, NodeId, Port};

use crate::findings::evidence::{Evidence, Job, TierMap, host_links, peer_node};
use crate::findings::finding::FindingTemplate;
use crate::findings::majority::at_least_half;
use crate::findings::{Finding, Kind, Place, Severity};

/// A subtree: switches that reach each other without going above some tier, such as a leaf or a
/// pod. Rates are in Mb/s.
#[derive(Default)]
struct Branch<'a> {
    tops: Vec<Node<'a>>,
    hosts: u64,
    /// What can reach the top switches from below.
    inflow: u64,
    uplinks: u64,
}

impl Branch<'_> {
    fn ratio(&self) -> f64 {
        self.hosts as f64 / self.uplinks as f64
    }

    /// Without `has_rates`, the ratio is one of cables, and no rate is named.
    fn place(&self, has_rates: bool) -> Place {
        let pod = match self.tops.len() - 1 {
            0 => String::new(),
            others => format!("with {} of its pod, ", counted(others, "switch")),
        };
        let (ratio, hosts, uplinks) = (self.ratio(), self.hosts / 1000, self.uplinks / 1000);
        let basis = match has_rates {
            true => format!("{hosts} Gb/s of hosts on {uplinks} Gb/s up"),
            false => "if cables without a rate are like the others".to_owned(),
        };
        Place::node(self.tops[0]).with(format_args!("{pod}{ratio:.2}:1, {basis}"))
    }
}

/// The earlier findings tell oversubscription that damage has caused from that which was designed.
pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { tier_map, comparison, job, .. } = evidence;
    let mut damaged = damaged_switches(tier_map, findings);
    // If a whole spine is gone, all leaves still look alike, and only the baseline shows the
    // damage.
    if let Some(comparison) = comparison {
        let trunks = comparison.old().cables().filter(|cable| cable.joins_switches());
        let ports = trunks.flat_map(|cable| cable.ends()).filter_map(|port| comparison.port(port));
        damaged.extend(ports.filter(|port| port.peer().is_none()).map(|port| port.node().id()));
    }
    let mut narrow = oversubscribed_branches(tier_map, job.as_ref());
    narrow.sort_by(|one, other| other.ratio().total_cmp(&one.ratio()));
    let (by_damage, by_design): (Vec<_>, Vec<_>) =
        narrow.into_iter().partition(|it| it.tops.iter().any(|top| damaged.contains(&top.id())));

    let has_rates = tier_map.fabric.has_stated_rates();
    let finding = |template: FindingTemplate, branches: Vec<Branch<'_>>, why: &str| {
        let cause = format!("oversubscribed by up to {:.2}:1{why}", branches.first()?.ratio());
        Some(template.because(cause, branches.iter().map(|it| it.place(has_rates)).collect()))
    };
    let damage = Kind::Oversubscribed.warning("Repair the uplinks of these switches first.");
    let design =
        Kind::Oversubscribed.note("Keep jobs that need full bandwidth within one of these.");
    let by_damage = finding(damage, by_damage, " where uplinks are missing or slow");
    findings.extend(by_damage.into_iter().chain(finding(design, by_design, "")));
}

/// The switches that lack an uplink, or have a slow one.
fn damaged_switches(tier_map: &TierMap<'_>, findings: &[Finding]) -> HashSet<NodeId> {
    let lower_end = |place: &Place| {
        let near = place.at.node_in(tier_map.fabric)?;
        let far = place.peer.as_ref().map_or(Some(near), |peer| peer.node_in(tier_map.fabric))?;
        Some(if tier_map.tier(near)? <= tier_map.tier(far)? { near.id() } else { far.id() })
    };
    let is_damage = |it: &&Finding| {
        matches!(it.kind, Kind::MissingCable | Kind::SlowLink) && it.severity > Severity::Note
    };
    findings.iter().filter(is_damage).flat_map(|it| &it.places).filter_map(lower_end).collect()
}

fn oversubscribed_branches<'a>(tier_map: &TierMap<'a>, job: Option<&Job<'_>>) -> Vec<Branch<'a>> {
    let fabric = tier_map.fabric;
    // Without any rate, cables are counted as if all were alike.
    let usual = at_least_half(fabric.cables().filter_map(|cable| cable.rate()));
    let usual = usual.map_or(1000, |rate| rate.data_mbps());
    let mbps = |port: Port<'_>| u64::from(port.rate().map_or(usual, |rate| rate.data_mbps()));

    // Tier by tier, each switch joins the branches beneath it into one.
    let mut islands = Islands::new(fabric.switch_count());
    let sends = |port: &Port<'_>| job.zip(port.peer()).is_none_or(|(job, host)| job.has_port(host));
    let own_hosts = |switch| host_links(switch).filter(sends).map(mbps).sum();
    let mut hosts: Vec<u64> = fabric.switches().map(own_hosts).collect();
    let (all_hosts, mut narrow) = (hosts.iter().sum::<u64>(), Vec::new());
    for switches in tier_map.by_tier().into_values() {
        for &switch in &switches {
            for child in tier_map.downlinks(switch).filter_map(peer_node) {
                let [from, to] = [child, switch.id()].map(|it| islands.root(it.index()));
                islands.join_switches(from, to);
                let joining = std::mem::take(&mut hosts[from]);
                hosts[to] += joining;
            }
        }
        let mut branches = BTreeMap::<usize, Branch<'a>>::new();
        for switch in switches {
            let root = islands.root(switch.id().index());
            let branch = branches.entry(root).or_default();
            branch.tops.push(switch);
            branch.hosts = hosts[root];
            branch.inflow +=
                tier_map.downlinks(switch).chain(host_links(switch)).map(mbps).sum::<u64>();
            branch.uplinks += tier_map.uplinks(switch).map(mbps).sum::<u64>();
        }
        narrow.extend(branches.into_values().filter(|it| {
            let demand = it.hosts.min(it.inflow).min(all_hosts - it.hosts);
            (1..demand).contains(&it.uplinks)
        }));
    }
    narrow
}
