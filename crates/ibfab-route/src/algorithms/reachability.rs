//! Follows LFT entries to find whether the packets for a LID arrive, are dropped or circle in a
//! forwarding loop.

use crate::{Destination, SwitchGraph, Tables};

/// What happens to a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RouteOutcome {
    Arrives,
    Dropped,
    Circles,
}

/// Tells the fate of packets for one LID at a time. It visits no switch twice for a LID.
pub(crate) struct Reachability<'a> {
    graph: &'a SwitchGraph,
    tables: &'a Tables,
    lid: usize,
    outcomes: Vec<Option<RouteOutcome>>,
    path: Vec<usize>,
}

impl<'a> Reachability<'a> {
    pub(crate) fn new(graph: &'a SwitchGraph, tables: &'a Tables) -> Self {
        Self { graph, tables, lid: 0, outcomes: vec![None; graph.switch_count()], path: Vec::new() }
    }

    /// Starts again, for one of a destination's LIDs.
    pub(crate) fn aim(&mut self, destination: &Destination, lid: usize) {
        self.start_unowned(lid);
        if self.tables.row(destination.switch)[lid] == destination.port {
            self.outcomes[destination.switch] = Some(RouteOutcome::Arrives);
        }
    }

    /// Starts again, for a LID that no port has.
    pub(crate) fn start_unowned(&mut self, lid: usize) {
        self.lid = lid;
        self.outcomes.fill(None);
    }

    /// The fate of a packet that is at this switch.
    #[inline]
    pub(crate) fn outcome(&mut self, mut switch: usize) -> RouteOutcome {
        let outcome = loop {
            if let Some(known) = self.outcomes[switch] {
                break known;
            }
            // Only a walk that comes back here will read this before it is corrected.
            self.outcomes[switch] = Some(RouteOutcome::Circles);
            self.path.push(switch);
            match self.graph.follow(switch, self.tables.row(switch)[self.lid]) {
                Some((_, next)) => switch = next,
                None => break RouteOutcome::Dropped,
            }
        };
        for visited in self.path.drain(..) {
            self.outcomes[visited] = Some(outcome);
        }
        outcome
    }
}
