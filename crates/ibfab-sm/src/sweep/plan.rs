//! The state that the SM wants the subnet to be in: its LIDs, unicast routes, multicast trees and
//! alias GUIDs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use ibfab_route::BlockWrite;
use ibfab_scan::Place;
use ibfab_topo::{Fabric, LidPolicy, LidReport};
use ibfab_wire::Guid;
use ibfab_wire::smp::GuidInfo;

use super::Takeover;
use super::lid_assignment::{LidAssignment, assign};
use super::multicast_plan::MulticastPlan;
use crate::routed::RoutedFabric;
use crate::shared_state::SharedState;
use crate::{Mode, SweepError};

#[derive(Debug)]
pub(super) struct Plan {
    /// The subnet's graph, with the LIDs that its ports are to have.
    pub(super) fabric: Option<Arc<Fabric>>,
    /// The graph as of the last routing, with the silent switches whose hosts keep their routes.
    pub(super) cabled: Option<Arc<Fabric>>,
    pub(super) routed: Option<RoutedFabric>,
    /// The stages of LFT blocks that are still to be written, to get from the LFTs in use to the
    /// routes.
    pub(super) stages: VecDeque<Vec<BlockWrite>>,
    pub(super) multicast: MulticastPlan,
    /// Blocks of alias GUIDs, each with its port and number.
    pub(super) aliases: Vec<(Guid, u8, GuidInfo)>,
    /// The ports that have registered with this master, and their epoch at the time.
    pub(super) registered: HashMap<Place, u64>,
    /// Whether hosts are asked to register again. A single sweep has no SA, so it leaves alone the
    /// hosts that name its port already.
    pub(super) takes_registrations: bool,
    /// The SA has been given routes.
    pub(super) answers_paths: bool,
    /// The routes must be made afresh, whatever has changed.
    pub(super) must_reroute: bool,
    /// The tables that the switches hold are those of a master that this one has replaced.
    pub(super) inherits_tables: bool,
    /// No LID has reached the ports yet, so the saved ones may still be honoured.
    is_first_addressing: bool,
}

impl Plan {
    pub(super) fn new(takeover: Takeover, mode: Mode) -> Self {
        Self {
            fabric: None,
            cabled: None,
            routed: None,
            stages: VecDeque::new(),
            multicast: MulticastPlan::default(),
            aliases: Vec::new(),
            registered: HashMap::new(),
            takes_registrations: mode != Mode::Once,
            answers_paths: false,
            must_reroute: false,
            inherits_tables: takeover.has_met_master,
            is_first_addressing: true,
        }
    }

    /// Another master may have routed the subnet, so routes start again from what is in use.
    pub(super) fn forget_routes(&mut self) {
        (self.routed, self.must_reroute, self.inherits_tables) = (None, false, true);
        self.cabled = None;
        self.stages.clear();
    }

    /// Assigns the LIDs. Returns `None` if some nodes must be left out first, which the scanner
    /// then does.
    pub(super) fn assign_lids(
        &mut self,
        shared: &mut SharedState,
    ) -> Result<Option<LidReport>, SweepError> {
        let addressing = shared.policy.addressing();
        let policy = LidPolicy::new()
            .with_reassign(shared.must_reassign_lids)
            .with_cache_winning(self.is_first_addressing && addressing.honors_saved_lids);
        match assign(shared.subnet(), &shared.saved.lids, policy, addressing.lmc)? {
            LidAssignment::Without(ports, cause) => {
                cause.into_iter().for_each(|warning| shared.warn(warning));
                ports
                    .into_iter()
                    .for_each(|(place, obstacle)| shared.scanner.exclude(place, obstacle));
                Ok(None)
            }
            LidAssignment::Complete(whole) => {
                let (fabric, cache, report) = *whole;
                shared.saved.lids = cache;
                shared.set_fabric(Arc::clone(self.fabric.insert(Arc::new(fabric))));
                Ok(Some(report))
            }
        }
    }

    /// The new LIDs have reached the ports, so from now on they are kept.
    pub(super) fn keep_lids(&mut self, shared: &mut SharedState) {
        (shared.must_reassign_lids, self.is_first_addressing) = (false, false);
    }
}
