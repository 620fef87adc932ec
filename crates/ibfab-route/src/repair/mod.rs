//! Repairs routes after the fabric has changed, and changes as few LFT entries as it can.
//!
//! The earlier LFTs are first checked against the new fabric. Sound LFTs are kept, unless the
//! caller asks for rebalancing. Otherwise the engine repairs them, or routes the fabric afresh if
//! it cannot.

mod soundness;
mod stale_sls;

use self::soundness::find_flaw;
use crate::algorithms::count_changes;
use crate::check::Checker;
use crate::{
    Balance, Engine, Flaw, Job, PathSls, Repair, RepairOutcome, RepairRequest, RouteError, Routes,
    SlToVlTables, Tables,
};

/// The routes to repair: what a router returned earlier, or tables from anywhere.
#[derive(Clone, Copy, Debug)]
pub struct Previous<'a> {
    tables: &'a Tables,
    sls: Option<&'a PathSls>,
    sl_to_vl: Option<&'a SlToVlTables>,
    pub(crate) vls: u8,
}

impl<'a> From<&'a Tables> for Previous<'a> {
    fn from(tables: &'a Tables) -> Self {
        Self { tables, sls: None, sl_to_vl: None, vls: 1 }
    }
}

impl<'a> From<&'a Routes> for Previous<'a> {
    fn from(routes: &'a Routes) -> Self {
        let (sl_to_vl, vls) = (routes.sl_to_vl_tables(), routes.vls());
        Self { tables: routes.tables(), sls: routes.sls(), sl_to_vl, vls }
    }
}

pub(crate) fn repair(
    engine: &dyn Engine,
    job: &Job<'_>,
    previous: Previous<'_>,
    balance: Balance,
) -> Result<Routes, RouteError> {
    let tables = previous.tables.aligned_to(job.fabric());
    let has_vls = job.earlier_vls <= job.vls();
    let sl_to_vl = previous.sl_to_vl.filter(|_| has_vls);
    let sl_to_vl = sl_to_vl.map(|vls| vls.clone().for_switches(tables.guids()));
    let sls = previous.sls.filter(|_| has_vls);
    let sls = sls.map(|sls| sls.shaped_like(&tables));
    let is_flawless =
        sls.is_none() && Checker::for_tables(job.fabric(), &tables).is_plainly_flawless();
    let (sls, sl_to_vl) = (sls.as_deref(), sl_to_vl.as_ref());
    let mut flaw = if is_flawless { None } else { find_flaw(job.graph(), &tables, sls) };
    let mut request = RepairRequest { tables: &tables, sls, sl_to_vl, balance, is_sound: false };
    if sl_to_vl.is_some() && matches!(flaw, None | Some(Flaw::CreditLoop)) {
        let safety = Checker::new(job.fabric(), &request.unchanged()).safety();
        flaw = safety.credit_loops().iter().find(|it| !it.spares_hosts()).map(|_| Flaw::CreditLoop);
    }
    request.is_sound = flaw.is_none();

    let (routes, mut outcome) = if flaw.is_none() && balance == Balance::Keep {
        (request.unchanged(), RepairOutcome::Unchanged)
    } else if let Some(routes) = engine.repair(job, &request)? {
        (routes, RepairOutcome::Mended)
    } else if flaw.is_none() && balance == Balance::Watch {
        (request.unchanged(), RepairOutcome::Unchanged)
    } else {
        (engine.route(job)?, RepairOutcome::Rerouted)
    };
    let mut routes = routes.aligned_to(job.fabric());
    if routes.tables() == request.tables
        && routes.sls() == sls
        && routes.sl_to_vl_tables() == sl_to_vl
    {
        outcome = RepairOutcome::Unchanged;
    }
    // Tables that came without their VLs only seem to have a loop.
    if previous.vls == 1 && routes.vls() > 1 && routes.tables() == request.tables {
        flaw = flaw.filter(|&flaw| flaw != Flaw::CreditLoop);
    }
    if previous.sl_to_vl.is_some() {
        routes.warnings.extend(stale_sls::warning(job, previous, &routes));
    }
    let (broken, moved) = count_changes(job.graph(), request.tables, routes.tables());
    routes.repair = Some(Repair { outcome, flaw, broken, moved });
    Ok(routes)
}
