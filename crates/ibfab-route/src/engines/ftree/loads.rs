//! The link loads of a set of LFTs, and the worst of them.

use crate::algorithms::link_loads::{self, Forwarding};
use crate::{SwitchGraph, Tables};

/// The most routes between hosts on any link, for its capacity.
pub(crate) fn worst_weighted_load(graph: &SwitchGraph, tables: &Tables) -> f32 {
    worst_of(graph, &link_loads(graph, tables, 0))
}

/// The highest of these loads, each for its link's capacity.
pub(super) fn worst_of(graph: &SwitchGraph, loads: &[u32]) -> f32 {
    let strains = loads.iter().zip(graph.links()).map(|(&load, link)| load as f32 / link.capacity);
    strains.fold(0.0, f32::max)
}

/// How many routes each link carries to the hosts' LIDs at this offset from their base LIDs.
///
/// The tables must have no forwarding loop.
pub(crate) fn link_loads(graph: &SwitchGraph, tables: &Tables, offset: usize) -> Vec<u32> {
    let hosts = graph.destinations_by_lid().filter(|to| to.is_host());
    let lids: Vec<_> = hosts.filter_map(|host| host.lids.clone().nth(offset)).collect();
    link_loads::count(&(graph, tables), graph.hosts_at_each(), &lids)
}

impl Forwarding for (&SwitchGraph, &Tables) {
    #[inline]
    fn row(&self, switch: usize) -> &[u8] {
        self.1.row(switch)
    }

    #[inline]
    fn follow(&self, switch: usize, port: u8) -> Option<(usize, usize)> {
        self.0.follow(switch, port)
    }

    fn link_count(&self) -> usize {
        self.0.links().len()
    }
}
