//! Computes unicast routes, and the order in which to write them.

use std::sync::Arc;
use std::thread;

use ibfab_route::check::{Checker, PairKind};
use ibfab_route::{
    Balance, BlockWrite, LiveRouter, RouteError, Router, Routes, Stop, Tables, Update, write_stages,
};
use ibfab_scan::Subnet;
use ibfab_topo::Fabric;

use crate::cached::tables_in_use;
use crate::routed::RoutedFabric;

/// What new routes start from.
#[derive(Clone, Debug)]
pub(crate) enum StartingPoint {
    Nothing,
    /// The tables that the switches hold, from a master that this one has replaced.
    Inherited,
    /// The tables that the switches hold, though no master was found. Whoever starts a manager with
    /// a named engine expects that engine's routes, so only `auto` builds on these.
    Abandoned,
    /// Routes for an earlier graph. Working ones may move if it had fewer cables.
    Earlier(RoutedFabric),
    /// Routes that the switches hold, of which only the broken ones may move.
    Written(RoutedFabric),
    /// The tables that the switches hold, which were on their way to these routes.
    HalfWritten(RoutedFabric),
    /// Routes for this graph, whose load is to be evened out.
    Uneven(RoutedFabric, Balance),
    /// Nothing, because the earlier routes leave no room for multicast trees.
    RoomForMulticast,
}

/// What the manager can tell a job that is running.
#[derive(Clone, Debug, Default)]
pub(crate) struct StopFlags {
    hurry: Stop,
    abandon: Stop,
}

impl StopFlags {
    /// Settle for routes that arrive, however even they are.
    pub(crate) fn hurry(&self) {
        self.hurry.request();
    }

    /// The result is no longer wanted.
    pub(crate) fn abandon(&self) {
        self.abandon.request();
        self.hurry();
    }
}

#[derive(Clone, Debug)]
pub(crate) struct UnicastJob {
    pub(crate) router: Router,
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) starting_point: StartingPoint,
    pub(crate) subnet: Subnet,
    pub(crate) signals: StopFlags,
    /// The manager stays, so it is worth preparing for the next lost cable.
    pub(crate) expects_changes: bool,
}

#[derive(Debug)]
pub(crate) struct UnicastResult {
    pub(crate) routed: RoutedFabric,
    pub(crate) stages: Vec<Vec<BlockWrite>>,
    /// The balancing that is still to be done.
    pub(crate) owed: Balance,
}

impl UnicastJob {
    pub(super) fn run(self) -> Result<UnicastResult, RouteError> {
        self.check_wanted()?;
        let (live, owed, stages) = match &self.starting_point {
            StartingPoint::Written(earlier) => {
                let router = self.router.clone().with_stop(self.signals.abandon.clone());
                let (live, update) = self.repair(&router, earlier, Balance::Keep)?;
                let stages = match update.was_in_place() {
                    true => live.write_stages(&update),
                    false => self.while_preparing(&live, || live.write_stages(&update))?,
                };
                (live, Balance::Keep, stages)
            }
            _ => {
                let in_use = tables_in_use(&self.subnet);
                let (live, owed) = self.route(in_use.as_ref())?;
                let stages = |old| write_stages(&self.fabric, &old, live.routes().tables());
                let stages = self.while_preparing(&live, || in_use.map(stages))?;
                (live, owed, stages.unwrap_or_default())
            }
        };
        let mut routed = RoutedFabric::new(live);
        routed.can_make_room_for_multicast =
            !matches!(self.starting_point, StartingPoint::RoomForMulticast)
                && self.router.can_make_room_for_multicast(&routed.routes);
        routed.lost = self.lost_routes(&routed.routes);
        Ok(UnicastResult { routed, stages, owed })
    }

    /// Does `work`, while another thread makes `live` ready for the next lost cable.
    fn while_preparing<T>(
        &self,
        live: &LiveRouter,
        work: impl FnOnce() -> T,
    ) -> Result<T, RouteError> {
        self.check_wanted()?;
        Ok(thread::scope(|scope| {
            if self.expects_changes {
                scope.spawn(|| live.prepare_copy());
            }
            work()
        }))
    }

    fn check_wanted(&self) -> Result<(), RouteError> {
        if self.signals.abandon.is_requested() { Err(RouteError::Cancelled) } else { Ok(()) }
    }

    /// An engine that takes over any sound tables makes only sound ones. Others are not trusted.
    fn lost_routes(&self, routes: &Routes) -> u64 {
        if self.router.accepts_any_sound_tables(routes) {
            return 0;
        }
        Checker::new(&self.fabric, routes).safety().reach(PairKind::HostToHost).lost
    }

    /// Also tells what balancing is still owed.
    fn route(&self, in_use: Option<&Tables>) -> Result<(LiveRouter, Balance), RouteError> {
        let (router, fabric) =
            (&self.router.clone().with_stop(self.signals.abandon.clone()), &self.fabric);
        let routes = match (&self.starting_point, in_use) {
            (StartingPoint::Earlier(earlier), _) => return self.follow_change(router, earlier),
            (StartingPoint::HalfWritten(goal), Some(tables)) => {
                let mixed = Routes::new(tables.clone()).with_vls_of(&goal.routes);
                let owed = match goal.routes.repair() {
                    Some(repair) if repair.moved == 0 => {
                        Balance::after_change(&goal.fabric, fabric)
                    }
                    _ => Balance::Restore,
                };
                return Ok((self.keep(router.repair(fabric, &mixed, Balance::Keep)?), owed));
            }
            (StartingPoint::HalfWritten(earlier), _) => {
                return Ok((self.repair(router, earlier, Balance::Keep)?.0, Balance::Keep));
            }
            (StartingPoint::Uneven(earlier, balance), _) => {
                router.repair(fabric, &*earlier.routes, *balance)
            }
            (StartingPoint::Inherited, Some(tables)) => {
                router.repair(fabric, tables, Balance::Keep)
            }
            (StartingPoint::Abandoned, Some(tables)) => {
                match router.repair(fabric, tables, Balance::Keep) {
                    Ok(routes) if !router.accepts_any_sound_tables(&routes) => router.route(fabric),
                    repaired => repaired,
                }
            }
            (StartingPoint::RoomForMulticast, _) => router.route_for_multicast(fabric),
            _ => router.route(fabric),
        };
        Ok((self.keep(routes?), Balance::Keep))
    }

    fn keep(&self, routes: Routes) -> LiveRouter {
        LiveRouter::with_routes(self.router.clone(), Arc::clone(&self.fabric), routes)
    }

    fn repair(
        &self,
        router: &Router,
        earlier: &RoutedFabric,
        balance: Balance,
    ) -> Result<(LiveRouter, Update), RouteError> {
        let mut live = earlier.live.clone();
        live.set_router(router.clone());
        let update = live.update(Arc::clone(&self.fabric), balance)?;
        Ok((live, update))
    }

    fn follow_change(
        &self,
        router: &Router,
        earlier: &RoutedFabric,
    ) -> Result<(LiveRouter, Balance), RouteError> {
        let repair =
            |router: &Router, balance| self.repair(router, earlier, balance).map(|it| it.0);
        let (balance, hurry) =
            (Balance::after_change(&earlier.fabric, &self.fabric), &self.signals.hurry);
        if balance == Balance::Keep {
            return Ok((repair(router, balance)?, balance));
        }
        match repair(&router.clone().with_stop(hurry.clone()), balance) {
            Err(RouteError::Cancelled) => Ok((repair(router, Balance::Keep)?, balance)),
            routes => Ok((routes?, if hurry.is_requested() { balance } else { Balance::Keep })),
        }
    }
}
