//! Finds the turns that may be made while old and new LFTs are mixed, so that no transient credit
//! loop forms.
//!
//! Usually the channel dependency graph (CDG) of all mixes of the two is acyclic, and the entries
//! may change in any order. If it has a cycle, as when a tree's gate moves, the change is made
//! under two acyclic CDGs in turn: the first has all the old turns, and the second has all the new
//! ones. In between, the entries that still make a turn outside the second CDG are emptied.

use rayon::prelude::*;

use crate::algorithms::{AcyclicCdg, TurnIndex, changed_lids};
use crate::graph::PackedLink;
use crate::{BLOCK, NO_ROUTE, SwitchGraph, Tables, traversal};

/// For each turn, whether it is in the set.
pub(super) type TurnSet = Vec<bool>;

/// Where the packets that count start out for a LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sources {
    None,
    Hosts,
    All,
}

/// The traffic for which both tables are free of credit loops.
pub(super) struct CheckedTraffic<'a> {
    graph: &'a SwitchGraph,
    index: TurnIndex,
    by_lid: Vec<Sources>,
}

/// A change in which some mix of old and new entries would have a credit loop.
pub(super) struct Transition<'a> {
    pub(super) traffic: CheckedTraffic<'a>,
    /// The turns that may be made first, unless the old tables make none outside `last`.
    pub(super) first: Option<TurnSet>,
    pub(super) last: TurnSet,
}

impl<'a> Transition<'a> {
    /// `None` if no mix has a credit loop, or if one of the tables has one by itself.
    pub(super) fn new(graph: &'a SwitchGraph, old: &Tables, new: &Tables) -> Option<Self> {
        let changed = changed_lids(old, new);
        let unchanged: Vec<_> = changed.iter().map(|is_changed| !is_changed).collect();
        // Some engines promise nothing for the traffic of switches.
        for sources in [(Sources::All, Sources::Hosts), (Sources::Hosts, Sources::None)] {
            let traffic = CheckedTraffic::new(graph, new.width(), sources);
            let staying = traffic.turns([new, new], &unchanged);
            let turns = |tables| union(traffic.turns(tables, &changed), &staying);
            let mixed = turns([old, new]);
            if !traffic.has_cycle(&mixed) {
                return None;
            }
            let [old, new] = [old, new].map(|tables| turns([tables, tables]));
            if !traffic.has_cycle(&old) && !traffic.has_cycle(&new) {
                let last = traffic.extend(&new, [&old, &mixed]);
                let is_in_last = old.iter().zip(&last).all(|(&old, &last)| last || !old);
                let first = (!is_in_last).then(|| traffic.extend(&old, [&new, &mixed]));
                return Some(Self { traffic, first, last });
            }
        }
        None
    }
}

fn union(mut turns: TurnSet, more: &TurnSet) -> TurnSet {
    turns.iter_mut().zip(more).for_each(|(is_made, more)| *is_made |= more);
    turns
}

impl<'a> CheckedTraffic<'a> {
    fn new(
        graph: &'a SwitchGraph,
        width: usize,
        (to_hosts, to_switches): (Sources, Sources),
    ) -> Self {
        let mut by_lid = vec![Sources::None; width];
        for to in graph.destinations() {
            let lids = by_lid.get_mut(to.lids.clone()).unwrap_or_default();
            lids.fill(if to.is_host() { to_hosts } else { to_switches });
        }
        Self { graph, index: TurnIndex::new(graph), by_lid }
    }

    /// The turns that are made towards the `wanted` LIDs, if each switch may forward by either
    /// table.
    fn turns(&self, tables: [&Tables; 2], wanted: &[bool]) -> TurnSet {
        let blocks = self.by_lid.len() / BLOCK;
        let share = blocks.div_ceil(rayon::current_num_threads()).max(1);
        let shares = (0..blocks).into_par_iter().chunks(share);
        let each = shares.map(|blocks| self.turns_in(&blocks, tables, wanted));
        each.reduce_with(|one, other| union(one, &other))
            .unwrap_or_else(|| vec![false; self.index.count()])
    }

