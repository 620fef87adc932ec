//! What the checks can look at: all that is known about a fabric, in the forms that they need.

mod job;
mod live;
mod own_port;
mod port_states;
mod tier_map;

use ibfab_health::Verdict;
use ibfab_route::Routes;
use ibfab_scan::Manager;
use ibfab_scan::counters::Sample;
use ibfab_topo::{Comparison, Fabric, Facts, Warning};

pub(super) use self::job::Job;
pub(super) use self::live::LiveSubnet;
pub use self::live::live_routes;
pub(crate) use self::live::port_by_label;
pub use self::own_port::OwnPort;
pub(super) use self::port_states::PortStates;
pub(super) use self::tier_map::{TierMap, host_links, peer_node};

/// The input of every check. A check reports nothing if a part that it needs is `None`.
pub(super) struct Evidence<'a> {
    /// The nodes, cables, rates and LIDs.
    pub(super) fabric: &'a Fabric,
    /// `false` if the file was cut short, or discovery missed more than single nodes.
    pub(super) is_complete: bool,
    /// The tier of each switch, and the servers and rails.
    pub(super) tier_map: TierMap<'a>,
    /// Each port's state, MTU, VLs and P_Keys, whether they were read live or from a file.
    pub(super) states: PortStates<'a>,
    /// Every attribute that was read, such as PortInfo, if the fabric is live.
    pub(super) live: Option<LiveSubnet<'a>>,
    /// The LFTs.
    pub(super) routes: Option<&'a Routes>,
    /// The SMs that were found.
    pub(super) managers: Option<&'a [Manager]>,
    /// An earlier and a later sample of the PMA counters.
    pub(super) counters: Option<[&'a Sample; 2]>,
    /// What those samples say of each cable that is not healthy.
    pub(super) verdicts: Vec<Verdict>,
    /// The differences from the plan or the earlier dump.
    pub(super) comparison: Option<Comparison<'a>>,
    /// The part of the fabric that the hosts of `--hosts` use.
    pub(super) job: Option<Job<'a>>,
    /// What is wrong with the file that the fabric came from.
    pub(super) file_warnings: &'a [Warning],
    /// What else that file says, such as ibdiagnet's own warnings.
    pub(super) facts: Option<&'a Facts>,
    /// The ports of the machine that runs the check.
    pub(super) own_ports: &'a [OwnPort],
}

/// Whether any port has a LID. None has in a plan, or before an SM has run.
pub(super) fn has_lids(fabric: &Fabric) -> bool {
    fabric.end_ports().any(|port| port.lid().is_some())
}
