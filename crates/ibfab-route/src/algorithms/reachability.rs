//! Follows table entries to see where packets end up.

use crate::{Destination, SwitchGraph, Tables};

/// What happens to a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Arrives,
    Dropped,
    Circles,
}

/// Tells the fate of packets for one LID at a time. It visits no switch twice for a LID.
pub(crate) struct Tracer<'a> {
    graph: &'a SwitchGraph,
    tables: &'a Tables,
    lid: usize,
    fates: Vec<Option<Fate>>,
    path: Vec<usize>,
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(graph: &'a SwitchGraph, tables: &'a Tables) -> Self {
        Self { graph, tables, lid: 0, fates: vec![None; graph.switch_count()], path: Vec::new() }
    }

    /// Turns to one of a destination's LIDs.
    pub(crate) fn aim(&mut self, destination: &Destination, lid: usize) {
        self.aim_at_nobody(lid);
        if self.tables.row(destination.switch)[lid] == destination.port {
            self.fates[destination.switch] = Some(Fate::Arrives);
        }
    }

    /// Turns to a LID that no port has.
    pub(crate) fn aim_at_nobody(&mut self, lid: usize) {
        self.lid = lid;
        self.fates.fill(None);
    }

    /// The fate of a packet that is at this switch.
    #[inline]
    pub(crate) fn fate(&mut self, mut switch: usize) -> Fate {
        let fate = loop {
            if let Some(known) = self.fates[switch] {
                break known;
            }
            // Only a walk that comes back here will read this before it is corrected.
            self.fates[switch] = Some(Fate::Circles);
            self.path.push(switch);
            match self.graph.follow(switch, self.tables.row(switch)[self.lid]) {
                Some((_, next)) => switch = next,
                None => break Fate::Dropped,
            }
        };
        for visited in self.path.drain(..) {
            self.fates[visited] = Some(fate);
        }
        fate
    }
}
