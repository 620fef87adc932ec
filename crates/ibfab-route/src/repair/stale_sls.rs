//! Warns if a repair has changed SLs so that open connections, which keep their old SLs, could
//! deadlock.

use super::Previous;
use crate::check::Checker;
use crate::{Job, NO_ROUTE, PathSls, Routes};

/// A connection keeps the SL that it was opened with, whatever becomes of its route.
pub(super) fn warning(job: &Job<'_>, previous: Previous<'_>, routes: &Routes) -> Option<String> {
    let earlier = previous.sls.map(|sls| sls.shaped_like(routes.tables()));
    if earlier.as_deref() == routes.sls() {
        return None;
    }
    // A path that was not there before has no connection.
    let was_routed = previous.tables.aligned_to(job.fabric());
    let mut sls = routes.sls().cloned().unwrap_or_else(|| PathSls::new(job.fabric()));
    sls.0.update_rows(|switch, row| {
        for (lid, sl) in row.iter_mut().enumerate() {
            if was_routed.row(switch)[lid] != NO_ROUTE {
                *sl = earlier.as_ref().map_or(0, |sls| sls.at(switch, lid).get());
            }
        }
    });
    let stale = routes.clone().with_sls(sls);
    let safety = Checker::new(job.fabric(), &stale).safety();
    safety.credit_loops().iter().any(|it| !it.spares_hosts()).then(|| {
        "some paths have a new SL, and connections that keep the old one can deadlock until they are \
         opened again"
            .to_owned()
    })
}
