//! The channel dependency graph (CDG) for routes with SL2VL tables, whose VL changes from hop to
//! hop.
//!
//! A *channel* is one VL of one link. A cycle can pass through several VLs, so all VLs share one
//! CDG.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ibfab_topo::Fabric;
use ibfab_wire::smp::SlToVlTable;
use ibfab_wire::{PortNum, Sl};
use rayon::prelude::*;

use crate::algorithms::{AcyclicCdg, TurnIndex};
use crate::{BLOCK, Routes, SwitchGraph};

/// A set of VLs for each SL.
type VlSets = [u16; 16];

/// The channel of a link's VL is `vls * link + vl`.
#[derive(Clone, Debug)]
pub(super) struct Channels {
    vls: usize,
    index: TurnIndex,
    /// For each turn between links, the VLs on which it leaves.
    of_turn: Vec<SlToVlTable>,
    /// For each link, the VLs of packets that start at its switch.
    at_first_hop: Vec<VlSets>,
}

/// The turns of one multicast tree as it grows, and the VLs that they put its packets on.
pub(super) struct TreeVls<'a> {
    channels: &'a Channels,
    sl: Sl,
    /// For each link, the VLs of packets that come to it from the tree's other links.
    vls: Vec<u16>,
    /// For each link, those that the tree turns into.
    onward: Vec<Vec<usize>>,
}

impl<'a> TreeVls<'a> {
    pub(super) fn new(channels: &'a Channels, sl: Sl) -> Self {
        let links = channels.at_first_hop.len();
        Self { channels, sl, vls: vec![0; links], onward: vec![Vec::new(); links] }
    }

    /// Adds some turns between links to the tree, if `turns` takes all that they make between
    /// channels.
    pub(super) fn take_all(&mut self, new: &[(usize, usize)], turns: &mut AcyclicCdg) -> bool {
        let (channels, sl) = (self.channels, self.sl);
        let earlier: Vec<_> = new.iter().map(|&(_, onward)| (onward, self.vls[onward])).collect();
        for &(link, onward) in new {
            self.vls[onward] |= channels.vl_after(sl, link, onward).map_or(0, |it| 1 << it);
        }
        // A link that has gained a VL makes its old turns on that one too.
        let gainers = earlier.iter().filter(|&&(link, vls)| self.vls[link] != vls);
        let old =
            gainers.flat_map(|&(link, _)| self.onward[link].iter().map(move |&it| (link, it)));
        let fits = turns.take_all(new.iter().copied().chain(old).flat_map(|(link, onward)| {
            let vls = channels.members(self.vls[link] | channels.at_first_hop[link][sl.index()]);
            let (count, next) = (channels.vls, channels.vl_after(sl, link, onward));
            vls.filter_map(move |vl| Some((count * link + vl, count * onward + next?)))
        }));
        if fits {
            new.iter().for_each(|&(link, onward)| self.onward[link].push(onward));
        } else {
            earlier.into_iter().for_each(|(link, vls)| self.vls[link] = vls);
        }
        fits
    }
}

impl Channels {
    /// `routes` must be aligned to the fabric.
    pub(super) fn new(fabric: &Fabric, graph: &SwitchGraph, routes: &Routes) -> Self {
        let links = graph.links();
        let map = |input: u8, link: usize| {
            let (input, output) = (PortNum::new(input), PortNum::new(links[link].port));
            routes.sl_to_vl_at(links[link].from, input, output)
        };
        let add = |sets: &mut VlSets, map: SlToVlTable| {
            sets.iter_mut().zip(map.vls()).for_each(|(set, vl)| *set |= 1 << vl.get());
        };
        let mut at_first_hop = vec![VlSets::default(); links.len()];
        for (switch, node) in fabric.switches().enumerate() {
            let to_hosts = node.links().filter(|(_, far)| !far.node().is_switch());
            for input in to_hosts.map(|(near, _)| near.number().get()).chain([0]) {
                graph
                    .link_indices(switch)
                    .for_each(|it| add(&mut at_first_hop[it], map(input, it)));
            }
        }
        let of_turn = TurnIndex::all(graph).map(|(it, to)| map(links[links[it].reverse].port, to));
        let (vls, index) = (routes.vls().into(), TurnIndex::new(graph));
        Self { vls, index, of_turn: of_turn.collect(), at_first_hop }
    }

