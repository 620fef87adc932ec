//! Which port leads to which parent, where sibling switches all use the same numbers.

use std::collections::BTreeMap;

use ibfab_topo::{Node, NodeId, Port};
use ibfab_wire::PortNum;

use crate::findings::evidence::{TierMap, peer_node};
use crate::findings::majority::{count_each, strict_majority};

#[derive(Debug)]
pub(super) struct PortPattern(BTreeMap<PortNum, NodeId>);

impl PortPattern {
    /// The pattern of a switch and its siblings. `None` unless three in four of their uplinks
    /// follow it.
    pub(super) fn of<'a>(tier_map: &TierMap<'a>, family: &[NodeId]) -> Option<Self> {
        let mut votes = BTreeMap::<_, Vec<_>>::new();
        for port in family.iter().flat_map(|&it| tier_map.uplinks(tier_map.fabric.node(it))) {
            votes.entry(port.number()).or_default().extend(peer_node(port));
        }
        let usual = |(&number, parents): (&PortNum, &Vec<NodeId>)| {
            let parent = strict_majority(parents.iter().copied())?;
            (2 * parents.len() >= family.len()).then_some((number, parent))
        };
        let pattern = Self(votes.iter().filter_map(usual).collect());
        let cables =
            votes.iter().flat_map(|(number, parents)| parents.iter().map(move |it| (number, it)));
        let following =
            cables.clone().filter(|&(number, parent)| pattern.0.get(number) == Some(parent));
        (4 * following.count() >= 3 * cables.count()).then_some(pattern)
    }

    /// The parent that a port of this number leads to.
    pub(super) fn parent(&self, port: Port<'_>) -> Option<NodeId> {
        self.0.get(&port.number()).copied()
    }

    /// How many ports lead to each parent.
    pub(super) fn cables(&self) -> BTreeMap<NodeId, usize> {
        count_each(self.0.values().copied())
    }

    pub(super) fn is_followed_by(&self, port: Port<'_>) -> bool {
        peer_node(port).is_some() && peer_node(port) == self.parent(port)
    }

    /// Whether the switch was meant to follow the pattern. It was not if most of its uplinks
    /// differ.
    pub(super) fn applies_to<'a>(&self, tier_map: &TierMap<'a>, switch: Node<'a>) -> bool {
        let following = tier_map.uplinks(switch).filter(|&port| self.is_followed_by(port)).count();
        2 * following >= tier_map.uplinks(switch).count() || self.0.len() <= 3
    }

    /// The uplinks that arrive at another port number of their parent than the switch's other
    /// uplinks do at theirs. Each comes with the usual number.
    pub(super) fn odd_arrivals<'a>(&self, switch: Node<'a>) -> Vec<(Port<'a>, PortNum)> {
        // With parallel cables, the first cable to each parent is compared with the other first
        // cables, the second with the second ones, and so on.
        let (mut turns, mut by_turn) = (BTreeMap::new(), BTreeMap::<usize, Vec<_>>::new());
        for (&number, &parent) in &self.0 {
            let turn = turns.entry(parent).and_modify(|turn| *turn += 1).or_insert(0);
            let port = switch.port(number).filter(|&port| self.is_followed_by(port));
            by_turn
                .entry(*turn)
                .or_default()
                .extend(port.and_then(|it| Some((it, it.peer()?.number()))));
        }
        let mut odd = Vec::new();
        for cables in by_turn.into_values() {
            let votes = count_each(cables.iter().map(|&(_, far)| far));
            let is_clear = |count: usize| count >= 3 && 4 * count >= 3 * cables.len();
            if let Some((usual, _)) = votes.into_iter().find(|&(_, count)| is_clear(count)) {
                odd.extend(cables.iter().filter(|it| it.1 != usual).map(|it| (it.0, usual)));
            }
        }
        odd
    }
}
