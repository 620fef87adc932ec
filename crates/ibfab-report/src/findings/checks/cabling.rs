//! Cables that break the pattern of a tree.
//!
//! Switches of one tier that share most of their parents are siblings, and are assumed to be cabled
//! alike. If siblings use the same port numbers for the same parents, each port is compared. If
//! they only have the same parents, the cables to each parent are counted. If they follow no
//! pattern, only their numbers of uplinks are compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use ibfab_text::counted;
use ibfab_topo::{Node, NodeId, Port};

use super::port_pattern::PortPattern;
use super::servers;
use crate::findings::evidence::{Evidence, TierMap, host_links, peer_node};
use crate::findings::majority::{at_least_half, count_each};
use crate::findings::{Finding, Kind, Place};

/// How many cables lead to each parent.
type Uplinks = BTreeMap<NodeId, usize>;

/// The siblings of a switch, and the number of cables that most of them have to each parent.
struct SiblingGroup {
    /// The switch and its siblings, in order of their ids.
    members: Vec<NodeId>,
    usual_uplinks: Option<Uplinks>,
}

struct CablingAudit<'a> {
    tier_map: &'a TierMap<'a>,
    /// By switch.
    uplinks: Vec<Uplinks>,
    /// Switches with the same uplinks have the same family, so it is found once for them all.
    families: HashMap<Uplinks, Rc<SiblingGroup>>,
    /// The pattern of each family, which is a switch with its siblings. Most switches share their
    /// family with others, so the pattern is computed once.
    port_patterns: HashMap<Vec<NodeId>, Option<Rc<PortPattern>>>,
    /// The greatest load of any switch of the tier at hand.
    max_load: usize,
    missing_cables: usize,
    missing: Vec<Place>,
    miswired_cables: usize,
    miswired: Vec<Place>,
    odd: Vec<Place>,
    crossed: BTreeMap<[NodeId; 2], Place>,
}

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let tier_map = &evidence.tier_map;
    let uplinks =
        tier_map.fabric.switches().map(|it| count_each(tier_map.uplinks(it).filter_map(peer_node)));
    let miswired = tier_map.miswired().into_iter().map(|cable| {
        let [one, other] = cable.ends().map(|end| tier_map.tier(end.node()));
        let detail = if one == other { "both are in one tier" } else { "it skips a tier" };
        Place::cable(cable.ends()[0]).with(detail)
    });
    let miswired: Vec<_> = miswired.collect();
    let mut audit = CablingAudit {
        tier_map,
        uplinks: uplinks.collect(),
        families: HashMap::new(),
        port_patterns: HashMap::new(),
        max_load: 0,
        missing_cables: 0,
        missing: Vec::new(),
        miswired_cables: miswired.len(),
        miswired,
        odd: Vec::new(),
        crossed: BTreeMap::new(),
    };

    for switches in tier_map.by_tier().into_values() {
        let is_joined = |it: &Node<'_>| it.links().any(|(_, far)| far.node().is_switch());
        let is_seen = |it: &Node<'_>| !it.ports().any(Port::is_blind);
        let usual =
            at_least_half(switches.iter().map(|&it| (audit.total(it.id()), it.port_count())));
        audit.max_load = switches.iter().map(|&it| audit.load(it)).max().unwrap_or(0);
        for switch in switches.into_iter().filter(is_joined).filter(is_seen) {
            if audit.load(switch) > 0
                && !audit.compare_with_siblings(switch)
                && let Some((total, _)) = usual.filter(|&(_, size)| size == switch.port_count())
            {
                audit.compare_count(switch, total);
            }
        }
    }

    let CablingAudit { missing_cables, missing, miswired_cables, miswired, odd, crossed, .. } =
        audit;
    let cause = |count, trouble| format!("{} {trouble}", counted(count, "cable"));
    let found = [
        Kind::MissingCable
            .warning("Reseat or replace the cables, or enable their ports.")
            .because(cause(missing_cables, "missing from the tree"), missing),
        Kind::MiswiredCable
            .warning("Unless that was meant, cable them as the neighbouring switches are.")
            .because(cause(miswired_cables, "out of the tree's pattern"), miswired),
        Kind::OddPort
            .note("Traffic does not suffer. Move the plugs if you find cables by their ports.")
            .because(cause(odd.len(), "between the right switches, on unusual ports"), odd),
    ];
    // Only two leaves that each have the other's rail are crossed. A single odd leaf is normal in a
    // pod that holds the end of one rail and the start of the next.
    let mutual = crossed.iter().filter(|&(&[one, other], _)| crossed.contains_key(&[other, one]));
    let crossed = Kind::CrossedRails
        .warning("Exchange its servers' plugs with those on the leaf that has their rail.")
        .on(
            mutual.map(|(_, place)| place.clone()),
            "switch",
            "with another rail than its siblings",
        );
    findings.extend(found.into_iter().filter(|finding| !finding.places.is_empty()).chain(crossed));
}