    /// `None` if the switch drops the packet.
    fn vl_after(&self, sl: Sl, link: usize, onward: usize) -> Option<usize> {
        Some(self.of_turn[self.index.of(link, onward)].vl(sl).index()).filter(|&it| it < self.vls)
    }

    fn members(&self, set: u16) -> impl Iterator<Item = usize> + use<> {
        (0..self.vls).filter(move |vl| set >> vl & 1 == 1)
    }

    /// The turns of the unicast routes. Those that start at hosts come first, as on one VL.
    pub(super) fn unicast_turns(&self, graph: &SwitchGraph, routes: &Routes) -> AcyclicCdg {
        let index = TurnIndex::of_channels(graph, self.vls);
        let (leaves, others): (Vec<_>, _) =
            graph.switches().partition(|&at| graph.hosts_at(at) > 0);
        let made = |sources: Vec<usize>| self.turns_from(graph, routes, &index, &sources);
        let turns = [leaves, others].map(made).concat();
        AcyclicCdg::with_turns_among(index, self.vls * graph.links().len(), &turns)
    }

    fn turns_from(
        &self,
        graph: &SwitchGraph,
        routes: &Routes,
        index: &TurnIndex,
        sources: &[usize],
    ) -> Vec<(usize, usize)> {
        let is_made: Vec<_> = (0..index.count()).map(|_| AtomicBool::new(false)).collect();
        let add_routes_to = |(seen, found): &mut (Vec<VlSets>, Vec<_>), lid: usize| {
            seen.fill(VlSets::default());
            let exit = |switch| graph.follow(switch, routes.tables().row(switch)[lid]);
            for (source, first) in sources.iter().filter_map(|&it| Some((it, exit(it)?))) {
                let sl = routes.sls().map_or(Sl::ZERO, |sls| sls.at(source, lid));
                for mut vl in self.members(self.at_first_hop[first.0][sl.index()]) {
                    let (mut switch, (mut link, mut next)) = (source, first);
                    while seen[switch][sl.index()] >> vl & 1 == 0
                        && let Some((onward, after)) = exit(next)
                        && let Some(next_vl) = self.vl_after(sl, link, onward)
                    {
                        seen[switch][sl.index()] |= 1 << vl;
                        let turn = (self.vls * link + vl, self.vls * onward + next_vl);
                        let is_made = &is_made[index.of(turn.0, turn.1)];
                        if !is_made.load(Relaxed) && !is_made.swap(true, Relaxed) {
                            found.push(turn);
                        }
                        (switch, link, next, vl) = (next, onward, after, next_vl);
                    }
                }
            }
        };
        let blank = || (vec![VlSets::default(); graph.switch_count()], Vec::new());
        let lids = (0..routes.tables().width()).into_par_iter().with_min_len(BLOCK);
        let found = lids.fold(blank, |mut state, lid| {
            add_routes_to(&mut state, lid);
            state
        });
        let mut turns: Vec<_> = found.flat_map_iter(|(_, found)| found).collect();
        // Which thread found a turn must not show.
        turns.sort_unstable();
        turns
    }
}

/// Takes all of some turns of one tree, or none. With channels, the tree's SL decides their VLs.
pub(super) fn turn_adder(
    vls: Option<(&Channels, Sl)>,
) -> impl FnMut(Vec<(usize, usize)>, &mut AcyclicCdg) -> bool {
    let mut tree = vls.map(|(channels, sl)| TreeVls::new(channels, sl));
    move |new, turns| match &mut tree {
        Some(tree) => tree.take_all(&new, turns),
        None => turns.take_all(new),
    }
}
