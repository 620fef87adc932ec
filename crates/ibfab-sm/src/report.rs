//! What one sweep found and did.

use std::fmt;
use std::time::Duration;

use ibfab_route::{Repair, RouteError};
use ibfab_scan::Problem;
use ibfab_topo::{OutOfLids, PortLabel};

use crate::{Drain, Warning};

/// What started a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The background audit, or the watch on the local port, found something.
    Audit,
    /// The periodic light sweep found something, or the last sweep left something undone.
    #[doc(alias = "light sweep")]
    LightSweep,
    /// The hold of a link has ended.
    HoldExpired,
    /// A host's request to the SA must be written to nodes: a multicast join or leave, or an alias
    /// GUID.
    Request,
    /// A node sent a trap.
    Trap,
    /// An operator asked, or changed the configuration.
    Operator,
    /// Another master may have written to the subnet.
    Rival,
    /// This SM has become the master.
    Takeover,
    /// Routes with a more even load have been worked out in the background.
    Balancing,
    /// A sick cable is being drained.
    Health,
}

impl Cause {
    /// Whether another SM may have written anything, so that all is read again.
    pub(crate) fn trusts_nothing(self) -> bool {
        matches!(self, Self::Rival | Self::Takeover)
    }

    /// Whether an operator is likely to be waiting for this sweep, so that it is reported even if
    /// it does nothing.
    pub(crate) fn is_watched(self) -> bool {
        matches!(self, Self::Operator | Self::Rival | Self::Takeover)
    }

    /// The cause under which one sweep that serves both is reported.
    pub(crate) fn and(self, other: Self) -> Self {
        use Cause::*;
        let weightiest_first =
            [Takeover, Rival, Operator, Trap, Request, Health, HoldExpired, Balancing, LightSweep];
        weightiest_first.into_iter().find(|&it| it == self || it == other).unwrap_or(Audit)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Audit => "audit",
            Self::LightSweep => "light sweep",
            Self::HoldExpired => "hold expired",
            Self::Request => "request",
            Self::Trap => "trap",
            Self::Operator => "operator",
            Self::Rival => "another master",
            Self::Takeover => "takeover",
            Self::Balancing => "balancing",
            Self::Health => "health",
        })
    }
}

/// The parts of a sweep, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Reading nodes and links.
    Discovery,
    /// Giving ports their keys and LIDs.
    Addressing,
    /// Reading the tables that switches hold, and computing routes.
    Routing,
    /// Writing tables.
    Programming,
    /// Bringing ports to Active.
    Activation,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discovery => "discovery",
            Self::Addressing => "addressing",
            Self::Routing => "routing",
            Self::Programming => "programming",
            Self::Activation => "activation",
        })
    }
}

/// What one sweep found and did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SweepReport {
    /// What set it off.
    pub cause: Cause,
    /// How long it took, on the transport's clock.
    pub elapsed: Duration,
    /// How many switches the subnet has.
    pub switches: usize,
    /// How many HCAs and routers it has.
    pub hosts: usize,
    /// How many cables it has.
    pub cables: usize,
    /// The SMPs that were sent.
    pub smps: SmpCounts,
    /// How many ports got another LID than they had.
    pub lids_assigned: usize,
    /// What routing did, if the routes had to change.
    pub routing: Option<RoutingReport>,
    /// The ports that discovery cannot see past.
    pub problems: Vec<Problem>,
    /// The ports that have a link and are not Active.
    pub inactive: Vec<PortLabel>,
    /// The ports that have no LID, or share their LID or GID with another.
    pub misaddressed: Vec<PortLabel>,
    /// The ports of hosts that were part of the subnet, and no longer answer although no link is
    /// down. If it is not known who is behind an Active link, the port that leads there is listed.
    pub silent: Vec<PortLabel>,
    /// How many routes to hosts the engine has left out, or led astray.
    pub lost_routes: u64,
    /// The [generation](crate::Policy::generation) of the policy that it was to put in force.
    pub generation: u64,
    /// The parts of that policy that are not in force.
    pub unmet: Vec<Warning>,
    /// The drains that name no node which is there, as while a drained switch is turned off.
    pub idle_drains: Vec<Drain>,
    /// How many attributes could not be written.
    pub unwritten: usize,
    /// What stopped the sweep early.
    pub error: Option<SweepError>,
}

impl SweepReport {
    pub(crate) fn new(cause: Cause) -> Self {
        Self {
            cause,
            elapsed: Duration::ZERO,
            switches: 0,
            hosts: 0,
            cables: 0,
            smps: SmpCounts::default(),
            lids_assigned: 0,
            routing: None,
            problems: Vec::new(),
            inactive: Vec::new(),
            misaddressed: Vec::new(),
            silent: Vec::new(),
            lost_routes: 0,
            generation: 0,
            unmet: Vec::new(),
            idle_drains: Vec::new(),
            unwritten: 0,
            error: None,
        }
    }

