//! `auto`: the default engine, which uses `ftree` on trees and the general engine on every other
//! graph.
//!
//! If a fabric is only roughly a tree and `ftree` leaves it badly balanced, both methods run, and
//! their scores decide.

use super::ftree::{self, Score, TreeRoutes};
use super::general;
use crate::algorithms::count_changes;
use crate::{Engine, Job, RepairRequest, RouteError, Routes, Tables};

/// Tree routes suit shift permutations better, so other routes must beat their worst load by this
/// factor.
const TREE_ADVANTAGE: f32 = 1.2;

pub(crate) struct Auto;

impl Engine for Auto {
    fn name(&self) -> &str {
        "auto"
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        match ftree::route(job) {
            Ok(TreeRoutes { routes, doubtful: false }) => Ok(routes),
            Ok(TreeRoutes { routes, .. }) if job.should_stop()? => Ok(routes),
            Ok(TreeRoutes { routes, doubtful: true }) => {
                let rival = general::route(job)?;
                let [theirs, ours] =
                    [&rival, &routes].map(|it| Score::of(job.graph(), it.tables()));
                let is_far_ahead =
                    TREE_ADVANTAGE * theirs.worst_weighted_load < ours.worst_weighted_load;
                Ok(if is_far_ahead || theirs.beats(ours) { rival } else { routes })
            }
            Err(RouteError::Unsuitable { .. }) => general::route(job),
            Err(error) => Err(error),
        }
    }

    fn repair(
        &self,
        job: &Job<'_>,
        request: &RepairRequest<'_>,
    ) -> Result<Option<Routes>, RouteError> {
        let request = &request.without_sl_to_vl_tables();
        match ftree::repair(job, request) {
            Ok(TreeRoutes { routes, doubtful: false }) => Ok(Some(routes)),
            Ok(TreeRoutes { routes, .. }) if moves_few(job, request.tables, &routes) => {
                Ok(Some(routes))
            }
            Ok(_) | Err(RouteError::Unsuitable { .. }) => general::repair(job, request),
            Err(error) => Err(error),
        }
    }
}

/// A tree's repair moves many working routes only if they were not tree routes.
fn moves_few(job: &Job<'_>, earlier: &Tables, routes: &Routes) -> bool {
    let (_, moved) = count_changes(job.graph(), earlier, routes.tables());
    100 * moved <= (job.graph().hosts().len() as u64).pow(2)
}
