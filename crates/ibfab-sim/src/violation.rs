//! The rules of subnet management that the simulated devices hold an SM to.

use std::fmt;

use ibfab_mad::Instant;
use ibfab_topo::PortId;
use ibfab_wire::smp::{DataVls, PhysicalState, PortState};
use ibfab_wire::{Lid, Mtu};

use crate::Simulator;

/// The list is bounded, since an SM that breaks a rule usually does so at every port in every sweep.
const MAX_KEPT: usize = 10_000;

/// A rule that a manager broke. The device refuses the Set, unless the rule says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each rule's message explains it and its fields")]
pub enum Rule {
    #[error("PortState {0} cannot be written; write 0 to leave the state alone")]
    UnwritableState(PortState),
    #[error("PortPhysicalState {0} cannot be written; write 0 to leave the state alone")]
    UnwritablePhysicalState(PhysicalState),
    /// Noted only where no lost packet or restarted link explains it.
    #[error("a port cannot go from {from} to {to}")]
    StateOrder { from: PortState, to: PortState },
    /// Noted only where no lost packet or restarted link explains it.
    #[error("a port cannot become Active while its peer is in {peer}")]
    PeerNotArmed { peer: PortState },
    #[error("an end port cannot be armed without a LID")]
    NoLid,
    #[error("NeighborMTU is {own}, but the peer has {peer}")]
    MtuMismatch { own: Mtu, peer: Mtu },
    #[error("OperationalVLs is {own}, but the peer has {peer}")]
    VlMismatch { own: DataVls, peer: DataVls },
    #[error("the device cannot take this value of {field}")]
    BadValue { field: &'static str },
    #[error("an adapter's port must be configured through that port")]
    SetThroughOtherPort,
    #[error("attribute {attribute:#06x} cannot be set with modifier {modifier:#x}")]
    BadModifier { attribute: u16, modifier: u32 },
    /// The device cannot know, so it accepts the Set, and forwards by the garbage.
    #[error("traffic may flow with LinearFDBTop {top}, but block {block} was never written")]
    UnwrittenBlock { top: Lid, block: usize },
    /// The packet is dropped. Noted only where no new cable explains it.
    #[error("a directed route is malformed, or leads through an adapter or a missing port")]
    BadDirectedRoute,
}

/// One breach of a [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    time: Instant,
    pub(crate) port: PortId,
    port_name: String,
    rule: Rule,
}

impl Violation {
    /// When it happened.
    pub fn time(&self) -> Instant {
        self.time
    }

    /// The port that it concerns, or through which the request came.
    pub fn port(&self) -> PortId {
        self.port
    }

    /// The rule that was broken.
    pub fn rule(&self) -> Rule {
        self.rule
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:?}, {}: {}", self.time - Instant::ZERO, self.port_name, self.rule)
    }
}

impl Simulator {
    /// The rules that managers have broken, oldest first, up to 10,000. A test expects none.
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    pub(crate) fn note_violation(&mut self, port: PortId, rule: Rule) {
        if self.violations.len() < MAX_KEPT && !self.is_excused(port, rule) {
            let port_name = self.blueprint.port(port).to_string();
            self.violations.push(Violation { time: self.now, port, port_name, rule });
        }
    }

    /// A manager that does everything right still resends a Set whose answer was lost, and still
    /// arms a port whose link has just gone down.
    fn is_excused(&self, port: PortId, rule: Rule) -> bool {
        match rule {
            Rule::StateOrder { .. } | Rule::PeerNotArmed { .. } => {
                self.has_injected_faults || self.devices[port].epoch > 0
            }
            Rule::BadDirectedRoute => self.has_injected_faults,
            _ => false,
        }
    }

    /// Notes it if the switch of `port` may forward data by entries that nobody wrote.
    pub(crate) fn check_exposed_blocks(&mut self, port: PortId) {
        let Some(switch) = &self.devices.node_of(port).switch else { return };
        let top = switch.info.linear_fdb_top();
        if let Some(block) = switch.linear.unwritten_block(top)
            && self.devices.has_active_link(self.devices[port].node)
        {
            self.note_violation(port, Rule::UnwrittenBlock { top, block });
        }
    }
}
