//! `perhop`: shortest paths on which each hop takes a higher VL than the one before.
//!
//! The method is that of Gopal. No packet waits for its own VL or a lower one, so none can wait
//! in a circle. It suits graphs with short paths: a Slim Fly takes two VLs and a dragonfly three.

mod paths;
mod vls;

use self::paths::Kept;
use self::vls::RisingVls;
use super::DEFAULT_VLS;
use super::sl2vl_scheme::SlToVlScheme;
use crate::algorithms::{Dimensions, SpanningTree, count_changes};
use crate::multicast::Planner;
use crate::{Balance, Engine, Job, RepairRequest, RouteError, Routes, Tables};

const SLS: u8 = 16;

/// With more, the distances between them alone would take gigabytes.
const MOST_SWITCHES: usize = 16_384;

pub(crate) struct PerHop;

impl Engine for PerHop {
    fn name(&self) -> &str {
        "perhop"
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        self.route_after(job, Kept::Nothing, None)
    }

    fn repair(
        &self,
        job: &Job<'_>,
        request: &RepairRequest<'_>,
    ) -> Result<Option<Routes>, RouteError> {
        // Tables that came without VLs may be another engine's, whose paths are not short.
        let own = request.sl_to_vl_tables().map(|_| request);
        let kept = match request.balance() {
            Balance::Restore => Kept::Nothing,
            _ if own.is_some() => Kept::Working(request.tables()),
            _ => Kept::Shortest(request.tables()),
        };
        match self.route_after(job, kept, own) {
            Err(RouteError::Unsuitable { .. }) => Ok(None),
            routes => routes.map(Some),
        }
    }
}

impl PerHop {
    fn route_after(
        &self,
        job: &Job<'_>,
        kept: Kept<'_>,
        earlier: Option<&RepairRequest<'_>>,
    ) -> Result<Routes, RouteError> {
        let (graph, allowed) = (job.graph(), job.vls_or(DEFAULT_VLS));
        if graph.switch_count() > MOST_SWITCHES {
            let reason = format!("it has more than {MOST_SWITCHES} switches");
            return Err(RouteError::unsuitable(self.name(), reason));
        }
        let (by_hops, by_group) = rayon::join(
            || paths::find(job, &vec![1; graph.links().len()], kept),
            || paths::lengths_by_group(graph).map(|lengths| paths::find(job, &lengths, kept)),
        );
        let mut candidates = vec![(by_hops?, "shortest paths")];
        let by_group = by_group.transpose()?;
        candidates.extend(by_group.map(|it| (it, "paths with the fewest cables between groups")));
        candidates.sort_by_cached_key(|(paths, _)| {
            let moved = match kept {
                Kept::Shortest(tables) => count_changes(graph, tables, &paths.tables).1,
                _ => 0,
            };
            (moved, paths.worst_load.to_bits())
        });
        for (paths, method) in candidates {
            if let Some(routes) = with_sls_and_tables(job, paths.tables, allowed, earlier)? {
                return Ok(routes.with_reason(format!("{method}, and a higher lane at each hop")));
            }
        }
        let reason = format!("its paths need more virtual lanes than the {allowed} allowed");
        Err(RouteError::unsuitable(self.name(), reason))
    }
}

/// Multicast has SL 0. If the paths leave no room for its trees, VLs rise along one of those too,
/// or else it gets the SL to itself. Repaired routes keep their SLs where they can, since
/// connections never ask for theirs again.
fn with_sls_and_tables(
    job: &Job<'_>,
    tables: Tables,
    allowed: u8,
    earlier: Option<&RepairRequest<'_>>,
) -> Result<Option<Routes>, RouteError> {
    let earlier_sl = |one: usize, other: usize| {
        let lid = job.graph().destinations_at(other).next()?.lids.start;
        Some(earlier?.sls()?.at(one, lid).get())
    };
    // A switch's path to itself has the lowest SL that any path has.
    let first_sl = job.graph().switches().filter_map(|it| earlier_sl(it, it)).max().unwrap_or(0);
    let assign = |spares_sl_0: bool, tree: Option<&SpanningTree>| {
        let room = (SLS - u8::from(spares_sl_0), allowed - u8::from(spares_sl_0));
        let usual = |one, other| earlier_sl(one, other).unwrap_or(0).saturating_sub(first_sl);
        let both = (&tables, earlier.map(|request| request.tables()));
        let vls = RisingVls::assign(job, both, tree, room, usual)?;
        Ok(vls.map(|vls| vls.apply(job, tables.clone(), spares_sl_0)))
    };
    let Some(routes) = assign(first_sl > 0, None)? else { return Ok(None) };
    if first_sl > 0 || Planner::new(job.fabric(), &routes)?.has_room() {
        return Ok(Some(routes));
    }
    let backbone = SpanningTree::standard(job.graph(), &Dimensions::find(job.graph()));
    let roomy = match assign(false, Some(&backbone))? {
        None if earlier.is_none() => assign(true, None)?,
        roomy => roomy,
    };
    Ok(roomy.or(Some(routes)))
}
