//! Assigns LIDs, routes a fabric and checks the result in one call, as `ibfab route` does.

use std::fmt;
use std::time::{Duration, Instant};

use ibfab_topo::{Fabric, LidCache, LidConflict, LidPolicy, OutOfLids, Port};
use ibfab_wire::Lmc;

use crate::check::{Checker, Loads, PairKind, Safety};
use crate::fat_tree::parts::Parts;
use crate::format::SavedTables;
use crate::{Balance, BlockWrite, Job, RouteError, Router, Routes, write_stages};

/// Gives a saved fabric its LIDs, routes or repairs it, and judges the result.
///
/// ```
/// use ibfab_route::{Router, RoutingRun};
/// use ibfab_topo::{Generator, Shape};
///
/// let fabric = Generator::new(Shape::KAry { radix: 8 }).generate()?;
/// let report = RoutingRun::new(Router::new()).run(fabric)?;
/// assert!(report.figures.safety.is_flawless());
/// assert_eq!(report.figures.shift_contention, Some(1.0));
/// println!("{report}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RoutingRun {
    router: Router,
    lmc: Option<Lmc>,
    earlier: Option<(SavedTables, Option<Fabric>)>,
    balance: Option<Balance>,
}

/// Why a [`RoutingRun`] gave no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The LIDs do not suffice.
    #[error("cannot give every port a LID")]
    Lids(#[from] OutOfLids),
    /// Routing failed.
    #[error(transparent)]
    Route(#[from] RouteError),
}

/// What a [`RoutingRun`] made. It displays as `ibfab route` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RoutingReport {
    /// The fabric, with its LIDs.
    pub fabric: Fabric,
    /// The ports that could not keep their LIDs.
    pub lid_conflicts: Vec<LidConflict>,
    /// The routes.
    pub routes: Routes,
    /// The time from the graph to the finished tables.
    pub route_time: Duration,
    /// How good the routes are.
    pub figures: Figures,
    /// After a repair, the [stages](write_stages) that lead from the earlier tables to these.
    pub writes: Option<Vec<Vec<BlockWrite>>>,
}

/// All that the [`Checker`] says of some routes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// See [`Checker::safety`].
    pub safety: Safety,
    /// See [`Checker::all_to_all_share`].
    pub all_to_all_share: Option<f64>,
    /// See [`Checker::path_diversity`].
    pub path_diversity: Option<f64>,
    /// See [`Checker::loads`].
    pub loads: Loads,
    /// No routing has a lower worst load. It is at least the [floor](Loads::floor), and also knows
    /// that the routes which leave a pod or an island must share its cables.
    pub load_bound: f64,
    /// See [`Checker::bisection_bandwidth`].
    pub bisection_share: Option<f64>,
    /// See [`Checker::shift_contention`]. The hosts are in the [router's
    /// order](Router::ordered_hosts).
    pub shift_contention: Option<f64>,
}

impl Router {
    /// Judges any routes, on this router's threads and with its order of hosts.
    pub fn figures(&self, fabric: &Fabric, routes: &Routes) -> Figures {
        self.on_pool(|| {
            let checker = Checker::new(fabric, routes);
            let ordered =
                || self.ordered_hosts(fabric).into_iter().map(Port::id).collect::<Vec<_>>();
            let (safety, order) = rayon::join(|| checker.safety(), ordered);
            let loads = checker.loads();
            let bound = |job: &Job<'_>| Parts::of(&job.levels()).bound();
            let may_be_higher = loads.worst() as f64 > loads.floor();
            let job = may_be_higher.then(|| self.job(fabric).ok()).flatten();
            Figures {
                safety,
                all_to_all_share: checker.all_to_all_share(),
                path_diversity: checker.path_diversity(),
                load_bound: job.as_ref().map_or(0.0, bound).max(loads.floor()),
                loads,
                bisection_share: checker.bisection_bandwidth(),
                shift_contention: checker.shift_contention(&order),
            }
        })
    }
}

impl RoutingRun {
    /// A run that routes afresh. Ports keep the LIDs that they have, and the others get new ones.
    pub fn new(router: Router) -> Self {
        Self { router, lmc: None, earlier: None, balance: None }
    }

    /// Gives each host 2^`lmc` LIDs. The default is as many as any host has.
    pub fn with_lmc(self, lmc: Lmc) -> Self {
        Self { lmc: Some(lmc), ..self }
    }

    /// Repairs earlier tables. A port without a LID gets the one that it had in them.
    ///
    /// If their `fabric` is known, [what has changed](Balance::after_change) decides whether
    /// working routes may move.
    pub fn with_earlier(self, tables: SavedTables, fabric: Option<Fabric>) -> Self {
        Self { earlier: Some((tables, fabric)), ..self }
    }

    /// Says whether a repair may move working routes, whatever has changed.
    pub fn with_balance(self, balance: Balance) -> Self {
        Self { balance: Some(balance), ..self }
    }

