//! Builds the channel dependency graph (CDG) of the routes, and finds its cycles, which are credit
//! loops.
//!
//! A channel is one VL of one link. A packet that turns from one channel into another makes the
//! first wait for buffer space on the second, so a cycle of turns can deadlock. A depth-first
//! search finds a channel that is on a cycle, and a breadth-first search then finds the shortest
//! cycle through it, for the report.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ibfab_topo::{Fabric, PortId};
use ibfab_wire::{PortNum, Vl};

use super::PairKind;
use super::wiring::Wiring;
use crate::algorithms::DisjointSets;

const VLS: usize = 16;

/// Who makes a turn: one of the kinds of unicast pair, or multicast.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TrafficKind {
    Unicast(PairKind),
    Multicast,
}

impl TrafficKind {
    /// The order in which users are added to the search. A loop is blamed on the last one added.
    const ALL: [Self; 4] = [
        Self::Unicast(PairKind::HostToHost),
        Self::Unicast(PairKind::HostAndSwitch),
        Self::Multicast,
        Self::Unicast(PairKind::SwitchToSwitch),
    ];

    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Unicast(kind) => kind as usize,
            Self::Multicast => PairKind::ALL.len(),
        }
    }
}

/// A credit loop: a cycle in the channel dependency graph (CDG), on which traffic can deadlock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CreditLoop {
    /// The VL whose buffers are involved, or the first if there are [several](Self::vls).
    pub vl: Vl,
    /// The kind of route without which the VL would have no loop, or `None` for multicast.
    /// Kinds are tried in their order, with multicast before routes between switches.
    pub closed_by: Option<PairKind>,
    /// The switch ports that packets leave by. Each leads to the switch of the next, and the last
    /// to that of the first.
    pub ports: Vec<PortId>,
    /// The VL at each of the ports, if SL2VL tables take the loop through several. Otherwise it
    /// is empty.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub vls: Vec<Vl>,
}

impl CreditLoop {
    /// Whether only routes between two switches close the loop, so that hosts alone never can.
    pub fn spares_hosts(&self) -> bool {
        self.closed_by == Some(PairKind::SwitchToSwitch)
    }

    /// Describes the loop, with one link to a line.
    pub fn display<'a>(&'a self, fabric: &'a Fabric) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let culprit = match self.closed_by {
                Some(PairKind::HostToHost) => "routes between hosts",
                Some(PairKind::HostAndSwitch) => "routes between hosts and switches",
                Some(PairKind::SwitchToSwitch) => "routes between switches",
                None => "multicast trees",
            };
            match self.vls.is_empty() {
                true => write!(f, "{culprit} close a credit loop on VL {}:", self.vl.get())?,
                false => write!(f, "{culprit} close a credit loop through several VLs:")?,
            }
            for (place, port) in self.ports.iter().map(|&port| fabric.port(port)).enumerate() {
                write!(f, "\n  {port}")?;
                port.peer().map_or(Ok(()), |peer| write!(f, " -> {peer}"))?;
                self.vls.get(place).map_or(Ok(()), |vl| write!(f, " on VL {}", vl.get()))?;
            }
            Ok(())
        })
    }
}

/// The turns that packets make from one link into the next, as one bit for each.
///
/// Threads only ever set bits, so the order in which they do it cannot show.
pub(super) struct Cdg<'a> {
    wiring: &'a Wiring<'a>,
    /// For each port, the bit of the turn from its link into port 0 of the far switch.
    first_bit: Vec<usize>,
    bit_count: usize,
    /// By the VL before the turn and the VL after it. Each is made when first used, as most
    /// fabrics use one VL.
    bits: Vec<[OnceLock<Vec<AtomicU64>>; TrafficKind::ALL.len()]>,
}

