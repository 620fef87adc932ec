//! Follows the routes of all switches to one LID, and records which of them arrive.
//!
//! Routes to one LID merge and never part, so each switch needs to be visited only once.

use super::Fault;
use super::wiring::{Action, Target, Wiring};

/// How many targets a thread takes at a time: those whose entries share a cache line.
pub(super) const TARGETS_PER_TASK: usize = 64;

/// What becomes of a packet once it is at some switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delivery {
    Unknown,
    /// The switch is on the walk now being made.
    Pending,
    Arrives,
    Lost(Fault),
}

/// One switch handing packets on to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct RouteHop {
    pub(super) switch: usize,
    pub(super) exit: usize,
    pub(super) next: usize,
}

/// The routes of all switches to one target. Its buffers are reused from target to target.
pub(super) struct LidRoutes {
    pub(super) deliveries: Vec<Delivery>,
    /// The hops of routes that arrive, each listed after the hop that follows it.
    hops: Vec<RouteHop>,
    walk: Vec<RouteHop>,
}

impl LidRoutes {
    pub(super) fn new(wiring: &Wiring<'_>) -> Self {
        let deliveries = vec![Delivery::Unknown; wiring.switch_count()];
        Self { deliveries, hops: Vec::new(), walk: Vec::new() }
    }

    /// Settles the fate of every switch's packets for `target`.
    pub(super) fn follow(&mut self, wiring: &Wiring<'_>, target: &Target) {
        self.deliveries.fill(Delivery::Unknown);
        self.hops.clear();
        for start in 0..self.deliveries.len() {
            let delivery = self.walk_to_known_delivery(wiring, target, start);
            while let Some(hop) = self.walk.pop() {
                if delivery == Delivery::Arrives {
                    self.hops.push(hop);
                }
                self.deliveries[hop.switch] = delivery;
            }
        }
    }

    /// The hops of routes that arrive, each before the hop that follows it.
    pub(super) fn hops_downstream(&self) -> impl Iterator<Item = &RouteHop> {
        self.hops.iter().rev()
    }

    #[inline]
    fn walk_to_known_delivery(
        &mut self,
        wiring: &Wiring<'_>,
        target: &Target,
        start: usize,
    ) -> Delivery {
        let mut switch = start;
        loop {
            match self.deliveries[switch] {
                Delivery::Unknown => {}
                Delivery::Pending => return Delivery::Lost(Fault::ForwardingLoop),
                known => return known,
            }
            match wiring.step(switch, target.lid, Some(target.port)) {
                Action::Deliver => self.deliveries[switch] = Delivery::Arrives,
                Action::Fail(fault) => self.deliveries[switch] = Delivery::Lost(fault),
                Action::Forward { exit, next } => {
                    self.deliveries[switch] = Delivery::Pending;
                    self.walk.push(RouteHop { switch, exit, next });
                    switch = next;
                }
            }
        }
    }
}
