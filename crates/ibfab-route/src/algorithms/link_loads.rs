//! Counts the routes between hosts on every link, for LFTs that have no forwarding loop.
//!
//! The LIDs are counted in stripes, on all cores. Most of the work is the first hop, so that is
//! done for a whole stripe while a leaf's LFT is in the cache. Leaves with the same neighbours
//! mostly send a LID to the same switch, and from there their routes are followed together.

use rayon::prelude::*;

/// How many LIDs are counted together: few enough that their state stays in the nearest cache.
const STRIPE: usize = 512;

const NO_SWITCH: u32 = u32::MAX;

/// A fabric and its tables, as far as counting needs them.
pub(crate) trait Forwarding: Sync {
    fn row(&self, switch: usize) -> &[u8];
    /// The link that a table entry names and the switch at its end, if it leads to a switch.
    fn follow(&self, switch: usize, port: u8) -> Option<(usize, usize)>;
    fn link_count(&self) -> usize;
}

/// How many routes each link carries to `lids`, which ascend. `senders` has the number of hosts
/// that send from each switch.
pub(crate) fn count(fabric: &impl Forwarding, senders: &[u32], lids: &[usize]) -> Vec<u32> {
    let switches = 0..senders.len();
    let exits = |switch: usize| {
        let used = (0..u8::MAX).filter_map(|port| Some((port, fabric.follow(switch, port)?)));
        let exits: Vec<_> =
            used.map(|(port, (link, next))| (port, link, crate::graph::narrow(next))).collect();
        Source { switch, hosts: senders[switch], exits }
    };
    let mut sources: Vec<_> = switches.filter(|&switch| senders[switch] > 0).map(exits).collect();
    sources.sort_by_cached_key(|source| source.exits.iter().map(|&(.., next)| next).min());

    let blank = || Counter {
        loads: vec![0; fabric.link_count()],
        second_hops: vec![Vec::new(); STRIPE.min(lids.len())],
        arriving: vec![0; senders.len()],
    };
    let count = |mut counter: Counter, lids: &[usize]| {
        counter.take_first_hops(fabric, &sources, lids);
        counter.follow_on(fabric, lids);
        counter
    };
    let add = |mut sum: Vec<u32>, more: Vec<u32>| {
        sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        sum
    };
    let stripes = lids
        .par_chunks(STRIPE)
        .with_min_len(lids.len() / (2 * STRIPE * rayon::current_num_threads()) + 1);
    let loads = stripes.fold(blank, count).map(|counter| counter.loads);
    loads.reduce_with(add).unwrap_or_else(|| vec![0; fabric.link_count()])
}

/// A switch with hosts, and each of its ports that leads to a switch, with the link and that
/// switch.
struct Source {
    switch: usize,
    hosts: u32,
    exits: Vec<(u8, usize, u32)>,
}

struct Counter {
    loads: Vec<u32>,
    /// For each LID of the stripe, switches and how many routes reach them after one hop.
    second_hops: Vec<Vec<(u32, u32)>>,
    arriving: Vec<u32>,
}

impl Counter {
    fn take_first_hops(&mut self, fabric: &impl Forwarding, sources: &[Source], lids: &[usize]) {
        // For each LID, where the last source sent it, and how many hosts came before those that
        // did.
        let (mut headings, mut starts) = (vec![NO_SWITCH; lids.len()], vec![0; lids.len()]);
        let (mut next_by_port, mut lids_by_port) = ([NO_SWITCH; 256], [0_u32; 256]);
        let mut hosts_before = 0;
        for Source { switch, hosts, exits } in sources {
            let (row, hosts) = (fabric.row(*switch), *hosts);
            for &(port, _, next) in exits {
                (next_by_port[usize::from(port)], lids_by_port[usize::from(port)]) = (next, 0);
            }
            for (index, (&lid, heading)) in lids.iter().zip(&mut headings).enumerate() {
                let port = usize::from(row[lid]);
                lids_by_port[port] = lids_by_port[port].wrapping_add(1);
                if *heading != next_by_port[port] {
                    self.second_hops[index].push((*heading, hosts_before - starts[index]));
                    (*heading, starts[index]) = (next_by_port[port], hosts_before);
                }
            }
            for &(port, link, _) in exits {
                self.loads[link] += hosts * lids_by_port[usize::from(port)];
                next_by_port[usize::from(port)] = NO_SWITCH;
            }
            hosts_before += hosts;
        }
        for ((ended, heading), start) in self.second_hops.iter_mut().zip(headings).zip(starts) {
            ended.push((heading, hosts_before - start));
        }
    }

    /// Follows the routes to each LID breadth first, so that routes which have merged are followed
    /// once.
    fn follow_on(&mut self, fabric: &impl Forwarding, lids: &[usize]) {
        let mut queue = Vec::new();
        for (&lid, hops) in lids.iter().zip(&mut self.second_hops) {
            for (switch, routes) in hops.drain(..).filter(|&(switch, _)| switch != NO_SWITCH) {
                arrive(&mut self.arriving, &mut queue, switch as usize, routes);
            }
            let mut done = 0;
            while let Some(&switch) = queue.get(done) {
                done += 1;
                let routes = std::mem::take(&mut self.arriving[switch]);
                if let Some((link, next)) = fabric.follow(switch, fabric.row(switch)[lid]) {
                    self.loads[link] += routes;
                    arrive(&mut self.arriving, &mut queue, next, routes);
                }
            }
            queue.clear();
        }
    }
}

#[inline]
fn arrive(arriving: &mut [u32], queue: &mut Vec<usize>, switch: usize, routes: u32) {
    if arriving[switch] == 0 {
        queue.push(switch);
    }
    arriving[switch] += routes;
}
