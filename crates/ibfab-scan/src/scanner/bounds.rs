//! Keeping a scan to part of the subnet.

use std::collections::BTreeSet;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use super::Scanner;
use crate::subnet::FarEnd;
use crate::{Place, Subnet};

type PortFilter = Arc<dyn Fn(&Subnet, Place) -> bool + Send + Sync>;

/// How far a scan goes. The default is everywhere.
///
/// A port at the bounds is read, and has no peer in the [`Subnet`]. It is no
/// [problem](Subnet::problems).
///
/// ```
/// use ibfab_mad::Limits;
/// use ibfab_scan::{Bounds, discover_within};
/// use ibfab_sim::SharedSimulator;
/// use ibfab_topo::{Generator, Shape};
///
/// let plan = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// let mut port = SharedSimulator::power_on(&plan).default_port()?;
///
/// // This host, its leaf, and the leaf's other host and two uplinks.
/// let near = discover_within(&mut port, Limits::default(), Bounds::default().with_hops(2))?;
/// assert_eq!(near.devices().count(), 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Bounds {
    hops: Option<u8>,
    rule: AssertUnwindSafe<Option<PortFilter>>,
}

impl Bounds {
    /// Finds only the nodes that are at most this many links away. 0 is the local node.
    pub fn with_hops(self, hops: u8) -> Self {
        Self { hops: Some(hops), ..self }
    }

    /// Looks behind a port only if `rule` says so. By then the port's PortInfo and its node's
    /// description have been read.
    ///
    /// A link that is refused at one end is still found if the scan gets to its other end, and is
    /// allowed there.
    pub fn with_ports(self, rule: impl Fn(&Subnet, Place) -> bool + Send + Sync + 'static) -> Self {
        Self { rule: AssertUnwindSafe(Some(Arc::new(rule))), ..self }
    }

    pub(super) fn is_everywhere(&self) -> bool {
        self.hops.is_none() && self.rule.is_none()
    }

    fn allow(&self, subnet: &Subnet, exit: Place) -> bool {
        let distance = subnet.route_to(exit).map_or(u8::MAX, |route| route.hop_count());
        self.hops.is_none_or(|hops| distance < hops)
            && self.rule.as_ref().is_none_or(|rule| rule(subnet, exit))
    }
}

impl Clone for Bounds {
    fn clone(&self) -> Self {
        Self { hops: self.hops, rule: AssertUnwindSafe(self.rule.0.clone()) }
    }
}

impl fmt::Debug for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bounds").field("hops", &self.hops).finish_non_exhaustive()
    }
}

impl Scanner {
    /// Keeps later scans within `bounds`. What is known already stays.
    pub fn set_bounds(&mut self, bounds: Bounds) {
        self.bounds = bounds;
    }

    /// Runs when nothing is in flight, so a bounded scan goes out one hop at a time. Each route is
    /// then a shortest one, and all is known of the nodes that the rule is asked about.
    pub(super) fn probe_within_bounds(&mut self) {
        // A link that was seen from one side must be confirmed from the other, wherever that is.
        let seen = self.scan.unconfirmed.keys().filter_map(|&near| match self.subnet[near].far {
            FarEnd::Seen { node, port } => Some(self.subnet.device_by_guid(node)?.port(port)),
            _ => None,
        });
        let seen: BTreeSet<_> = seen.collect();
        for (exit, depth) in std::mem::take(&mut self.scan.held_by_bounds) {
            let is_known = self.subnet[exit].peer().is_some() || seen.contains(&exit);
            if is_known || self.bounds.allow(&self.subnet, exit) {
                self.probe_now(exit, depth);
            }
        }
    }
}