    /// Does the run.
    ///
    /// # Errors
    /// If the LIDs do not suffice, and as for [`Router::route`].
    pub fn run(self, mut fabric: Fabric) -> Result<RoutingReport, RunError> {
        let lid_conflicts = self.assign_lids(&mut fabric)?;
        let earlier = self.earlier.map(|(tables, then)| {
            let fitting = then.map_or(Balance::Keep, |then| Balance::after_change(&then, &fabric));
            (tables.routes_by_guid(&fabric), self.balance.unwrap_or(fitting))
        });

        let start = Instant::now();
        let routes = match &earlier {
            Some((routes, balance)) => self.router.repair(&fabric, routes, *balance)?,
            None => self.router.route(&fabric)?,
        };
        let route_time = start.elapsed();
        let writes = earlier.map(|(old, _)| write_stages(&fabric, old.tables(), routes.tables()));
        let figures = self.router.figures(&fabric, &routes);
        Ok(RoutingReport { fabric, lid_conflicts, routes, route_time, figures, writes })
    }

    fn assign_lids(&self, fabric: &mut Fabric) -> Result<Vec<LidConflict>, OutOfLids> {
        let earlier_fabric = self.earlier.as_ref().and_then(|(_, fabric)| fabric.as_ref());
        let ports =
            fabric.host_ports().chain(earlier_fabric.into_iter().flat_map(Fabric::host_ports));
        let in_use = ports.filter(|port| port.lid().is_some()).map(Port::lmc).max();
        let lmc = self.lmc.or(in_use).unwrap_or_default();

        for (lid, guid) in self.earlier.iter().flat_map(|(tables, _)| tables.owners()) {
            if let Some(port) = fabric.port_by_guid(guid).filter(|port| port.lid().is_none()) {
                fabric.set_lid(
                    port.id(),
                    lid,
                    if port.node().is_switch() { Lmc::ZERO } else { lmc },
                );
            }
        }
        Ok(LidPolicy::new().with_lmc(lmc).assign(fabric, &mut LidCache::new())?.conflicts)
    }
}

impl Figures {
    /// The routes between hosts that do not arrive.
    pub fn lost_routes(&self) -> u64 {
        self.safety.reach(PairKind::HostToHost).lost
    }
}

impl RoutingReport {
    fn write_safety(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lost = match self.figures.lost_routes() {
            0 => "every route between hosts arrives".to_owned(),
            count => format!("{count} routes between hosts are LOST"),
        };
        let (all_loops, vls) = (self.figures.safety.credit_loops(), self.routes.vls());
        let first_loop = all_loops.iter().find(|found| !found.spares_hosts());
        let loops = if first_loop.is_none() { "no credit loop" } else { "a CREDIT LOOP" };
        writeln!(f, "Safety      {lost}; {loops} on {}", ibfab_text::counted(vls.into(), "VL"))?;
        let details = match first_loop {
            Some(found) => found.display(&self.fabric).to_string(),
            None if all_loops.is_empty() => String::new(),
            None => "except among routes from switch to switch, which no host uses".to_owned(),
        };
        details.lines().try_for_each(|line| writeln!(f, "            {line}"))
    }
}

impl fmt::Display for RoutingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fabric, routes, figures, .. } = self;
        let (hosts, switches) = (fabric.host_ports().count(), fabric.switch_count());
        let colon = if routes.reason().is_empty() { "" } else { ": " };
        writeln!(f, "Fabric      {hosts} hosts, {switches} switches")?;
        writeln!(f, "Engine      {}{colon}{}", routes.engine(), routes.reason())?;
        writeln!(f, "Time        {:.1} ms", self.route_time.as_secs_f64() * 1e3)?;
        if let Some((repair, stages)) = routes.repair().zip(self.writes.as_ref()) {
            let blocks: usize = stages.iter().map(Vec::len).sum();
            writeln!(f, "Repair      {repair}")?;
            writeln!(f, "Writes      {blocks} blocks; stages: {}", stages.len())?;
        }
        self.write_safety(f)?;
        if let Some(share) = figures.all_to_all_share {
            writeln!(f, "All-to-all  {share:.3} of line rate, under uniform traffic")?;
        }
        let (worst, bound) = (figures.loads.worst(), figures.load_bound);
        writeln!(f, "Worst link  {worst} routes; no routing has under {bound:.0}")?;
        writeln!(f, "Stretch     {:.3} times the shortest paths", figures.loads.stretch())?;
        if let Some(share) = figures.bisection_share {
            writeln!(f, "Bisection   {share:.3} of line rate, between random pairs")?;
        }
        if let Some(flows) = figures.shift_contention {
            writeln!(f, "Shift       {flows:.2} flows on the busiest link; 1 is no contention")?;
        }
        if let Some(paths) = figures.path_diversity {
            writeln!(f, "Diversity   {paths:.2} separate paths to the LIDs of a host")?;
        }
        Ok(())
    }
}