fn free_ports(switch: Node<'_>) -> impl Iterator<Item = Port<'_>> {
    switch.ports().filter(|port| port.peer().is_none())
}

/// The only free port of a switch, or else the whole switch.
pub(super) fn gap_in(switch: Node<'_>) -> Place {
    match free_ports(switch).collect::<Vec<_>>()[..] {
        [only] => Place::port(only),
        _ => Place::node(switch),
    }
}

/// Takes one from a count, unless it is 0.
fn take(counts: &mut Uplinks, parent: NodeId) -> bool {
    counts.get_mut(&parent).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

impl<'a> CablingAudit<'a> {
    fn total(&self, switch: NodeId) -> usize {
        self.uplinks[switch.index()].values().sum()
    }

    /// The number of cables that reach a switch from hosts and from the tier below.
    fn load(&self, switch: Node<'a>) -> usize {
        host_links(switch).chain(self.tier_map.downlinks(switch)).count()
    }

    /// Whether a switch has few uplinks by design: at most half the usual number, and a load that
    /// is smaller in the same proportion.
    fn is_built_smaller(&self, switch: Node<'a>, usual: usize) -> bool {
        let total = self.total(switch.id());
        2 * total <= usual && self.load(switch) * usual <= self.max_load * total
    }

    fn cables(&self, switch: NodeId, parent: NodeId) -> usize {
        self.uplinks[switch.index()].get(&parent).copied().unwrap_or(0)
    }

    fn family(&mut self, switch: NodeId) -> Rc<SiblingGroup> {
        let uplinks = &self.uplinks[switch.index()];
        if let Some(known) = self.families.get(uplinks) {
            return known.clone();
        }
        let mut members = self.siblings(switch);
        let usual_uplinks = self.pattern(&members);
        members.push(switch);
        members.sort_unstable();
        let family = Rc::new(SiblingGroup { members, usual_uplinks });
        // Switches without any uplink are no siblings of each other.
        if !uplinks.is_empty() {
            self.families.insert(uplinks.clone(), family.clone());
        }
        family
    }

    fn siblings(&self, switch: NodeId) -> Vec<NodeId> {
        let parents = &self.uplinks[switch.index()];
        let shared = count_each(parents.keys().flat_map(|&parent| {
            let children = self.tier_map.downlinks(self.tier_map.fabric.node(parent));
            children.filter_map(peer_node).collect::<BTreeSet<_>>()
        }));
        let close = shared.into_iter().filter(|&(it, n)| it != switch && 2 * n > parents.len());
        close.map(|(sibling, _)| sibling).collect()
    }

    /// The number of cables that most siblings have to each parent. `None` if the sum is more than
    /// any sibling has, which happens when uplinks do not divide evenly among the parents.
    fn pattern(&self, siblings: &[NodeId]) -> Option<Uplinks> {
        let parents = siblings.iter().flat_map(|it| self.uplinks[it.index()].keys().copied());
        let usual = |parent| at_least_half(siblings.iter().map(|&it| self.cables(it, parent)));
        let parents: BTreeSet<_> = parents.collect();
        let mut pattern: Uplinks =
            parents.into_iter().map(|it| Some((it, usual(it)?))).collect::<Option<_>>()?;
        pattern.retain(|_, cables| *cables > 0);
        let most_uplinks = siblings.iter().map(|&it| self.total(it)).max()?;
        (pattern.values().sum::<usize>() <= most_uplinks).then_some(pattern)
    }

    /// Reports how a switch differs from its siblings. Returns `false` if their pattern explains
    /// nothing, so that the caller can still compare the number of uplinks.
    fn compare_with_siblings(&mut self, switch: Node<'a>) -> bool {
        let (tier_map, family) = (self.tier_map, self.family(switch.id()));
        self.crossed.extend(servers::other_rail(tier_map.cluster, switch, &family.members));
        let ports = self.port_patterns.entry(family.members.clone());
        let ports =
            ports.or_insert_with_key(|family| PortPattern::of(tier_map, family).map(Rc::new));
        let ports = ports.clone().filter(|ports| ports.applies_to(tier_map, switch));
        // A few switches may share port numbers by chance, and then the counts say otherwise.
        match (ports, family.usual_uplinks.as_ref()) {
            (Some(ports), usual) if usual.is_none_or(|it| *it == ports.cables()) => {
                self.compare_ports(switch, &ports)
            }
            (_, usual) => usual.is_some_and(|usual| {
                let siblings = family.members.iter().copied().filter(|&it| it != switch.id());
                self.compare_parents(switch, &Vec::from_iter(siblings), usual)
            }),
        }
    }

    fn compare_ports(&mut self, switch: Node<'a>, ports: &PortPattern) -> bool {
        let (id, fabric) = (switch.id(), self.tier_map.fabric);
        let usual = count_each(switch.ports().filter_map(|port| ports.parent(port)));
        if self.is_built_smaller(switch, usual.values().sum()) {
            return true;
        }
        let mut lacking = self.lacking(id, &usual);
        let mut surplus = self.uplinks[id.index()].clone();
        surplus
            .iter_mut()
            .for_each(|(it, n)| *n = n.saturating_sub(usual.get(it).map_or(0, |n| *n)));

        // A surplus cable is more likely to be the miswired one if its port should lead to a parent
        // that lacks a cable, so such ports come first.
        let mut others: Vec<_> =
            self.tier_map.uplinks(switch).filter(|&it| !ports.is_followed_by(it)).collect();
        others.sort_by_key(|&it| !ports.parent(it).is_some_and(|it| lacking.contains_key(&it)));
        let is_short = !lacking.is_empty();
        let gaps =
            switch.ports().filter(|&it| peer_node(it).is_none() || self.tier_map.is_stray(it));
        let gaps = count_each(gaps.filter_map(|port| ports.parent(port)));
        for port in others {
            let mut is_surplus = peer_node(port).is_some_and(|parent| take(&mut surplus, parent));
            // A wrong cable may make up for one that is missing, and so seem to be needed.
            if let Some((own, expected)) =
                peer_node(port).zip(ports.parent(port)).filter(|_| !is_surplus)
            {
                let short = |parent| lacking.get(&parent).copied().unwrap_or(0);
                let gaps = |parent| gaps.get(&parent).copied().unwrap_or(0);
                if short(expected) > gaps(expected) && short(own) < gaps(own) {
                    *lacking.entry(own).or_default() += 1;
                    is_surplus = true;
                }
            }
            let is_unused = |it: &NodeId| lacking.get(it).is_some_and(|&count| count > 0);
            let expected =
                ports.parent(port).filter(is_unused).or(lacking.keys().copied().find(is_unused));
            let is_wrong = |_: &NodeId| {
                ports.parent(port).is_some()
                    || peer_node(port).is_some_and(|it| self.is_wrong_parent(id, it))
            };
            match expected.filter(|_| is_surplus).filter(is_wrong) {
                Some(expected) => {
                    take(&mut lacking, expected);
                    self.report_miswired(port, expected);
                }
                None if is_surplus => {}
                None => self.odd.push(Place::cable(port).with(match ports.parent(port) {
                    Some(parent) => {
                        format!("on its siblings this port leads to {}", fabric.node(parent))
                    }
                    None => "its siblings use other ports for that".to_owned(),
                })),
            }
        }
        for (port, usual) in ports.odd_arrivals(switch) {
            let detail = format_args!("on the switch's other parents that is port {usual}");
            self.odd.push(Place::cable(port).with(detail));
        }

        for port in free_ports(switch) {
            if let Some(parent) = ports.parent(port).filter(|&it| take(&mut lacking, it)) {
                self.report_missing(Place::port(port), switch, parent, usual[&parent], 1);
            }
        }
        // A stray cable in the port of a missing one is already reported as miswired.
        for port in
            switch.ports().filter(|&it| peer_node(it).is_some() && self.tier_map.is_stray(it))
        {
            ports.parent(port).into_iter().for_each(|parent| _ = take(&mut lacking, parent));
        }
        for (parent, count) in lacking.into_iter().filter(|&(_, count)| count > 0) {
            self.report_missing(Place::node(switch), switch, parent, usual[&parent], count);
        }
        is_short
    }

    fn compare_parents(&mut self, switch: Node<'a>, siblings: &[NodeId], usual: &Uplinks) -> bool {
        let (id, fabric) = (switch.id(), self.tier_map.fabric);
        let mut lacking = self.lacking(id, usual);
        if lacking.is_empty() {
            return false;
        } else if self.is_built_smaller(switch, usual.values().sum()) {
            return true;
        }
        let usual_of = |parent| usual.get(&parent).copied().unwrap_or(0);
        let mut surplus = self.uplinks[id.index()].clone();
        surplus.retain(|&parent, count| *count > usual_of(parent));
        let agreeing = siblings.iter().filter(|it| self.uplinks[it.index()] == *usual).count();
        let is_clear = agreeing >= 2 && 2 * agreeing >= siblings.len();
        if !surplus.keys().all(|&parent| is_clear && self.is_wrong_parent(id, parent)) {
            return false;
        }

        for (parent, count) in surplus {
            let ports: Vec<_> =
                switch.ports().filter(|&port| peer_node(port) == Some(parent)).collect();
            let mut next_expected = || {
                let expected = *lacking.iter().find(|&(_, &count)| count > 0)?.0;
                take(&mut lacking, expected).then_some(expected)
            };
            let expected_parents: Vec<_> =
                (usual_of(parent)..count).map_while(|_| next_expected()).collect();
            if expected_parents.len() == ports.len() {
                ports
                    .into_iter()
                    .zip(expected_parents)
                    .for_each(|(port, expected)| self.report_miswired(port, expected));
            } else if let Some(&expected) = expected_parents.first() {
                // Nothing says which of the parallel cables is the wrong one.
                let numbers: Vec<_> = ports.iter().map(|port| port.number().to_string()).collect();
                self.miswired_cables += expected_parents.len();
                self.miswired.push(Place::node(switch).with(format_args!(
                    "ports {} lead to {}, where its siblings have {}, and more to {}",
                    numbers.join(", "),
                    fabric.node(parent),
                    counted(usual_of(parent), "cable"),
                    fabric.node(expected),
                )));
            }
        }
        for (parent, count) in lacking.into_iter().filter(|&(_, count)| count > 0) {
            if free_ports(switch).next().is_some() {
                self.report_missing(gap_in(switch), switch, parent, usual_of(parent), count);
            }
        }
        true
    }

    fn lacking(&self, switch: NodeId, usual: &Uplinks) -> Uplinks {
        let short =
            usual.iter().map(|(&it, usual)| (it, usual.saturating_sub(self.cables(switch, it))));
        short.filter(|&(_, count)| count > 0).collect()
    }

    fn report_miswired(&mut self, port: Port<'a>, expected: NodeId) {
        let detail =
            format_args!("its siblings' cable leads to {}", self.tier_map.fabric.node(expected));
        self.miswired.push(Place::cable(port).with(detail));
        self.miswired_cables += 1;
    }

    fn report_missing(
        &mut self,
        at: Place,
        switch: Node<'a>,
        parent: NodeId,
        usual: usize,
        count: usize,
    ) {
        let has = counted(self.cables(switch.id(), parent), "cable");
        let peer = Some(self.tier_map.fabric.node(parent).into());
        self.missing
            .push(Place { peer, ..at }.with(format_args!("the two have {has}, not {usual}")));
        self.missing_cables += count;
    }

    /// Whether a surplus cable to `parent` is miswired. The siblings may simply have lost theirs,
    /// so it counts as miswired only if the parent mostly serves unrelated switches, or has more
    /// cables to this switch than to any other.
    fn is_wrong_parent(&self, switch: NodeId, parent: NodeId) -> bool {
        let children =
            self.tier_map.downlinks(self.tier_map.fabric.node(parent)).filter_map(peer_node);
        let others = count_each(children.filter(|&child| child != switch));
        let is_unrelated = |other: &NodeId| {
            let mut theirs = self.uplinks[other.index()].keys();
            !theirs.any(|&it| it != parent && self.cables(switch, it) > 0)
        };
        others.values().max().is_some_and(|&most| self.cables(switch, parent) > most)
            || 2 * others.keys().filter(|other| is_unrelated(other)).count() > others.len()
    }

    fn compare_count(&mut self, switch: Node<'a>, usual: usize) {
        let total = self.total(switch.id());
        let lacking = usual.saturating_sub(total);
        if lacking > 0
            && lacking <= free_ports(switch).count()
            && !self.is_built_smaller(switch, usual)
        {
            let detail =
                format!("{}, where most of its tier have {usual}", counted(total, "uplink"));
            self.missing.push(gap_in(switch).with(detail));
            self.missing_cables += lacking;
        }
    }
}