    fn turns_in(&self, blocks: &[usize], tables: [&Tables; 2], wanted: &[bool]) -> TurnSet {
        let graph = self.graph;
        let mut entries = [(); 2].map(|()| vec![[NO_ROUTE; BLOCK]; graph.switch_count()]);
        let (mut made, mut onward) = (vec![false; self.index.count()], OnwardPorts::new(graph));
        for &block in blocks {
            let first = block * BLOCK;
            let [from_hosts, from_all] = [Sources::Hosts, Sources::All].map(|sources| {
                let counts = |it: &usize| wanted[first + it] && self.by_lid[first + it] == sources;
                (0..BLOCK).filter(counts).collect::<Vec<_>>()
            });
            if from_hosts.is_empty() && from_all.is_empty() {
                continue;
            }
            for (entries, tables) in entries.iter_mut().zip(tables) {
                let blocks = tables.rows().map(|(_, row)| row.as_chunks::<BLOCK>().0[block]);
                entries.iter_mut().zip(blocks).for_each(|(entries, ports)| *entries = ports);
            }
            for entry in from_hosts {
                let ports =
                    graph.switches().map(|at| [entries[0][at][entry], entries[1][at][entry]]);
                self.mix(first + entry, ports).for_each_turn(|_, turn| made[turn] = true);
            }

            // Where every entry counts, it is enough to look one hop ahead.
            // Most blocks are the same in both tables, on a switch and on all its neighbours.
            let differs = |&switch: &usize| entries[0][switch] != entries[1][switch];
            let mut is_before_change = vec![false; graph.switch_count()];
            for next in graph.switches().filter(differs).flat_map(|at| graph.neighbours(at)) {
                is_before_change[next] = true;
            }
            for switch in graph.switches() {
                for own in &entries[..=usize::from(differs(&switch))] {
                    for ahead in &entries[..=usize::from(is_before_change[switch])] {
                        onward.add(switch, &own[switch], ahead, &from_all);
                    }
                }
            }
        }
        for (link, ends) in graph.links().iter().enumerate() {
            for next in graph.link_indices(ends.to) {
                made[self.index.of(link, next)] |= onward.has(link, next);
            }
        }
        made
    }

    /// Whether the CDG of these turns has a cycle.
    fn has_cycle(&self, turns: &TurnSet) -> bool {
        let links = self.graph.links();
        let onward = |link: usize| {
            let is_made = move |&next: &usize| turns[self.index.of(link, next)];
            self.graph.link_indices(links[link].to).filter(is_made)
        };
        traversal::has_cycle(links.len(), onward)
    }

    /// `base`, with as many of the `further` turns as close no cycle.
    fn extend(&self, base: &TurnSet, further: [&TurnSet; 2]) -> TurnSet {
        let members = |set: &TurnSet| -> Vec<_> {
            TurnIndex::all(self.graph)
                .zip(set)
                .filter(|&(_, &is_in)| is_in)
                .map(|it| it.0)
                .collect()
        };
        let (mut acyclic, mut all) =
            (AcyclicCdg::with_turns(self.graph, &members(base)), base.clone());
        for (link, onward) in further.into_iter().flat_map(members) {
            all[self.index.of(link, onward)] = acyclic.take(link, onward);
        }
        all
    }

    /// The routes to `lid` if each switch may send by either of two ports.
    pub(super) fn mix(&self, lid: usize, ports: impl Iterator<Item = [u8; 2]>) -> Mix<'_> {
        let (graph, sources) = (self.graph, self.by_lid[lid]);
        let link = |switch, port| {
            graph.follow(switch, port).map(|(link, next)| PackedLink::new(link, next))
        };
        let exits = ports.enumerate().map(|(switch, [one, other])| {
            [link(switch, one), link(switch, if other == one { NO_ROUTE } else { other })]
        });
        let is_reached = vec![sources == Sources::All; graph.switch_count()];
        let mut mix = Mix { traffic: self, exits: exits.collect(), is_reached };
        if sources == Sources::Hosts {
            mix.reach(graph.switches().filter(|&switch| graph.hosts_at(switch) > 0).collect());
        }
        mix
    }
}

