//! Follows the entries of every switch for one LID at once.
//!
//! Routes to one LID merge and never part, so each switch needs to be visited only once.

use super::Fault;
use super::wiring::{Step, Target, Wiring};

/// How many targets a thread takes at a time: those whose entries share a cache line.
pub(super) const TARGETS_PER_TASK: usize = 64;

/// What becomes of a packet once it is at some switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Unknown,
    /// The switch is on the walk now being made.
    Pending,
    Arrives,
    Lost(Fault),
}

/// One switch handing packets on to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub(super) switch: usize,
    pub(super) exit: usize,
    pub(super) next: usize,
}

/// The routes of all switches to one target. Its buffers are reused from target to target.
pub(super) struct Forest {
    pub(super) fates: Vec<Fate>,
    /// The hops of routes that arrive, each listed after the hop that follows it.
    hops: Vec<Hop>,
    walk: Vec<Hop>,
}

impl Forest {
    pub(super) fn new(wiring: &Wiring<'_>) -> Self {
        let fates = vec![Fate::Unknown; wiring.switch_count()];
        Self { fates, hops: Vec::new(), walk: Vec::new() }
    }

    /// Settles the fate of every switch's packets for `target`.
    pub(super) fn follow(&mut self, wiring: &Wiring<'_>, target: &Target) {
        self.fates.fill(Fate::Unknown);
        self.hops.clear();
        for start in 0..self.fates.len() {
            let fate = self.walk_to_known_fate(wiring, target, start);
            while let Some(hop) = self.walk.pop() {
                if fate == Fate::Arrives {
                    self.hops.push(hop);
                }
                self.fates[hop.switch] = fate;
            }
        }
    }

    /// The hops of routes that arrive, each before the hop that follows it.
    pub(super) fn hops_downstream(&self) -> impl Iterator<Item = &Hop> {
        self.hops.iter().rev()
    }

    #[inline]
    fn walk_to_known_fate(&mut self, wiring: &Wiring<'_>, target: &Target, start: usize) -> Fate {
        let mut switch = start;
        loop {
            match self.fates[switch] {
                Fate::Unknown => {}
                Fate::Pending => return Fate::Lost(Fault::ForwardingLoop),
                known => return known,
            }
            match wiring.step(switch, target.lid, Some(target.port)) {
                Step::Deliver => self.fates[switch] = Fate::Arrives,
                Step::Fail(fault) => self.fates[switch] = Fate::Lost(fault),
                Step::Forward { exit, next } => {
                    self.fates[switch] = Fate::Pending;
                    self.walk.push(Hop { switch, exit, next });
                    switch = next;
                }
            }
        }
    }
}