    /// Whether every known host is addressed, Active and routed, and the policy is in force. There
    /// may be [`problems`](Self::problems) even so, behind which no host was ever seen.
    pub fn is_up(&self) -> bool {
        self.is_finished()
            && self.silent.is_empty()
            && self.lost_routes == 0
            && self.unmet.is_empty()
    }

    /// Whether the sweep left all of the policy of this generation on the ports.
    pub fn has_enforced(&self, generation: u64) -> bool {
        self.generation == generation
            && self.error.is_none()
            && self.unwritten == 0
            && self.unmet.is_empty()
    }

    /// Whether all that was planned has been written.
    pub(crate) fn is_finished(&self) -> bool {
        self.error.is_none()
            && self.unwritten == 0
            && self.inactive.is_empty()
            && self.misaddressed.is_empty()
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, elapsed, switches, hosts, smps, .. } = self;
        let state = if self.is_up() { "up" } else { "NOT up" };
        write!(f, "subnet {state} ({cause}, {elapsed:.1?}): {switches} switches, {hosts} hosts, ")?;
        write!(f, "{} Gets, {} Sets ({} forwarding blocks)", smps.gets, smps.sets, smps.lft_sets)?;
        if let Some(repair) = self.routing.as_ref().and_then(|routing| routing.repair) {
            write!(f, "; {repair}")?;
        }
        let Self { inactive, misaddressed, silent, .. } = self;
        for (ports, what) in
            [(inactive, "not Active"), (misaddressed, "misaddressed"), (silent, "silent")]
        {
            if let Some(first) = ports.first() {
                write!(f, "; {} port(s) {what}, such as {first}", ports.len())?;
            }
        }
        if let Some(first) = self.problems.first() {
            let (count, port) = (self.problems.len(), &first.port);
            write!(f, "; {count} link(s) lead to nodes that are left out, such as {port}")?;
        }
        if self.unwritten > 0 {
            write!(f, "; {} Set(s) failed", self.unwritten)?;
        }
        if self.lost_routes > 0 {
            write!(f, "; {} route(s) to hosts are lost", self.lost_routes)?;
        }
        for unmet in &self.unmet {
            match unmet {
                Warning::PKeyTableFull { ports, example, .. } => {
                    write!(f, "; {ports} P_Key table(s) are too small, such as that of {example}")?;
                }
                _ => write!(f, "; {unmet}")?,
            }
        }
        match &self.error {
            Some(error) => write!(f, "; {error}"),
            None if self.is_up() && self.problems.is_empty() && cause.trusts_nothing() => f.write_str(
                "; verified that all ports are Active and routed, all LIDs and GIDs unique, and \
                 the policy in force",
            ),
            None => Ok(()),
        }
    }
}

/// The SMPs of a sweep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SmpCounts {
    /// Requests that read.
    pub gets: u64,
    /// Requests that wrote.
    pub sets: u64,
    /// The Sets that were LFT blocks.
    pub lft_sets: u64,
    /// Requests that were sent again.
    pub retries: u64,
}

/// What routing did in a sweep.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RoutingReport {
    /// The engine that made the routes.
    pub engine: String,
    /// Which method it chose and why.
    pub reason: String,
    /// How many VLs the routes use.
    pub vls: u8,
    /// What became of the earlier tables, if there were any.
    pub repair: Option<Repair>,
}

/// Why a sweep stopped early. The next light sweep tries again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// The subnet needs more LIDs than there are.
    #[error(transparent)]
    OutOfLids(#[from] OutOfLids),
    /// The subnet needs more LIDs than a switch can forward.
    #[error(
        "{needed} LIDs are needed, but the forwarding table of {switch} has {capacity} entries; \
         lower the LMC, or replace that switch"
    )]
    #[non_exhaustive]
    TableTooSmall {
        /// The switch with the smallest table.
        switch: PortLabel,
        /// Its LinearFDBCap.
        capacity: u16,
        /// How many LIDs the ports need.
        needed: usize,
    },
    /// No engine could route the subnet.
    #[error(transparent)]
    Routing(#[from] RouteError),
    /// The settings do not pass their [check](crate::Config::check).
    #[error(transparent)]
    Config(#[from] crate::ConfigError),
    /// The subnet kept changing while it was being written.
    #[error("the subnet kept changing during the sweep")]
    Unsteady,
    /// The local port does not answer, or has no link.
    #[error("the local port has no link; check its cable")]
    LocalPortDown,
    /// The local port has a link, but no node could be found behind it.
    #[error("the local port has a link, but no node behind it could be read")]
    Isolated,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnet_that_is_down_only_for_failed_sets_says_so() {
        let line = SweepReport { unwritten: 3, ..SweepReport::new(Cause::Takeover) }.to_string();
        assert!(line.starts_with("subnet NOT up") && line.ends_with("; 3 Set(s) failed"), "{line}");
    }
}
