//! The data rate of each link, for the figures that depend on it.

use ibfab_topo::{Fabric, Port, PortId};

/// Mb/s by [`PortId::index`]. A link of unknown rate counts as one of the fastest.
#[derive(Debug)]
pub(super) struct Rates(Vec<f64>);

impl Rates {
    pub(super) fn new(fabric: &Fabric) -> Self {
        let mbps = |port: Port<'_>| port.rate().map(|rate| rate.data_mbps());
        let fastest = fabric.ports().filter_map(mbps).max().unwrap_or(1);
        Self(fabric.ports().map(|port| f64::from(mbps(port).unwrap_or(fastest))).collect())
    }

    #[inline]
    pub(super) fn at(&self, port: usize) -> f64 {
        self.0[port]
    }

    #[inline]
    pub(super) fn of(&self, port: PortId) -> f64 {
        self.0[port.index()]
    }
}
