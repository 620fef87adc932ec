//! Reworks the routes to many switches at once, with a result that the thread count cannot change.

use fastrand::Rng;
use rayon::prelude::*;

use super::Network;
use super::bundle::Bundle;
use crate::RouteError;

/// Switches are reworked in this many batches. Those of one batch run in parallel and cannot see
/// each other's changes, so a batch must be a small part of the whole.
const BATCHES: usize = 32;

/// Calls `rework` on the bundles of each of `switches`, which must keep the link loads up to date.
///
/// Each call works on a copy of the loads, and the changes are added up in a fixed order.
pub(super) fn in_batches<'p, 'a: 'p>(
    network: &Network<'_>,
    switches: impl IntoIterator<Item = &'p mut Vec<Bundle<'a>>>,
    loads: &mut [f32],
    rework: impl Fn(&mut Vec<Bundle<'a>>, &mut [f32]) + Sync,
) -> Result<(), RouteError> {
    let mut switches = Vec::from_iter(switches);
    if network.is_large {
        // The routes to neighbouring switches want the same links. A large batch of neighbours would
        // all move to one idle link together, and all leave it again in the next pass.
        Rng::with_seed(1).shuffle(&mut switches);
    }
    let size = (network.graph.switch_count() / BATCHES).max(1);
    for batch in switches.chunks_mut(size) {
        if network.job.should_stop()? {
            break;
        }
        let changes = batch.par_iter_mut().map(|bundles| {
            let mut copy = loads.to_vec();
            rework(bundles, &mut copy);
            copy.iter_mut().zip(&*loads).for_each(|(after, before)| *after -= before);
            copy
        });
        for change in changes.collect::<Vec<_>>() {
            loads.iter_mut().zip(change).for_each(|(load, change)| *load += change);
        }
    }
    Ok(())
}
