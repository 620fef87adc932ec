//! The Discovering role: an SM that knows of no master reads the subnet to find the other SMs.

use ibfab_mad::Instant;
use ibfab_scan::Subnet;
use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, Lid};

use crate::cached::has_link;
use crate::shared_state::SharedState;
use crate::sweep::{TakeoverStart, reread_end_ports};
use crate::{SmpCounts, Warning};

#[derive(Debug)]
pub(super) struct Discovering {
    scope: DiscoveryScope,
    /// When discovery began. The report of a takeover that follows includes this time and these
    /// SMPs.
    since: (Instant, SmpCounts),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DiscoveryScope {
    Everything,
    /// Only the end ports. The master with this LID has died, and the rest of the cached subnet is
    /// recent.
    EndPorts {
        dead_master: Lid,
    },
    /// Nothing, until the local port has a link.
    LinkAwaited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DiscoveryProgress {
    Waiting,
    Stepped,
    /// Enough has been read to hold an election.
    Read,
}

impl Discovering {
    pub(super) fn everything(now: Instant, shared: &mut SharedState) -> Self {
        let since = (now, shared.smps());
        shared.scanner.forget_tables();
        shared.scanner.discover();
        Self { scope: DiscoveryScope::Everything, since }
    }

    pub(super) fn end_ports(
        now: Instant,
        (guid, lid): (Guid, Lid),
        shared: &mut SharedState,
    ) -> Self {
        let since = (now, shared.smps());
        // A dead host may hold up each read for seconds.
        reread_end_ports(&mut shared.scanner, |port| port != guid);
        Self { scope: DiscoveryScope::EndPorts { dead_master: lid }, since }
    }

    pub(super) fn take_step(
        &mut self,
        now: Instant,
        shared: &mut SharedState,
    ) -> DiscoveryProgress {
        match self.scope {
            _ if !shared.scanner.is_idle() => return DiscoveryProgress::Waiting,
            _ if self.has_read(shared) => return DiscoveryProgress::Read,
            DiscoveryScope::Everything => {
                shared.warn(match local_port(shared.subnet()) {
                    Some(_) => Warning::LocalPortDown,
                    None => Warning::LocalPortSilent,
                });
                self.scope = DiscoveryScope::LinkAwaited;
            }
            DiscoveryScope::LinkAwaited if !has_link(shared.subnet()) => {
                if shared.run_due_timers(now, false).is_none() {
                    return DiscoveryProgress::Waiting;
                }
            }
            DiscoveryScope::LinkAwaited | DiscoveryScope::EndPorts { .. } => {
                self.scope = Self::everything(now, shared).scope;
            }
        }
        DiscoveryProgress::Stepped
    }

    /// Whether enough has been read to hold an election. A standby's cached subnet is not enough if
    /// an SM other than the dead master has been at work.
    pub(super) fn has_read(&self, shared: &SharedState) -> bool {
        let sm_lid = local_port(shared.subnet()).map(|(sm_lid, _)| sm_lid);
        let is_enough = match self.scope {
            DiscoveryScope::Everything => true,
            DiscoveryScope::EndPorts { dead_master } => sm_lid == Some(dead_master),
            DiscoveryScope::LinkAwaited => false,
        };
        is_enough && shared.scanner.is_idle() && has_link(shared.subnet())
    }

    pub(super) fn awaits_link(&self) -> bool {
        self.scope == DiscoveryScope::LinkAwaited
    }

    /// How far a new master can trust what has been read.
    pub(super) fn start(&self) -> TakeoverStart {
        match self.scope {
            DiscoveryScope::Everything => TakeoverStart::AfterDiscovery,
            DiscoveryScope::EndPorts { .. } => TakeoverStart::Claim,
            DiscoveryScope::LinkAwaited => TakeoverStart::RereadAndClaim,
        }
    }

    pub(super) fn since(&self) -> (Instant, SmpCounts) {
        self.since
    }
}

/// The MasterSMLID and the state of the local port.
pub(super) fn local_port(subnet: &Subnet) -> Option<(Lid, PortState)> {
    let info = subnet[subnet.local()?].info()?;
    Some((info.master_sm_lid(), info.state()))
}