/// The turns among some VLs. A *channel* is one VL of one port: `ports * vl_index + port`, where
/// `vl_index` is a place in `vl_set`.
struct CdgSubgraph<'a> {
    turns: &'a Cdg<'a>,
    vl_set: &'a [Vl],
    /// For each VL, those that packets turn into, with the bits of those turns.
    made: Vec<Vec<(usize, Vec<u64>)>>,
}

impl<'a> Cdg<'a> {
    pub(super) fn new(wiring: &'a Wiring<'a>) -> Self {
        let mut bit_count = 0;
        let mut first_bit = Vec::with_capacity(wiring.port_count());
        for port in 0..wiring.port_count() {
            first_bit.push(bit_count);
            bit_count += wiring.switch_behind(port).map_or(0, |far| wiring.ports(far).len());
        }
        let bits = (0..VLS * VLS).map(|_| Default::default()).collect();
        Self { wiring, first_bit, bit_count, bits }
    }

    /// Notes that packets sent by port `exit` leave the next switch by its port `onward`, and their
    /// VLs before and after.
    #[inline]
    pub(super) fn add(
        &self,
        [from, to]: [Vl; 2],
        traffic: TrafficKind,
        exit: usize,
        onward: PortNum,
    ) {
        let blank = || (0..self.bit_count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let bit = self.first_bit[exit] + onward.index();
        let word = &self.between(from, to)[traffic.index()].get_or_init(blank)[bit / 64];
        // Nearly every turn is known already, and reading keeps the cache line shared.
        if word.load(Relaxed) & 1 << (bit % 64) == 0 {
            word.fetch_or(1 << (bit % 64), Relaxed);
        }
    }

    /// As [`add`](Self::add), for each port of the next switch that has a bit in `onward`.
    pub(super) fn add_all(
        &self,
        vl_index: usize,
        traffic: TrafficKind,
        exit: usize,
        onward: &[u64],
    ) {
        let blank = || (0..self.bit_count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let words = self.bits[vl_index * (VLS + 1)][traffic.index()].get_or_init(blank);
        for (first, &bits) in (self.first_bit[exit]..).step_by(64).zip(onward) {
            let spread = u128::from(bits) << (first % 64);
            for (word, half) in
                words.iter().skip(first / 64).zip(spread.to_le_bytes().as_chunks().0)
            {
                word.fetch_or(u64::from_le_bytes(*half), Relaxed);
            }
        }
    }

    #[inline]
    fn between(&self, from: Vl, to: Vl) -> &[OnceLock<Vec<AtomicU64>>; TrafficKind::ALL.len()] {
        &self.bits[VLS * from.index() + to.index()]
    }

    /// One loop for each set of VLs between which packets change, if it has any.
    pub(super) fn find_loops(&self) -> Vec<CreditLoop> {
        let mut sets = DisjointSets::new(VLS);
        for (from, to) in Vl::all().flat_map(|from| Vl::all().map(move |to| (from, to))) {
            if self.between(from, to).iter().any(|words| words.get().is_some()) {
                sets.union(from.index(), to.index());
            }
        }
        let mut vl_set: Vec<_> = Vl::all().collect();
        let names: Vec<_> = (0..VLS).map(|vl_index| sets.find(vl_index)).collect();
        vl_set.sort_by_key(|vl| names[vl.index()]);
        let sets = vl_set.chunk_by(|one, other| names[one.index()] == names[other.index()]);
        sets.filter_map(|vl_set| self.find_loop_among(vl_set)).collect()
    }

    /// One loop that stays on `vl`, if there is any.
    pub(super) fn find_loop(&self, vl: Vl) -> Option<CreditLoop> {
        self.find_loop_among(&[vl])
    }

    fn find_loop_among(&self, vl_set: &[Vl]) -> Option<CreditLoop> {
        let mut all = CdgSubgraph { turns: self, vl_set, made: vec![Vec::new(); vl_set.len()] };
        TrafficKind::ALL.into_iter().find_map(|traffic| {
            let start = all.add(traffic).then(|| all.channel_on_cycle())??;
            let (cycle, count) = (all.shortest_cycle_through(start), self.first_bit.len());
            let ports = cycle.iter().map(|channel| PortId::from_index(channel % count)).collect();
            let mut vls: Vec<_> = cycle.iter().map(|channel| vl_set[channel / count]).collect();
            let vl = vls[0];
            if vls.iter().all(|&other| other == vl) {
                vls.clear();
            }
            let closed_by =
                if let TrafficKind::Unicast(kind) = traffic { Some(kind) } else { None };
            Some(CreditLoop { vl, closed_by, ports, vls })
        })
    }
}

impl CdgSubgraph<'_> {
    /// Adds the turns of one more user, and says whether it makes any.
    fn add(&mut self, traffic: TrafficKind) -> bool {
        let mut makes_any = false;
        for (made, &from) in self.made.iter_mut().zip(self.vl_set) {
            for (vl_index, &to) in self.vl_set.iter().enumerate() {
                let Some(words) = self.turns.between(from, to)[traffic.index()].get() else {
                    continue;
                };
                let place = made.iter().position(|it| it.0 == vl_index).unwrap_or_else(|| {
                    made.push((vl_index, vec![0; words.len()]));
                    made.len() - 1
                });
                made[place].1.iter_mut().zip(words).for_each(|(all, it)| *all |= it.load(Relaxed));
                makes_any = true;
            }
        }
        makes_any
    }

    fn channel_count(&self) -> usize {
        self.vl_set.len() * self.turns.first_bit.len()
    }

    /// The channels whose buffers packets sent on `channel` may wait for.
    fn awaited(&self, channel: usize) -> impl Iterator<Item = usize> {
        let Cdg { wiring, first_bit, .. } = self.turns;
        let (vl_index, exit) = (channel / first_bit.len(), channel % first_bit.len());
        let ports = wiring.switch_behind(exit).map_or(0..0, |far| wiring.ports(far));
        self.made[vl_index].iter().flat_map(move |(next_vl_index, made)| {
            let turns = ports.clone().zip(first_bit[exit]..);
            let taken = turns.filter(move |(_, bit)| made[bit / 64] & 1 << (bit % 64) != 0);
            taken.map(move |(port, _)| first_bit.len() * next_vl_index + port)
        })
    }

    /// A depth-first search, which has found a ring when it meets a channel of its own path.
    fn channel_on_cycle(&self) -> Option<usize> {
        let mut seen = vec![false; self.channel_count()];
        let mut on_path = seen.clone();
        let mut path = Vec::new();
        for start in 0..seen.len() {
            if !seen[start] {
                path.push((start, self.awaited(start)));
            }
            while let Some((channel, awaited)) = path.last_mut() {
                (seen[*channel], on_path[*channel]) = (true, true);
                match awaited.find(|&next| on_path[next] || !seen[next]) {
                    Some(next) if on_path[next] => return Some(next),
                    Some(next) => path.push((next, self.awaited(next))),
                    None => {
                        on_path[*channel] = false;
                        path.pop();
                    }
                }
            }
        }
        None
    }

    /// The shortest cycle through a channel. The one that a depth-first search finds may be
    /// hundreds of links long.
    fn shortest_cycle_through(&self, start: usize) -> Vec<usize> {
        let mut came_from = vec![None; self.channel_count()];
        let mut queue = std::collections::VecDeque::from([start]);
        while let (None, Some(channel)) = (came_from[start], queue.pop_front()) {
            for next in self.awaited(channel) {
                if came_from[next].is_none() {
                    came_from[next] = Some(channel);
                    queue.push_back(next);
                }
            }
        }
        let back = |&channel: &usize| came_from[channel].filter(|_| channel != start);
        let mut cycle: Vec<_> = std::iter::successors(came_from[start], back).collect();
        cycle.reverse();
        cycle
    }
}