/// For each link, a bit for each port by which its packets go on.
struct OnwardPorts<'a> {
    graph: &'a SwitchGraph,
    /// The first word is for ports 0 to 63, and so on. Few switches need more than that.
    words: [Vec<u64>; 4],
}

impl<'a> OnwardPorts<'a> {
    fn new(graph: &'a SwitchGraph) -> Self {
        Self { graph, words: std::array::from_fn(|_| vec![0; graph.links().len()]) }
    }

    /// Takes the `counted` entries of one block of a switch, and that block of every switch.
    fn add(&mut self, switch: usize, own: &[u8; BLOCK], ahead: &[[u8; BLOCK]], counted: &[usize]) {
        let (hops, words) =
            (self.graph.hops_by_port(switch), self.words.each_mut().map(|it| &mut it[..]));
        for entry in counted.iter().map(|entry| entry % BLOCK) {
            let Some(hop) = hops.get(usize::from(own[entry])) else { continue };
            if let Some(ahead) = ahead.get(hop.to as usize) {
                let port = ahead[entry];
                words[usize::from(port / 64)][hop.link as usize] |= 1 << (port % 64);
            }
        }
    }

    fn has(&self, link: usize, onward: usize) -> bool {
        let port = self.graph.links()[onward].port;
        self.words[usize::from(port / 64)][link] >> (port % 64) & 1 == 1
    }
}

/// A switch, and which of its two ports is meant.
pub(super) type Choice = (usize, usize);

/// The paths that packets for one LID may take.
pub(super) struct Mix<'a> {
    traffic: &'a CheckedTraffic<'a>,
    exits: Vec<[Option<PackedLink>; 2]>,
    is_reached: Vec<bool>,
}

impl Mix<'_> {
    /// Marks all that packets reach from these switches, and returns those that are new.
    fn reach(&mut self, mut pending: Vec<usize>) -> Vec<usize> {
        let mut found = Vec::new();
        while let Some(switch) = pending.pop() {
            if !std::mem::replace(&mut self.is_reached[switch], true) {
                found.push(switch);
                pending.extend(self.exits[switch].iter().flatten().map(|exit| exit.to as usize));
            }
        }
        found
    }

    /// Shows the turns that follow the exits of one switch, each with the two entries that make it.
    #[inline]
    fn for_each_turn_after(&self, switch: usize, mut visit: impl FnMut([Choice; 2], usize)) {
        for (choice, exit) in self.exits[switch].iter().enumerate() {
            let Some(PackedLink { link, to: next }) = *exit else { continue };
            for (next_choice, onward) in self.exits[next as usize].iter().enumerate() {
                if let Some(onward) = onward {
                    let turn = self.traffic.index.of(link as usize, onward.link as usize);
                    visit([(switch, choice), (next as usize, next_choice)], turn);
                }
            }
        }
    }

    #[inline]
    pub(super) fn for_each_turn(&self, mut visit: impl FnMut([Choice; 2], usize)) {
        for switch in (0..self.exits.len()).filter(|&switch| self.is_reached[switch]) {
            self.for_each_turn_after(switch, &mut visit);
        }
    }

    /// Gives a switch `port` as its second, unless a turn that is not `allowed` could then be made.
    pub(super) fn try_add(&mut self, switch: usize, port: u8, allowed: &TurnSet) -> bool {
        let graph = self.traffic.graph;
        let Some((link, next)) = graph.follow(switch, port) else { return true };
        self.exits[switch][1] = Some(PackedLink::new(link, next));
        if !self.is_reached[switch] {
            return true;
        }
        let (found, mut fits) = (self.reach(vec![next]), true);
        let neighbours = graph.links_from(switch).iter().map(|link| link.to);
        let affected = neighbours.filter(|&at| self.is_reached[at]).chain([switch]);
        for at in affected.chain(found.iter().copied()) {
            self.for_each_turn_after(at, |_, turn| fits &= allowed[turn]);
        }
        if !fits {
            self.exits[switch][1] = None;
            found.into_iter().for_each(|switch| self.is_reached[switch] = false);
        }
        fits
    }
}
