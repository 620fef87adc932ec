//! Checks the routes of engines that do not promise freedom from credit loops, and adds a warning
//! for each fault.

use crate::check::{Checker, PairKind};
use crate::{Engine, Job, RepairRequest, RouteError, Routes};

/// An engine from outside this crate, whose routes come with warnings of their faults.
pub(crate) struct Checked<E>(pub(crate) E);

impl<E: Engine> Engine for Checked<E> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        Ok(with_warnings(job, self.0.route(job)?.aligned_to(job.fabric())))
    }

    fn repair(
        &self,
        job: &Job<'_>,
        request: &RepairRequest<'_>,
    ) -> Result<Option<Routes>, RouteError> {
        let repaired = self.0.repair(job, request)?;
        Ok(repaired.map(|routes| with_warnings(job, routes.aligned_to(job.fabric()))))
    }
}

/// For engines that promise nothing: adds a warning for each way in which hosts would suffer.
pub(super) fn with_warnings(job: &Job<'_>, routes: Routes) -> Routes {
    let fabric = job.fabric();
    let safety = Checker::new(fabric, &routes).safety();
    let lost = [PairKind::HostToHost, PairKind::HostAndSwitch].into_iter().filter_map(|kind| {
        let reach = safety.reach(kind);
        // A port that has no LID is the caller's business, and not the engine's.
        let example = reach.examples.iter().find(|route| route.lid.is_unicast())?.display(fabric);
        Some(format!("{} of {} routes do not arrive, such as: {example}", reach.lost, reach.routes))
    });
    let loops = safety.credit_loops().iter().filter(|found| !found.spares_hosts());
    let loops = loops.map(|found| {
        let (cables, first) = (found.ports.len(), fabric.port(found.ports[0]));
        format!("the routes have a credit loop of {cables} cables through {first}, so traffic can deadlock; auto never does")
    });
    let excess = (routes.vls() > job.vls_or(routes.vls())).then(|| {
        let (needed, allowed) = (routes.vls(), job.vls());
        format!("the routes need {needed} virtual lanes and only {allowed} are allowed, so traffic can deadlock")
    });
    lost.chain(loops).chain(excess).fold(routes, Routes::with_warning)
}
