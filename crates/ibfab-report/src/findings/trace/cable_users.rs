//! The hosts whose routes cross a cable.

use std::collections::BTreeSet;

use ibfab_route::check::{Checker, Crossing};
use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, Port, PortId};

/// The routes that leave by one port, which [`Tracer::users`](super::Tracer::users) finds.
#[derive(Clone, Debug)]
pub struct CableUsers<'a> {
    fabric: &'a Fabric,
    crossings: Vec<Crossing>,
    switch_routes: usize,
}

impl<'a> CableUsers<'a> {
    pub(in crate::findings) fn new(
        fabric: &'a Fabric,
        checker: &Checker<'_>,
        exit: PortId,
    ) -> Self {
        let is_host = |&port: &PortId| !fabric.port(port).node().is_switch();
        let mut crossings = checker.crossings(exit);
        let all = count_routes(&crossings);
        crossings.retain_mut(|crossing| {
            crossing.sources.retain(is_host);
            is_host(&crossing.target) && !crossing.sources.is_empty()
        });
        Self { fabric, switch_routes: all - count_routes(&crossings), crossings }
    }

    /// The routes from host to host, by their destination.
    pub fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }

    /// How many routes go from host to host.
    pub fn host_routes(&self) -> usize {
        count_routes(&self.crossings)
    }

    /// How many start or end at a switch.
    pub fn switch_routes(&self) -> usize {
        self.switch_routes
    }

    /// The hosts that send to a host this way, in order of name.
    pub fn senders(&self) -> Vec<Port<'a>> {
        self.sorted(self.crossings.iter().flat_map(|it| it.sources.iter().copied()))
    }

    /// The hosts that they send to, in order of name.
    pub fn receivers(&self) -> Vec<Port<'a>> {
        self.sorted(self.crossings.iter().map(|it| it.target))
    }

    fn sorted(&self, ports: impl Iterator<Item = PortId>) -> Vec<Port<'a>> {
        let ports = ports.collect::<BTreeSet<_>>().into_iter();
        let mut ports: Vec<_> = ports.map(|port| self.fabric.port(port)).collect();
        ports.sort_by(|one, other| {
            natural_cmp(one.node().description(), other.node().description())
        });
        ports
    }
}

fn count_routes(crossings: &[Crossing]) -> usize {
    crossings.iter().map(|crossing| crossing.sources.len()).sum()
}
