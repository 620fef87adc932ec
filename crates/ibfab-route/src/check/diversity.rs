//! Measures how far the paths to the LIDs of one host are disjoint, with an LMC above 0.

use ibfab_topo::Port;
use rayon::prelude::*;

use super::Checker;
use super::wiring::{Action, first_switch};

/// Larger fabrics try an evenly spread sample of their leaves, for about this many pairs.
const SAMPLED_PAIRS: usize = 500_000;

impl Checker<'_> {
    /// How many separate paths the LIDs of a host amount to, as a mean over pairs of hosts on
    /// different switches. It is 1 if they all share one path, and 2^LMC if no two share a link.
    ///
    /// For one pair, it is the number of paths that arrive, over the mean number of them on a
    /// link that one of them crosses. The result is `None` if no host has several LIDs.
    pub fn path_diversity(&self) -> Option<f64> {
        let hosts = self.fabric.host_ports().filter(|port| port.lids().nth(1).is_some());
        let hosts: Vec<_> = hosts.filter_map(|port| Some((first_switch(port)?, port))).collect();
        let mut leaves: Vec<_> = (0..self.wiring.switch_count()).collect();
        leaves.retain(|&switch| self.wiring.hosts[switch] > 0);
        let stride = (leaves.len() * hosts.len() / SAMPLED_PAIRS) | 1;
        let from_leaf = |&leaf: &usize| {
            let (mut exits, senders) = (Vec::new(), f64::from(self.wiring.hosts[leaf]));
            let mut paths_at = vec![0; self.wiring.port_count()];
            let far = hosts.iter().filter(|&&(switch, _)| switch != leaf);
            far.fold((0.0, 0.0), |(sum, pairs), &(_, host)| {
                (
                    sum + senders * self.separate_paths(leaf, host, &mut exits, &mut paths_at),
                    pairs + senders,
                )
            })
        };
        let sums: Vec<(f64, f64)> = leaves.par_iter().step_by(stride).map(from_leaf).collect();
        let (sum, pairs) = sums.iter().fold((0.0, 0.0), |all, it| (all.0 + it.0, all.1 + it.1));
        (pairs > 0.0).then(|| sum / pairs)
    }

    /// `exits` is scratch space. `paths_at` has a 0 for each port, before and after.
    fn separate_paths(
        &self,
        leaf: usize,
        host: Port<'_>,
        exits: &mut Vec<usize>,
        paths_at: &mut [u8],
    ) -> f64 {
        exits.clear();
        let mut paths = 0;
        for lid in host.lids() {
            let start = exits.len();
            let mut step = self.wiring.step(leaf, lid, Some(host.id()));
            while let Action::Forward { exit, next } = step
                && exits.len() - start < self.wiring.switch_count()
            {
                exits.push(exit);
                step = self.wiring.step(next, lid, Some(host.id()));
            }
            match step {
                Action::Deliver => paths += 1,
                _ => exits.truncate(start),
            }
        }
        // The sum of the squares of the number of paths at each port.
        let mut meetings = 0;
        for &exit in &*exits {
            meetings += 2 * usize::from(paths_at[exit]) + 1;
            paths_at[exit] += 1;
        }
        exits.iter().for_each(|&exit| paths_at[exit] = 0);
        (paths * exits.len()) as f64 / meetings.max(1) as f64
    }
}
