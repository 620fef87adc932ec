//! The slow work that an SM hands to its caller, so that it can go on answering MADs meanwhile:
//! routing, and reading and writing files.

mod multicast;
mod unicast;
mod unwritable;

use ibfab_route::RouteError;
use ibfab_topo::LidCache;

pub(crate) use self::multicast::{TreeJob, TreeResult, Trees};
pub(crate) use self::unicast::{StartingPoint, StopFlags, UnicastJob, UnicastResult};
pub(crate) use self::unwritable::UnwritableSwitches;
use crate::holds::{DrainSelection, DrainSelectionJob};
use crate::{Keys, PolicyRecord};

/// Work for the program that runs a [`SubnetManager`](crate::SubnetManager), best done on another
/// thread. Saves must be done in the order given. A kind of job that a later release adds may be
/// dropped: the SM waits only for those here.
#[derive(Debug)]
#[non_exhaustive]
pub enum Job {
    /// [Run](RoutingJob::run) it, and pass the result to
    /// [`handle_routes`](crate::SubnetManager::handle_routes). Several may be out at once: give
    /// each a thread, so that a repair does not wait for another.
    Route(Box<RoutingJob>),
    /// Save the cache, to give to the next SM that starts here. Nothing waits for this.
    SaveLids(LidCache),
    /// Save the keys durably, then call
    /// [`handle_keys_saved`](crate::SubnetManager::handle_keys_saved). No port gets a new key
    /// before that.
    SaveKeys(Keys),
    /// Save the record, for its owner's eyes alone, to give to the next SM that starts here.
    /// Nothing waits for this.
    SavePolicy(Box<PolicyRecord>),
    /// Read the saved LIDs again, and pass them to
    /// [`handle_lids_loaded`](crate::SubnetManager::handle_lids_loaded). Only an SM that [honours
    /// them](crate::AddressConfig::honors_saved_lids) asks, and it waits a second at most.
    LoadLids,
}

/// Unicast or multicast routing, on a snapshot of the subnet. One that the SM no longer needs ends
/// early by itself.
#[derive(Debug)]
pub struct RoutingJob {
    pub(crate) id: u64,
    pub(crate) work: RoutingTask,
}

#[derive(Debug)]
pub(crate) enum RoutingTask {
    Unicast(Box<UnicastJob>, UnwritableSwitches),
    Multicast(Box<TreeJob>),
    DrainSelection(Box<DrainSelectionJob>),
}

/// The result of a [`RoutingJob`].
#[derive(Debug)]
pub struct RoutingResult {
    pub(crate) id: u64,
    pub(crate) outcome: RoutingOutcome,
}

#[derive(Debug)]
pub(crate) enum RoutingOutcome {
    Unicast(Result<Box<UnicastResult>, RouteError>),
    Multicast(Box<TreeResult>),
    DrainSelection(Box<DrainSelection>),
}

impl RoutingJob {
    /// Computes the routes, on all cores, and the order in which to write them.
    pub fn run(self) -> RoutingResult {
        let outcome = match self.work {
            RoutingTask::Unicast(job, unwritable) => {
                RoutingOutcome::Unicast(unwritable.run(*job).map(Box::new))
            }
            RoutingTask::Multicast(job) => RoutingOutcome::Multicast(Box::new(job.run())),
            RoutingTask::DrainSelection(job) => RoutingOutcome::DrainSelection(Box::new(job.run())),
        };
        RoutingResult { id: self.id, outcome }
    }
}
