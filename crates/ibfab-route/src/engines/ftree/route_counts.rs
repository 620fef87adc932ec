//! Counts the routes to one LID that pass through each switch.

use crate::{Destination, SwitchGraph, Tables};

/// One LID of a host.
#[derive(Clone, Copy, Debug)]
pub(super) struct TargetLid<'a> {
    pub(super) lid: usize,
    pub(super) host: &'a Destination,
    /// The host's place in the order in which jobs take hosts.
    pub(super) rank: usize,
}

/// Each host's LID at this offset from its base, by ascending LID.
pub(super) fn targets<'a>(graph: &'a SwitchGraph, offset: usize) -> Vec<TargetLid<'a>> {
    let target = |(rank, host): (_, &'a Destination)| {
        Some(TargetLid { lid: host.lids.clone().nth(offset)?, host, rank })
    };
    let mut targets: Vec<_> = graph.hosts().iter().enumerate().filter_map(target).collect();
    targets.sort_by_key(|target| target.lid);
    targets
}

/// How many hosts' routes to one LID pass through each switch.
pub(super) struct RouteCounts<'a> {
    graph: &'a SwitchGraph,
    /// The switches that have hosts.
    pub(super) sources: Vec<usize>,
    /// The switches that routes arrive at, in the order that they do. Some are there twice.
    pub(super) relays: Vec<usize>,
    pub(super) through: Vec<u32>,
    own_hosts: Vec<u32>,
    arriving: Vec<u32>,
}

impl<'a> RouteCounts<'a> {
    pub(super) fn new(graph: &'a SwitchGraph) -> Self {
        let own_hosts: Vec<_> = graph.switches().map(|switch| graph.hosts_at(switch)).collect();
        Self {
            graph,
            sources: graph.switches().filter(|&switch| own_hosts[switch] > 0).collect(),
            relays: Vec::new(),
            through: own_hosts.clone(),
            arriving: vec![0; own_hosts.len()],
            own_hosts,
        }
    }

    /// Follows the routes to a LID breadth first, so that routes which have merged are followed
    /// once.
    pub(super) fn trace(&mut self, tables: &Tables, lid: usize) {
        self.through.copy_from_slice(&self.own_hosts);
        self.relays.clear();
        for index in 0..self.sources.len() {
            let source = self.sources[index];
            self.forward(source, tables.row(source)[lid], self.own_hosts[source]);
        }
        let mut done = 0;
        while let Some(&relay) = self.relays.get(done) {
            let routes = std::mem::take(&mut self.arriving[relay]);
            self.through[relay] += routes;
            self.forward(relay, tables.row(relay)[lid], routes);
            done += 1;
        }
    }

    pub(super) fn has_hosts_at(&self, switch: usize) -> bool {
        self.own_hosts[switch] > 0
    }

    /// The links that the routes which were last traced take, and how many take each.
    pub(super) fn links_in_use(
        &self,
        tables: &Tables,
        lid: usize,
    ) -> impl Iterator<Item = (usize, u32)> {
        let passed = self.through.iter().enumerate().filter(|&(_, &routes)| routes > 0);
        passed.filter_map(move |(switch, &routes)| {
            Some((self.graph.follow(switch, tables.row(switch)[lid])?.0, routes))
        })
    }

    #[inline]
    fn forward(&mut self, switch: usize, port: u8, routes: u32) {
        if let Some((_, next)) = self.graph.follow(switch, port) {
            if self.arriving[next] == 0 {
                self.relays.push(next);
            }
            self.arriving[next] += routes;
        }
    }
}
